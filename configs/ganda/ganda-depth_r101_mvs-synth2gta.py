# Learns depth alone, on frames of the same game, to give GTA5 the depth that it lacks.
_base_ = 'ganda-stage1_r101_gta2cityscapes.py'

model = dict(objectives=dict(supervised=None, adversarial=None))
source_dataset = dict(
    _base_.source_dataset, type='MVSSynth', data_root='data/mvs_synth', depth=True
)
target_dataset = _base_.source_dataset
train_dataloader = dict(dataset=dict(source=source_dataset, target=None))

# There are no labels to score. Pseudo-labelling takes its image size from the test pipeline.
val_dataloader = val_evaluator = val_cfg = None
test_dataloader = dict(dataset=dict(pipeline=[dict(type='ResizeView', size=(1280, 720))]))
earlier_stages = dict(source_depth=None)
