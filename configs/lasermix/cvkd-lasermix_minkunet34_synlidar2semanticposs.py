_base_ = 'lasermix_minkunet34_synlidar2semanticposs.py'

load_from = 'work_dirs/cvkd_minkunet34_synlidar2semanticposs/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::cvkd/cvkd_minkunet34_synlidar2semanticposs.py', into='load_from'
    )
)
