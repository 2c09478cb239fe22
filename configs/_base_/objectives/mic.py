# The patch is for crops of 1024 pixels. For crops of 512, it is 32.
mic = dict(type='MaskedConsistency', masker=dict(type='PatchMask', patch=64, ratio=0.7, jitter=0.2))
