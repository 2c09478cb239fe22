_base_ = 'proda-distill_r101_gta2cityscapes.py'

model = dict(
    student=dict(decode_head=dict(num_classes=16)),
    objectives=dict(
        distillation=dict(checkpoint='work_dirs/proda_r101_synthia2cityscapes/iter_62500.pth')
    ),
)

source_dataset = dict(type='SYNTHIA', data_root='data/synthia', classes='synthia16')
target_dataset = dict(
    classes='synthia16', pseudo_labels='work_dirs/proda_r101_synthia2cityscapes/pseudo'
)
train_dataloader = dict(dataset=dict(source=source_dataset, target=target_dataset))
val_dataloader = test_dataloader = dict(dataset=dict(classes='synthia16'))
val_evaluator = test_evaluator = dict(protocol='synthia-16')
earlier_stages = dict(
    previous=dict(config='mmuda_plugin::proda/proda_r101_synthia2cityscapes.py'),
    labels=dict(config='mmuda_plugin::proda/proda_r101_synthia2cityscapes.py'),
)
