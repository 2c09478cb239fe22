_base_ = 'cvkd.py'

# A run that is this short needs a much stronger pull between the views than the paper's.
cvkd_objectives = dict(cross_view=dict(weight=0.3, kl_classes='sum'))
