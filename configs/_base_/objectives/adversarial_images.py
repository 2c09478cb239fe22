# Each of `adaptsegnet`, `advent` and `dada` is one method's objectives.
on_softmax = dict(type='PatchDiscriminator', reads='softmax', criterion='bce')
on_entropy = dict(on_softmax, reads='entropy')
main_level = dict(type='AdversarialAlignment', weight=0.001)
auxiliary_level = dict(type='AdversarialAlignment', weight=0.0002, heads=(0, 1))

adaptsegnet = dict(
    auxiliary=dict(type='ImageAuxiliaryHead', weight=0.1, dilations=(6, 12)),
    adversarial=dict(main_level, discriminator=on_softmax),
    adversarial_auxiliary=dict(auxiliary_level, discriminator=on_softmax),
)
advent = dict(
    auxiliary=dict(type='ImageAuxiliaryHead', weight=0.1),
    adversarial=dict(main_level, discriminator=on_entropy),
    adversarial_auxiliary=dict(auxiliary_level, discriminator=on_entropy),
)
dada = dict(
    inverse_depth=dict(type='InverseDepthRegression', weight=0.001),
    adversarial=dict(main_level, discriminator=dict(on_entropy, type='DepthAwareDiscriminator')),
)

# All three train on one whole image of each domain, with BatchNorm's scale and shift frozen.
frozen_norm = dict(norm_cfg=dict(requires_grad=False))
whole_gta = [dict(type='ResizeView', size=(1280, 720), keep_ratio=False)]
whole_synthia = [dict(type='ResizeView', size=(1280, 760))]
whole_cityscapes = [dict(type='ResizeView', size=(1024, 512))]
