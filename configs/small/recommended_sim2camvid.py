_base_ = ['dacs_sim2camvid.py', '../_base_/objectives/recommended_images.py']

_base_.recommended.objectives.masked.masker.update(patch=16, images=1)
model = _base_.recommended
