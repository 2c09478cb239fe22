_base_ = 'adversarial_lidar.py'

# Three widths make cells of 16 voxels: the same 1.6 m as in the papers' setting. The student starts
# from scratch, so it first gets some steps to itself.
narrow = dict(
    discriminator=dict(channels=(16, 16, 32), normalise=True), optimizer=dict(lr=1e-3), start=0.2
)

adaptsegnet = dict(adversarial=dict(narrow, weight=0.05))
advent = dict(adversarial=dict(narrow, weight=0.05))
# Its loss is a sum over up to seven groups. So young a teacher is seldom very sure.
pcan = dict(
    adversarial=dict(narrow, weight=0.015, max_entropy=0.5, max_count=20_000, weighted_from=0.3)
)
fada = dict(adversarial=dict(narrow, discriminator=dict(channels=32), weight=0.05))
clan = dict(adversarial=dict(narrow, weight=0.05, weighted_from=0.3))
mrnet = dict(
    adversarial=dict(narrow, weight=0.05),
    adversarial_auxiliary=dict(narrow, weight=0.01),
    agreement=dict(start=0.3),
)
