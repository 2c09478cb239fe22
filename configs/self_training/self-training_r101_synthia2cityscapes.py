_base_ = '../source_only/source-only_r101_synthia2cityscapes.py'

load_from = 'work_dirs/ganda-stage1_r101_synthia2cityscapes/iter_40000.pth'
model = dict(objectives=dict(self_training=dict(type='SelfTraining', labels='stored', threshold=0)))
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        target=dict(_base_.target_dataset, pseudo_labels='work_dirs/pseudo/synthia2cityscapes')
    ),
)
train_cfg = dict(max_iters=40_000)
auto_scale_lr = dict(base_batch_size=4)
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::ganda/ganda-stage1_r101_synthia2cityscapes.py', into='load_from'
    ),
    labels=dict(
        config='mmuda_plugin::ganda/ganda-stage1_r101_synthia2cityscapes.py',
        pseudo_label=dict(),
        into='train_dataloader.dataset.target.pseudo_labels',
    ),
)
