_base_ = ['source-only_kitti16to64.py', '../_base_/objectives/lidar_self_training_small.py']

load_from = 'work_dirs/source-only_kitti16to64/iter_700.pth'
earlier_stages = dict(
    weights=dict(config='mmuda_plugin::small/source-only_kitti16to64.py', into='load_from')
)
model = dict(objectives=_base_.sac_lm, teacher=_base_.small_teacher)
default_hooks = dict(teacher=dict(type='TeacherHook'))
train_dataloader = dict(
    dataset=dict(
        target=_base_.target_dataset, translator=dict(type='DensityTranslator', reverse=True)
    )
)
optim_wrapper = dict(optimizer=dict(lr=4e-3))
train_cfg = dict(max_iters=300)
