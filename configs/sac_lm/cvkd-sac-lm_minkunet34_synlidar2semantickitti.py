_base_ = 'sac-lm_minkunet34_synlidar2semantickitti.py'

load_from = 'work_dirs/cvkd_minkunet34_synlidar2semantickitti/iter_100000.pth'
earlier_stages = dict(
    weights=dict(
        config='mmuda_plugin::cvkd/cvkd_minkunet34_synlidar2semantickitti.py', into='load_from'
    )
)
