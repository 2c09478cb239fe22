# `mmuda init image --small` writes a config that inherits this one.
_base_ = ['dacs_image-folders.py', '../_base_/objectives/recommended_images.py']

_base_.recommended.objectives.masked.masker.update(patch=16, images=1)
model = _base_.recommended
