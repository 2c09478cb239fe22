_base_ = ['dacs_day2dusk.py', '../_base_/objectives/mic_small.py']

# One of the two target images, as this task has more steps than the others.
_base_.mic.masker.update(images=1)
model = dict(objectives=dict(masked=_base_.mic))
