_base_ = 'adversarial_images.py'

# The target joins once the head has learnt something, which also keeps the run short.
narrow = dict(discriminator=dict(channels=16), optimizer=dict(lr=4e-4), weight=0.01, start=0.5)

adaptsegnet = dict(adversarial=narrow)
advent = dict(adversarial=narrow)
# So few steps cannot grow outputs in the hundreds. This is about the paper's loss, in other units.
dada = dict(inverse_depth=dict(scale=10, weight=0.1), adversarial=narrow)
