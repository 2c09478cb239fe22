_base_ = 'sac-lm_kitti16to64.py'

load_from = 'work_dirs/cvkd_kitti16to64/iter_700.pth'
earlier_stages = dict(weights=dict(config='mmuda_plugin::small/cvkd_kitti16to64.py'))
