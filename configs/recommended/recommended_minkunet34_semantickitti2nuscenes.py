_base_ = 'recommended_minkunet34_synlidar2semantickitti.py'

classes = 'nuscenes-kitti10'
source_dataset = dict(type='SemanticKITTI', data_root='data/semantickitti', classes=classes)
target_dataset = dict(type='NuScenesLidarseg', data_root='data/nuscenes', classes=classes)

train_dataloader = dict(
    dataset=dict(
        source=source_dataset,
        target=target_dataset,
        translator=dict(source_table=None, target_table='nuscenes'),
    )
)
val_dataloader = test_dataloader = dict(dataset=target_dataset)
model = dict(
    student=dict(decode_head=dict(num_classes=10)),
    objectives=dict(self_training=dict(mixer=dict(inclination=(-30, 10)))),
)
