_base_ = 'adamw_40k.py'

optim_wrapper = dict(optimizer=dict(lr=8e-4))
param_scheduler = [dict(type='WarmupPolyLR', warmup=0.05, power=1.0, by_epoch=False)]
train_cfg = dict(max_iters=600, val_interval=10_000)
