_base_ = 'small.py'

# The demo's task. It is scored on two streets that training never sees.
source_dataset = dict(
    type='SynLiDAR', data_root='data/sim16', classes='common6', pipeline=_base_.wide_wedge
)
target_dataset = dict(
    type='SemanticKITTI', data_root='data/sim64', classes='common6', pipeline=_base_.narrow_wedge
)

train_dataloader = dict(dataset=dict(source=source_dataset))
val_dataloader = test_dataloader = dict(
    dataset=dict(target_dataset, sequences=[8, 11], pipeline=[])
)
