# The source's scans and labels at the target's beam count: what adaptation could hope to reach.
_base_ = 'source-only_kitti64to16.py'

train_dataloader = dict(dataset=dict(source=dict(beam_step=4)))
