_base_ = 'sac-lm_sim2kitti.py'

load_from = 'work_dirs/cvkd_sim2kitti/iter_700.pth'
earlier_stages = dict(weights=dict(config='mmuda_plugin::small/cvkd_sim2kitti.py'))
