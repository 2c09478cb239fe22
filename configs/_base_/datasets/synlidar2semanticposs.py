_base_ = 'synlidar2semantickitti.py'

source_dataset = dict(classes='semanticposs')
target_dataset = dict(type='SemanticPOSS', data_root='data/semanticposs', classes='semanticposs')
train_dataloader = dict(dataset=dict(source=source_dataset))
val_dataloader = test_dataloader = dict(dataset=target_dataset)
