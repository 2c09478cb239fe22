_base_ = ['dacs_day2dusk.py', '../_base_/objectives/mic_small.py']

model = dict(objectives=dict(masked=_base_.mic))
