_base_ = 'proda-warmup_r101_gta2cityscapes.py'

model = dict(student=dict(decode_head=dict(num_classes=16)))

source_dataset = dict(type='SYNTHIA', data_root='data/synthia', classes='synthia16')
target_dataset = dict(classes='synthia16')
train_dataloader = dict(dataset=dict(source=source_dataset, target=target_dataset))
val_dataloader = test_dataloader = dict(dataset=dict(classes='synthia16'))
val_evaluator = test_evaluator = dict(protocol='synthia-16')
