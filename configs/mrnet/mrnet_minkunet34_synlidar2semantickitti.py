_base_ = [
    '../source_only/source-only_minkunet34_synlidar2semantickitti.py',
    '../_base_/objectives/adversarial_lidar.py',
]

model = dict(objectives=_base_.mrnet)
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
optim_wrapper = dict(constructor='ObjectiveOptimizers')
load_from = 'work_dirs/source-only_minkunet34_synlidar2semantickitti/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::source_only/source-only_minkunet34_synlidar2semantickitti.py',
        into='load_from',
    )
)
