_base_ = ['source-only_sim2camvid.py', '../_base_/objectives/ganda_small.py']

model = dict(objectives=_base_.stage1_objectives)
train_dataloader = dict(dataset=dict(source=dict(depth=True), target=_base_.target_dataset))
train_cfg = dict(max_iters=600)
