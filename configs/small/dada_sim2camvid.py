_base_ = ['source-only_sim2camvid.py', '../_base_/objectives/adversarial_images_small.py']

model = dict(
    student=dict(type='DADASegmentor', depth_channels=64, start_open=True), objectives=_base_.dada
)
train_dataloader = dict(dataset=dict(source=dict(depth=True), target=_base_.target_dataset))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys=dict(depth_fusion=dict(lr_mult=10.0))))
