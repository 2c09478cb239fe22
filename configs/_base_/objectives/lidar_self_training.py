# Each goes into model.objectives, beside the supervised one.
_mixed = dict(type='SelfTraining', threshold=0.9, loss='labelled')

lasermix = dict(self_training=dict(_mixed, mixer=dict(type='LaserMix')))
sac_lm = dict(lasermix, sparsity=dict(type='SparsityConsistency', weight=0.1))
polarmix = dict(
    self_training=dict(_mixed, mixer=dict(type='PolarMix', instance_classes=list(range(8))))
)
# It has no loss on the plain source.
cosmix = dict(
    supervised=None,
    self_training=dict(_mixed, loss='dice', mixer=dict(type='CoSMix', into='target')),
    into_source=dict(type='SelfTraining', loss='dice', mixer=dict(type='CoSMix', into='source')),
)
