_base_ = ['self-training_sim2camvid.py', '../_base_/objectives/ganda_small.py']

model = dict(objectives=dict(geometry=_base_.geometry))
train_dataloader = dict(
    dataset=dict(
        cloud=_base_.cloud,
        source=dict(depth=True),
        target=dict(depth='work_dirs/pseudo/sim2camvid'),
    )
)
earlier_stages = dict(
    depth=dict(
        config='mmuda_plugin::small/ganda-stage1_sim2camvid.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.depth',
    )
)
