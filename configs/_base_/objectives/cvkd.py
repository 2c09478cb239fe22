# With the supervised objective, these make Eq. 11.
cvkd_objectives = dict(
    cross_view=dict(
        type='CrossViewDistillation',
        weight=0.05,  # lambda
        adapter=dict(type='DAdapter'),
        adapter_before=['block8'],
    ),
    entropy=dict(type='EntropyMinimization', weight=0.01),  # beta
)
