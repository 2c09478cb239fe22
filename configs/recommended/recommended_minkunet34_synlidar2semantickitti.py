_base_ = [
    '../cvkd/cvkd_minkunet34_synlidar2semantickitti.py',
    '../_base_/objectives/recommended_lidar.py',
]

model = _base_.recommended
train_dataloader = _base_.recommended_data
