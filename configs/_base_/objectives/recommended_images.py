# The source alone for 40% of the run, and then self-training. docs/recommended.md has the ablation.
rest = (0.4, 1)
recommended = dict(
    objectives=dict(
        supervised=dict(dice=1.0),
        self_training=dict(threshold=0.9, weighting='mask', balance=0.6, during=rest),
        masked=dict(
            type='MaskedConsistency',
            masker=dict(type='PatchMask'),
            update_statistics=False,
            during=rest,
        ),
    )
)
