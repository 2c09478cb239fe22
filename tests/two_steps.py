"""The alternating scheme of the adversarial papers, to compare our single step with."""

from copy import deepcopy

import torch
from mmengine.dataset import pseudo_collate
from mmengine.optim import OptimWrapper
from mmengine.registry import DATASETS, MODELS


def build(cfg):
    """A model whose discriminators have a say in the gradients, and one batch for it."""
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    for judge in judges(model):
        torch.nn.init.normal_(judge.layers[-1].weight, std=0.3)
    return model, pseudo_collate([pair[0], pair[1]])


def judges(model):
    return [part.discriminator for part in model.objectives.values() if part.optimizer]


def assert_same_gradients(model, data, two_losses):
    """``two_losses(model, source, target)`` yields the student's loss, then the judges'."""
    plain = deepcopy(model)
    model.accumulate(data, OptimWrapper(torch.optim.SGD(model.parameters(), 0)))

    losses = two_losses(plain, *plain.data_preprocessor(data, True)['inputs'].values())
    for judges_turn in False, True:
        for judge in judges(plain):
            judge.requires_grad_(judges_turn)
        next(losses).backward()
    for (name, found), expected in zip(model.named_parameters(), plain.parameters(), strict=True):
        if found.requires_grad:
            size = expected.grad.norm()
            assert size > 0 and (found.grad - expected.grad).norm() < 2e-3 * size, name
