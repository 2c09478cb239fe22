_base_ = ['source-only_day2dusk.py', '../_base_/objectives/adversarial_images_small.py']

# One level, so that the heads are source-only's.
model = dict(objectives=dict(adversarial=_base_.adaptsegnet.adversarial))
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
