_base_ = 'recommended_mit-b5_gta2cityscapes.py'

# HRDA's sizes for these data sets. Neither domain has its borders masked.
flip, crop = dict(type='RandomFlipView'), dict(type='RandomCropView', size=(1024, 1024))
source_dataset = dict(
    _delete_=True,
    type='Cityscapes',
    data_root='data/cityscapes',
    pipeline=[dict(crop, max_class_share=0.75), flip],
)
target_dataset = dict(_delete_=True, type='ACDC', data_root='data/acdc', pipeline=[crop, flip])

train_dataloader = dict(dataset=dict(source=source_dataset, target=target_dataset))
val_dataloader = test_dataloader = dict(dataset=dict(target_dataset, split='val', pipeline=[]))
