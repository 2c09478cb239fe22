_base_ = 'adam_100k.py'

optim_wrapper = dict(optimizer=dict(lr=1e-2))
train_cfg = dict(max_iters=700, val_interval=10_000)
