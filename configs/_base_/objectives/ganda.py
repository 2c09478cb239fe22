# With a host's two cross-entropies, this makes Eq. 10.
geometry = dict(
    type='GeometryAware',
    branch=dict(type='PointBranch'),
    adaptation=dict(type='GeometricAdaptation'),
    consistency=dict(type='SGCLoss', source_weight=0.1, target_weight=0.1),  # alpha, beta
    class_weights=True,
)
cloud = dict(type='SampleCloud', points=40_000)
