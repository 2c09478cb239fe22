_base_ = 'lidar_self_training.py'

_wedges = dict(mixer=dict(align=True))
lasermix = dict(self_training=_wedges)
# As with CVKD-UDA, so short a run needs a much stronger pull than the paper's.
sac_lm = dict(self_training=_wedges, sparsity=dict(weight=0.3, kl_classes='sum'))
polarmix = dict(self_training=dict(mixer=dict(align=True, instance_classes=[0])))
cosmix = dict(self_training=_wedges, into_source=_wedges)
# Averaged statistics blend the source, the mix and the target, and so skew the labels.
small_teacher = dict(ema_decay=0.9, interval=10, batch_norm='batch')
