_base_ = ['source-only_day2dusk.py', '../_base_/objectives/adversarial_images_small.py']

model = dict(objectives=_base_.advent)
train_dataloader = dict(dataset=dict(target=_base_.target_dataset))
