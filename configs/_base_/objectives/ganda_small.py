_base_ = ['ganda_stage1.py', 'ganda.py']

stage1_objectives = dict(
    depth=dict(head=dict(channels=24), weight=0.1),
    adversarial=dict(discriminator=dict(channels=64), weight=0.01, optimizer=dict(lr=4e-4)),
)
geometry = dict(branch=dict(width=0.5, input_skip=True, dropout=0), consistency=dict(warmup=200))
cloud = dict(points=3000, centres=(256, 64, 16, 8), neighbours=16)
