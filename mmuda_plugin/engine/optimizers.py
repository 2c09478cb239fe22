"""One optimiser step that honours the optimiser settings of single objectives."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS, OPTIMIZERS
from torch import nn
from torch.optim import Optimizer

from .param_groups import NormAwareConstructor


class JointOptimizer(Optimizer):
    """Several optimisers as one, so that schedules, AMP and checkpoints need know nothing."""

    def __init__(self, optimizers: Sequence[Optimizer]) -> None:
        super().__init__([group for part in optimizers for group in part.param_groups], {})
        # mmengine reads the base learning rate here.
        self.defaults = optimizers[0].defaults
        self.optimizers = optimizers

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        groups = iter(self.param_groups)
        for part in self.optimizers:
            # Loading a checkpoint replaces our groups and state with new objects.
            part.param_groups, part.state = list(islice(groups, len(part.param_groups))), self.state
            part.step()


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class ObjectiveOptimizers(NormAwareConstructor):
    """Builds the config's optimiser, except for objectives with an ``optimizer`` of their own."""

    def __call__(self, model: nn.Module) -> OptimWrapper:
        adaptor: Any = getattr(model, 'module', model)
        adaptor.unmet_needs.pop('their own optimisers', None)
        own = [
            OPTIMIZERS.build({**objective.optimizer, 'params': list(objective.parameters())})
            for objective in adaptor.objectives.values()
            if objective.optimizer
        ]
        if not own:
            return super().__call__(model)
        taken = {
            weight for part in own for group in part.param_groups for weight in group['params']
        }
        main = super().__call__(model).optimizer
        for group in main.param_groups:
            group['params'] = [weight for weight in group['params'] if weight not in taken]
        main.param_groups = [group for group in main.param_groups if group['params']]
        optimizer = JointOptimizer([main, *own])
        return OPTIM_WRAPPERS.build(
            {'type': 'OptimWrapper', **self.optim_wrapper_cfg, 'optimizer': optimizer}
        )
