_base_ = 'recommended_mit-b5_cityscapes2acdc.py'

target_dataset = dict(type='DarkZurich', data_root='data/dark_zurich')
train_dataloader = dict(dataset=dict(target=target_dataset))
val_dataloader = test_dataloader = dict(dataset=target_dataset)
