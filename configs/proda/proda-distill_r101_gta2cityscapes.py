# Stage 2. The student starts from ImageNet's supervised weights, where the paper has SimCLRv2's.
_base_ = 'proda-warmup_r101_gta2cityscapes.py'

model = dict(
    student=dict(backbone=dict(norm_eval=False, norm_cfg=dict(requires_grad=True))),
    objectives=dict(
        adversarial=None,
        distillation=dict(
            type='ProDADistillation',
            checkpoint='work_dirs/proda_r101_gta2cityscapes/iter_62500.pth',
            threshold=0.95,
            kl_weight=1.0,
            strong_view=dict(type='StrongView'),
        ),
    ),
)
default_hooks = dict(teacher=dict(type='ProDAHook'))

target_dataset = dict(pseudo_labels='work_dirs/proda_r101_gta2cityscapes/pseudo')
train_dataloader = dict(dataset=dict(target=target_dataset))

optim_wrapper = dict(optimizer=dict(lr=6e-4))
earlier_stages = dict(
    previous=dict(
        config='mmuda_plugin::proda/proda_r101_gta2cityscapes.py',
        into='model.objectives.distillation.checkpoint',
    ),
    labels=dict(
        config='mmuda_plugin::proda/proda_r101_gta2cityscapes.py',
        pseudo_label=dict(flip=True),
        into='train_dataloader.dataset.target.pseudo_labels',
    ),
)
