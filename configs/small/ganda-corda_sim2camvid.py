_base_ = ['corda_sim2camvid.py', '../_base_/objectives/ganda_small.py']

model = dict(objectives=dict(geometry=_base_.geometry))
train_dataloader = dict(dataset=dict(cloud=_base_.cloud))
