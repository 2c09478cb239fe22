_base_ = ['../hrda/hrda_mit-b5_synthia2cityscapes.py', '../_base_/objectives/mic.py']

model = dict(objectives=dict(masked=_base_.mic))
