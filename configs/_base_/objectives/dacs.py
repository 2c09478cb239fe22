dacs = dict(
    type='SelfTraining',
    labels='teacher',
    threshold=0.968,
    weighting='share',
    mixer=dict(type='ClassMix', classes_from='image', jitter=0.25),
)
