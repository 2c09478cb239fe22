_base_ = 'self-training_sim2camvid.py'

model = dict(
    student=dict(
        type='CorDASegmentor',
        # Stage 1's head makes the first prediction, and the exchange learns to correct it.
        decode_head=dict(
            _delete_=True,
            type='CorDAHead',
            first=_base_.model.student.decode_head,
            residual=True,
            in_channels=256,
            channels=64,
            dilations=(1, 2),
            num_classes=10,
        ),
    ),
    objectives=dict(self_training=dict(type='CorDA', depth_gain=10)),
)
train_dataloader = dict(
    dataset=dict(source=dict(depth=True), target=dict(depth='work_dirs/pseudo/sim2camvid'))
)
earlier_stages = dict(
    depth=dict(
        config='mmuda_plugin::small/ganda-stage1_sim2camvid.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.depth',
    )
)
