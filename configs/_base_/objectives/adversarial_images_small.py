_base_ = 'adversarial_images.py'

# The target joins once the head has learnt something, which also keeps the run short.
narrow = dict(discriminator=dict(channels=16), optimizer=dict(lr=4e-4), start=0.5)
two_levels = dict(
    auxiliary=dict(dilations=(1, 3)),
    adversarial=dict(narrow, weight=0.01),
    adversarial_auxiliary=dict(narrow, weight=0.002),
)

adaptsegnet = two_levels
advent = two_levels
# So few steps cannot grow outputs in the hundreds. This is about the paper's loss, in other units.
dada = dict(inverse_depth=dict(scale=10, weight=0.1), adversarial=dict(narrow, weight=0.01))
