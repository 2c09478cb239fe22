"""A second classifier on voxels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.registry import MODELS
from torch import Tensor, nn

from ..errors import check_choice
from ..sparse import SparseConv, SparseTensor
from ..uda import Segmentation
from ..uda.auxiliary import AuxiliaryHead
from .batch import VoxelBatch
from .discriminators import copy_to_voxels


class _StageClassifier(nn.Linear):
    """Classifies the output of a backbone's stage, as the backbone runs."""

    def __init__(self, backbone: nn.Module, stage: str, classes: int) -> None:
        widths = {
            name: convs[-1].out_channels
            for name, module in backbone.named_modules()
            if isinstance(module, nn.Sequential)
            if (convs := [part for part in module.modules() if isinstance(part, SparseConv)])
        }
        check_choice('VoxelAuxiliaryHead: after', stage, widths)
        super().__init__(widths[stage], classes)
        self.stage = stage

    @contextmanager
    def attached(self, segmentor: Any, batch: VoxelBatch) -> Iterator[None]:
        # At once, as spconv may reorder a level's rows in a later pass over the same voxels.
        def classify(module: nn.Module, arguments: Any, x: SparseTensor) -> None:
            self.results(batch)[self] = copy_to_voxels(x.replace_feature(self(x.features)))

        with segmentor.backbone.get_submodule(self.stage).register_forward_hook(classify):
            yield

    @staticmethod
    def results(batch: VoxelBatch) -> dict[nn.Module, Tensor]:
        """Logits by classifier, since a teacher has its own. They last as long as the batch."""
        return vars(batch).setdefault('stage_logits', {})


@MODELS.register_module()
class VoxelAuxiliaryHead(AuxiliaryHead):
    """A linear classifier.

    Args:
        after: The backbone's stage that it reads, such as ``'block7'``. Each voxel takes the logits
            of its cell there. With ``None``, it reads what the main classifier does.
    """

    def __init__(self, *, weight: float = 0.1, after: str | None = None) -> None:
        super().__init__(weight=weight)
        self.after = after

    def setup(self, student: Any) -> None:
        super().setup(student)
        main = student.decode_head
        if self.after is None:
            self.head = nn.Linear(main.channels, main.num_classes)
        else:
            self.head = _StageClassifier(student.backbone, self.after, main.num_classes)

    @property
    def extension(self) -> nn.Module | None:
        return None if self.after is None else self.head

    def classify(self, output: Segmentation, batch: VoxelBatch) -> Tensor:
        if self.after is None:
            return self.head(output.features)
        return _StageClassifier.results(batch)[self.head][: len(output.logits)]
