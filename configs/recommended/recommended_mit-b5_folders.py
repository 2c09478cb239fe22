# `mmuda init image` writes a config that inherits this one.
_base_ = ['../daformer/daformer_mit-b5_folders.py', '../_base_/objectives/recommended_images.py']

_base_.recommended.objectives.masked.masker.update(patch=32)
model = _base_.recommended
