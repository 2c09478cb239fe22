"""mmseg's Swin reads its pretrained weights itself, and says nothing when none of them fit."""

from mmseg.models import SwinTransformer

from ..errors import InputError
from .pretrained import checked_load

_stock_init = SwinTransformer.init_weights


def _checked_init(self: SwinTransformer) -> None:
    if 'checkpoint' not in (self.init_cfg or {}):
        _stock_init(self)
        return
    checkpoint = self.init_cfg['checkpoint']
    try:
        with checked_load(self, checkpoint):
            _stock_init(self)
    except RuntimeError as error:
        if 'size mismatch' not in str(error):
            raise
        raise InputError(
            f'{checkpoint} is of a Swin of another size. Set init_cfg.checkpoint to weights with '
            'the embed_dims and num_heads of the config.'
        ) from error


def patch() -> None:
    """Check Swin's load like any other. The image side calls this, since it imports mmseg."""
    SwinTransformer.init_weights = _checked_init
