# DAFormer for any classes and camera: without its feature distance and its distrusted rows, which
# are made for Cityscapes.
_base_ = [
    '../_base_/models/daformer_mit-b5.py',
    '../_base_/datasets/image_folders.py',
    '../_base_/schedules/adamw_40k.py',
    '../_base_/image_runtime.py',
    '../_base_/objectives/dacs.py',
]

_base_.dacs.mixer.update(classes_from='batch', jitter=0.2)
model = dict(
    _delete_=True,
    type='DomainAdaptor',
    student=_base_.model,
    objectives=dict(supervised=dict(type='Supervised', mean_over='all'), self_training=_base_.dacs),
    teacher=dict(ema_decay=0.999, batch_norm='batch'),
)
default_hooks = dict(teacher=dict(type='TeacherHook'))
