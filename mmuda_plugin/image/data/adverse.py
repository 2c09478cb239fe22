"""ACDC and Dark Zurich: Cityscapes' classes in fog, rain, snow and darkness."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from mmengine.registry import DATASETS

from ...errors import InputError, as_list, check_choice
from .base import ImageDataset
from .files import IMAGE_SUFFIXES, list_files


class _Adverse(ImageDataset):
    """Images in ``rgb_anon`` and train ids in ``gt``. Neither data set has a calibration."""

    ids = 'train'
    splits = ('train', 'val', 'test')
    all_conditions: ClassVar[Sequence[str]]
    usual_conditions: ClassVar[Sequence[str]]

    def __init__(self, *, conditions: str | Sequence[str] | None = None, **arguments: Any) -> None:
        self.conditions = as_list(self.usual_conditions if conditions is None else conditions)
        for condition in self.conditions:
            check_choice('conditions', condition, self.all_conditions)
        super().__init__(**arguments)

    def _images(self, folder: Path, pattern: str) -> list[Path]:
        # The clear reference views of Dark Zurich's validation set have the same ending.
        paths = list_files(folder, IMAGE_SUFFIXES, f'{pattern}/**/*_rgb_anon.*')
        return [path for path in paths if not path.stem.endswith('_ref_rgb_anon')]

    def label_path(self, folder: Path, name: str) -> Path:
        return folder.parent / 'gt' / f'{name.removesuffix("rgb_anon")}gt_labelTrainIds.png'


@DATASETS.register_module()
class ACDC(_Adverse):
    """As downloaded, or flattened into ``rgb_anon/SPLIT`` as DAFormer asks.

    Args:
        conditions: Any of ``'fog'``, ``'night'``, ``'rain'`` and ``'snow'``. By default, all.
    """

    layout = 'rgb_anon/CONDITION/{split}/RECORDING/*_rgb_anon.png'
    all_conditions = usual_conditions = ('fog', 'night', 'rain', 'snow')

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        folder = root / 'rgb_anon'
        wanted = [name for name in self.all_conditions if name in self.conditions]
        paths = [path for name in wanted for path in self._images(folder, f'{name}/{self.split}')]
        flattened = [] if paths else self._images(folder, self.split)
        if flattened and len(wanted) < len(self.all_conditions):
            raise InputError(
                f'{folder} is flattened, so its conditions cannot be told apart. Use the '
                'folders as downloaded, or omit `conditions`.'
            )
        return folder, paths or flattened


@DATASETS.register_module()
class DarkZurich(_Adverse):
    """Only its validation images have labels.

    Args:
        conditions: Any of ``'day'``, ``'twilight'`` and ``'night'``. By default, night.
    """

    layout = 'rgb_anon/{split}/CONDITION/RECORDING/*_rgb_anon.png'
    all_conditions, usual_conditions = ('day', 'twilight', 'night'), ('night',)

    def find_images(self, root: Path) -> tuple[Path, list[Path]]:
        folder = root / 'rgb_anon'
        patterns = [
            f'{self.split}/{name}' for name in self.all_conditions if name in self.conditions
        ]
        return folder, [path for pattern in patterns for path in self._images(folder, pattern)]
