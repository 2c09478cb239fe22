"""The learning-rate schedule of the LiDAR UDA literature."""

from mmengine.optim import OptimWrapper, _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS

from ..errors import check_number


@PARAM_SCHEDULERS.register_module()
class WarmupPolyLR(_ParamScheduler):
    """Rises linearly over the first ``warmup`` of the run, then follows ``(1 - t / T) ** power``.

    ``warmup`` is a share, so that changing ``train_cfg.max_iters`` alone rescales the schedule.
    """

    def __init__(
        self,
        optimizer: OptimWrapper,
        *,
        end: int,
        warmup: float = 0.05,
        power: float = 0.9,
        by_epoch: bool = False,
        epoch_length: int | None = None,
    ) -> None:
        check_number('WarmupPolyLR: warmup', warmup, 0, 1)
        check_number('WarmupPolyLR: power', power)
        self.warmup, self.power = warmup, power
        super().__init__(optimizer, 'lr', end=end, by_epoch=by_epoch)

    def _get_value(self) -> list[float]:
        rising = (self.last_step + 1) / max(self.warmup * self.end, 1)
        factor = rising if rising < 1 else (1 - self.last_step / self.end) ** self.power
        return [base * factor for base in self.base_values]
