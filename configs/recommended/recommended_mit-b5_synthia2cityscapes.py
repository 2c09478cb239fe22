_base_ = ['../hrda/hrda_mit-b5_synthia2cityscapes.py', '../_base_/objectives/recommended_images.py']

model = _base_.recommended
