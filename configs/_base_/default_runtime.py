custom_imports = dict(imports=['mmuda_plugin.lidar'])
default_scope = 'mmdet3d'

default_hooks = dict(
    logger=dict(type='LoggerHook', interval=50, log_metric_by_epoch=False),
    # No save_best: that would choose by the target's labels. LabelFreeHook chooses without them.
    checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=4000, max_keep_ckpts=3),
    work_dir=dict(type='WorkDirHook'),
    pictures=dict(type='PictureHook'),
)
log_processor = dict(by_epoch=False, window_size=50)
env_cfg = dict(mp_cfg=dict(mp_start_method='fork'), dist_cfg=dict(backend='nccl'))
randomness = dict(seed=999)
