# The network that the authors' code base calls MinkUNet34: 21.7 M parameters in place of 37.9 M.
_base_ = 'cvkd_minkunet34_synlidar2semanticposs.py'

model = dict(student=dict(backbone=dict(blocks=[2] * 8)))
