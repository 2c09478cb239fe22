"""The training data set for LiDAR."""

from mmengine.registry import DATASETS, TRANSFORMS

from ..engine import DomainPair
from ..errors import InputError
from .scans import pack


@DATASETS.register_module()
class ScanPair(DomainPair):
    """Augments, translates and voxelises the scans of both domains, in the loader's workers.

    Args:
        source: The config of a labelled scan data set.
        target: The config of a scan data set whose labels are never opened.
        voxelize: ``SingleVoxelize`` or ``DualVoxelize``, for both domains.
        translator: A ``DensityTranslator`` for the source.
    """

    def __init__(
        self,
        *,
        source: dict,
        voxelize: dict,
        target: dict | None = None,
        translator: dict | None = None,
    ) -> None:
        super().__init__(source=source, target=target)
        self.voxelize = TRANSFORMS.build(voxelize)
        self.translator = None if translator is None else TRANSFORMS.build(translator)
        if self.translator is not None:
            if target is None:
                raise InputError(
                    'The translator needs a target. Set train_dataloader.dataset.target, or set '
                    'train_dataloader.dataset.translator to None.'
                )
            self.translator.fit(*self.domains.values(), self.voxelize.voxel_size)

    def sample(self, domain: str, index: int) -> dict:
        dataset = self.domains[domain]
        if domain == 'source' and self.translator is not None:
            scan = self.translator(dataset.pipeline(self.translator.load(index)))
        elif self.translator is not None and self.translator.reverse:
            scan = self.voxelize(dataset.pipeline(self.translator.load_target(index)))
            return pack(self.translator.thin_target(scan))
        else:
            scan = dataset.pipeline(dataset.load(index))
        return pack(self.voxelize(scan))
