_base_ = ['../corda/corda_r101_gta2cityscapes.py', '../_base_/objectives/ganda.py']

model = dict(objectives=dict(geometry=_base_.geometry))
train_dataloader = dict(dataset=dict(cloud=_base_.cloud))
