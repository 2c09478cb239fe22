"""The learning-rate schedule that most of the UDA literature uses."""

from mmengine.optim import OptimWrapper, _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS

from ..errors import check_number


@PARAM_SCHEDULERS.register_module()
class WarmupPolyLR(_ParamScheduler):
    """``(1 - t / T) ** power``, times a linear warm-up.

    Lengths are multiples of the run's, so that ``train_cfg.max_iters`` alone rescales the schedule.

    Args:
        warmup: The length of the warm-up.
        horizon: T. Above 1, the run stops before the rate reaches zero.
    """

    def __init__(
        self,
        optimizer: OptimWrapper,
        *,
        end: int,
        warmup: float = 0.05,
        power: float = 0.9,
        horizon: float = 1.0,
        by_epoch: bool = False,
        epoch_length: int | None = None,
    ) -> None:
        check_number('WarmupPolyLR: warmup', warmup, 0, 1)
        check_number('WarmupPolyLR: power', power)
        check_number('WarmupPolyLR: horizon', horizon, 1)
        self.warmup, self.power, self.horizon = warmup, power, horizon
        super().__init__(optimizer, 'lr', end=end, by_epoch=by_epoch)

    def load_state_dict(self, state_dict: dict) -> None:
        """Resume at the saved step of the schedule as now configured: longer, or at a new rate."""
        self.last_step = self._global_step = state_dict['_global_step'] - 1
        self.step()

    def _get_value(self) -> list[float]:
        rising = (self.last_step + 1) / max(self.warmup * self.end, 1)
        factor = min(rising, 1) * (1 - self.last_step / (self.horizon * self.end)) ** self.power
        return [base * factor for base in self.base_values]
