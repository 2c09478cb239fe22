_base_ = 'lidar_self_training.py'

# So young a teacher is less sure than the papers'.
_small = dict(threshold=0.8, mixer=dict(align=True))
lasermix = dict(self_training=_small)
# As with CVKD-UDA, so short a run needs a much stronger pull than the paper's.
sac_lm = dict(self_training=_small, sparsity=dict(weight=0.3, kl_classes='sum'))
polarmix = dict(self_training=dict(_small, mixer=dict(align=True, instance_classes=[0])))
cosmix = dict(self_training=_small, into_source=dict(mixer=dict(align=True)))
# Averaged statistics blend the source, the mix and the target, and so skew the labels.
small_teacher = dict(ema_decay=0.99, interval=10, batch_norm='batch')
