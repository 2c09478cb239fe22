# Each variable is one method's objectives, and all follow DGT-ST's loop.
voxel_alignment = dict(
    type='AdversarialAlignment', weight=0.001, optimizer=dict(type='Adam', lr=1e-4)
)
on_softmax = dict(type='VoxelDiscriminator', reads='softmax', criterion='least_squares')
on_entropy = dict(on_softmax, reads='entropy')

adaptsegnet = dict(adversarial=dict(voxel_alignment, discriminator=on_softmax))
advent = dict(adversarial=dict(voxel_alignment, discriminator=on_entropy))
pcan = dict(
    adversarial=dict(
        voxel_alignment,
        type='PrototypeAlignment',
        discriminator=on_entropy,
        max_entropy=0.05,
        weighted_from=0.05,
    )
)
fada = dict(
    adversarial=dict(
        voxel_alignment, discriminator=dict(type='VoxelClassWiseDiscriminator', temperature=1.8)
    )
)
clan = dict(
    auxiliary=dict(type='VoxelAuxiliaryHead', weight=1.0),
    adversarial=dict(
        voxel_alignment,
        type='CategoryLevelAlignment',
        discriminator=dict(on_softmax, criterion='bce'),
        gain=40,
        weighted_from=0.05,
    ),
)
mrnet = dict(
    auxiliary=dict(type='VoxelAuxiliaryHead', weight=0.5, after='block7'),
    adversarial=dict(voxel_alignment, discriminator=on_softmax, source_heads=(1, 0.5)),
    adversarial_auxiliary=dict(
        voxel_alignment, discriminator=on_softmax, source_heads=(1, 0.5), heads=(0, 1), weight=2e-4
    ),
    agreement=dict(type='HeadAgreement', weight=0.1, auxiliary_share=0.5, start=0.15),
)
