_base_ = 'mic.py'

# This encoder has BatchNorm throughout, where MiT has none.
mic = dict(masker=dict(patch=16), update_statistics=False)
