_base_ = 'sac-lm_kitti64to16.py'

load_from = 'work_dirs/cvkd_kitti64to16/iter_700.pth'
earlier_stages = dict(weights=dict(config='mmuda_plugin::small/cvkd_kitti64to16.py'))
