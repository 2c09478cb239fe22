_base_ = ['cvkd_kitti16to64.py', '../_base_/objectives/recommended_lidar.py']

_base_.recommended.objectives.self_training.mixer.align = True
model = _base_.recommended
train_dataloader = _base_.recommended_data
train_cfg = dict(max_iters=1000)
