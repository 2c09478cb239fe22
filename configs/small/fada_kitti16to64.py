_base_ = ['source-only_kitti16to64.py', '../_base_/objectives/adversarial_lidar_small.py']

model = dict(objectives=_base_.fada)
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
optim_wrapper = dict(constructor='ObjectiveOptimizers')
