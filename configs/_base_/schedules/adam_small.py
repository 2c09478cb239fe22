_base_ = 'adam_100k.py'

optim_wrapper = dict(optimizer=dict(lr=4e-3, fused=True))
train_cfg = dict(max_iters=1000, val_interval=10_000)
