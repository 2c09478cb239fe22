_base_ = 'daformer_mit-b5.py'

model = dict(
    type='HRDA',
    # The attention head is the decode head with these changes.
    scale_attention=dict(fusion='conv'),
    detail_weight=0.1,
    test_cfg=dict(mode='slide', crop_size=(1024, 1024), stride=(512, 512)),
)
