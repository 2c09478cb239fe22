# With the supervised objective, these make Eq. 6.
stage1_objectives = dict(
    depth=dict(type='DepthEstimation', head=dict(type='GANDADepthHead'), gradient_weight=0.1),
    adversarial=dict(
        type='AdversarialAlignment',
        discriminator=dict(type='ClassWiseDiscriminator'),
        weight=0.001,  # mu
        optimizer=dict(type='Adam', lr=1e-4, betas=(0.9, 0.99)),
    ),
)
