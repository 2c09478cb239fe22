"""mmengine only warns when pretrained weights do not fit, and then trains from random ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from urllib.error import URLError

from mmengine.model import PretrainedInit
from torch import nn

from ..errors import InputError

# This passes a new stem or new output norms, and stops ResNet-50's weights in a ResNet-101.
_LEAST_SHARE = 0.75

_stock_call = PretrainedInit.__call__


@contextmanager
def checked_load(module: nn.Module, checkpoint: str) -> Iterator[None]:
    """Require that the block fills most of ``module``'s parameters. Spare weights are no fault."""
    # Loaders rename and reshape as they go, so count the writes instead of comparing keys.
    versions = {name: parameter._version for name, parameter in module.named_parameters()}
    try:
        yield
    except (URLError, HTTPException, ConnectionError, TimeoutError) as error:
        raise InputError(
            f'Could not download {checkpoint}: {error}. Check the connection, or fetch the file '
            'elsewhere and set init_cfg.checkpoint to its path.'
        ) from error
    missed = [name for name, new in module.named_parameters() if new._version == versions[name]]
    loaded = len(versions) - len(missed)
    if loaded < _LEAST_SHARE * len(versions):
        raise InputError(
            f'{checkpoint} fits only {loaded} of the {len(versions)} parameters of '
            f'{type(module).__name__}: it lacks {missed[0]}, among others, or has another shape '
            "for it. Set init_cfg.checkpoint to weights of this network with OpenMMLab's key "
            "names, add prefix='backbone.' for a whole model's, or set init_cfg=None."
        )


def _checked_call(self: PretrainedInit, module: nn.Module) -> None:
    with checked_load(module, self.checkpoint):
        _stock_call(self, module)


def patch() -> None:
    """Check every load by ``init_cfg=dict(type='Pretrained', ...)``."""
    PretrainedInit.__call__ = _checked_call
