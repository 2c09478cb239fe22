# Table IX: scores a SynLiDAR-to-SemanticKITTI checkpoint on the source's training scans.
_base_ = 'cvkd_minkunet34_synlidar2semantickitti.py'

test_dataloader = dict(dataset=dict(_base_.source_dataset, _delete_=True, pipeline=[]))
