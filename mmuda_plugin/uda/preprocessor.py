"""The bridge from a student's own data preprocessor to the batches of a step."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any

from mmengine.model import BaseDataPreprocessor

from ..errors import InputError
from .step import Batch


@singledispatch
def batch_maker(preprocessor: Any, student: Any) -> Callable[[dict], Batch]:
    """What turns one domain's collated samples into a batch. Each modality registers its own."""
    raise InputError(
        f'{type(preprocessor).__name__} cannot feed a DomainAdaptor. For LiDAR, give the student '
        "data_preprocessor=dict(_delete_=True, type='VoxelPreprocessor'). For images, give it a "
        "SegDataPreProcessor, and list 'mmuda_plugin.image' in custom_imports."
    )


class DomainPreprocessor(BaseDataPreprocessor):
    """The student's own preprocessor, run once per domain in training."""

    def __init__(self, student: Any) -> None:
        super().__init__()
        self.shared = student.data_preprocessor
        self.batch = batch_maker(self.shared, student)

    def forward(self, data: dict, training: bool = False) -> dict:
        if not training:
            return self.shared(data, False)
        if 'source' not in data:
            raise InputError(
                'A DomainAdaptor trains on pairs of domains. Make train_dataloader.dataset a '
                'ScanPair or an ImagePair, with your data set as its `source`.'
            )
        return {'inputs': {name: self.batch(part) for name, part in data.items()}}
