# Trained on the target's own labels: what adaptation could hope to reach.
_base_ = 'source-only_sim2camvid.py'

train_dataloader = dict(dataset=dict(source=dict(_base_.target_dataset, _delete_=True)))
