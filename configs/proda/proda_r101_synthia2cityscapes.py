_base_ = 'proda_r101_gta2cityscapes.py'

load_from = 'work_dirs/proda-warmup_r101_synthia2cityscapes/iter_62500.pth'

model = dict(
    student=dict(decode_head=dict(num_classes=16)),
    objectives=dict(denoising=dict(regulariser_weight=0.0)),
)

source_dataset = dict(type='SYNTHIA', data_root='data/synthia', classes='synthia16')
target_dataset = dict(classes='synthia16')
train_dataloader = dict(dataset=dict(source=source_dataset, target=target_dataset))
val_dataloader = test_dataloader = dict(dataset=dict(classes='synthia16'))
val_evaluator = test_evaluator = dict(protocol='synthia-16')
earlier_stages = dict(
    weights=dict(config='mmuda_plugin::proda/proda-warmup_r101_synthia2cityscapes.py')
)
