"""mmengine's launchers select a CUDA device, even where there is none."""

from typing import Any
from unittest import mock

from mmengine.device import get_device
from mmengine.dist import init_dist
from mmengine.runner import runner


def _init_dist(launcher: str, **options: Any) -> None:
    if get_device() != 'cpu':
        return init_dist(launcher, **options)
    with mock.patch('torch.cuda.set_device'):
        init_dist(launcher, **options | {'backend': 'gloo'})


def patch() -> None:
    """Without an accelerator, start the ranks on gloo."""
    runner.init_dist = _init_dist
