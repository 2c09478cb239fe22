_base_ = ['ganda_sim2camvid.py', '../_base_/objectives/mic_small.py']

model = dict(objectives=dict(masked=_base_.mic))
