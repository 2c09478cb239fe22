# On top of CVKD-UDA, which has the first 70% of the run. docs/recommended.md has the ablation.
warm_up, rest = (0, 0.7), (0.7, 1)
recommended = dict(
    objectives=dict(
        cross_view=dict(during=warm_up),
        entropy=dict(during=warm_up),
        self_training=dict(
            type='SelfTraining',
            balance=0.6,
            loss='labelled',
            mixer=dict(type='LaserMix'),
            during=rest,
        ),
        masked=dict(type='MaskedConsistency', masker=dict(type='VoxelMask'), during=rest),
        statistics=dict(type='TargetStatistics', during=(0.9, 1)),
    ),
    teacher=dict(batch_norm='batch'),
)
recommended_data = dict(dataset=dict(translator=dict(type='DensityTranslator', fill=True)))
