"""The density-guided translator of DGT-ST, which gives source scans the target's density."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from mmengine.logging import print_log
from mmengine.registry import TRANSFORMS

from ..errors import InputError, check_choice, check_number
from .beams import kept_beams
from .datasets import ScanDataset
from .densities import PUBLISHED, PUBLISHED_VOXEL_SIZE, measured_density, ring_of
from .filling import fill_beams
from .scans import points_of, select, with_points
from .voxelize import Voxels, first_points, usable_rows


def drop_fractions(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The share of each ring's voxels to drop to get from one density to another. None is added."""
    return 1 - np.clip(np.divide(other, own, out=np.ones(len(own)), where=own > 0), 0, 1)


def thin_rings(points: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """The rows left after ``floor(fraction * count)`` points are drawn from each ring."""
    rings, kept = ring_of(points), np.ones(len(points), bool)
    for ring in np.flatnonzero(fractions):
        members = np.flatnonzero(rings == ring)
        kept[np.random.permutation(members)[: int(fractions[ring] * len(members))]] = False
    return np.flatnonzero(kept)


@dataclass(kw_only=True)
class ThinnedVoxels(Voxels):
    """A target scan, with the rows of the voxels that survive translation towards the source."""

    survivors: np.ndarray


@TRANSFORMS.register_module()
class DensityTranslator:
    """Drops the beams that the target lacks, thins each ring to its density, and adds jitter.

    Args:
        source_table: The published densities to use for the source, such as ``'synlidar'``.
            By default they are measured, once.
        target_table: The same for the target.
        target_beams: By default, those of the target data set.
        jitter_prob: The chance that a scan is jittered.
        jitter_share: The share of its voxels that move.
        jitter: How far they may move in x and in y, in metres.
        fill: Whether to interpolate beams, if the target has at least half as many again.
        reverse: Whether to mark, too, which voxels of a target scan the source's sensor would see.
    """

    def __init__(
        self,
        *,
        source_table: str | None = None,
        target_table: str | None = None,
        target_beams: int | None = None,
        jitter_prob: float = 1.0,
        jitter_share: float = 0.1,
        jitter: float = 0.1,
        fill: bool = False,
        reverse: bool = False,
    ) -> None:
        if target_beams is not None:
            check_number('DensityTranslator: target_beams', target_beams, 1, whole=True)
        check_number('DensityTranslator: jitter_prob', jitter_prob, 0, 1)
        check_number('DensityTranslator: jitter_share', jitter_share, 0, 1)
        check_number('DensityTranslator: jitter', jitter)
        check_choice('DensityTranslator: fill', fill, (True, False))
        self.source_table, self.target_table = source_table, target_table
        self.target_beams, self.fill, self.reverse = target_beams, fill, reverse
        self.jitter_prob, self.jitter_share, self.jitter = jitter_prob, jitter_share, jitter

    def fit(self, source: ScanDataset, target: ScanDataset, voxel_size: float) -> None:
        """Work out what to drop."""
        self.source, self.target, self.voxel_size = source, target, voxel_size
        target_beams = self.target_beams or target.beams
        beams = min(source.beams, target_beams)
        self.kept_beams = kept_beams(source.beams, beams)
        self.added_beams = int(target_beams / beams + 0.5) - 1 if self.fill else 0
        table = None if self.added_beams else self.source_table
        own = self._density(table, source, self.load, beams * (1 + self.added_beams))
        other = self._density(self.target_table, target, target.load, target_beams)
        self.fractions = drop_fractions(own, other)
        if self.reverse:
            self.kept_target_beams = kept_beams(target_beams, beams)
            if beams < target_beams:
                load = partial(_with_beams, target, self.kept_target_beams)
                other = self._density(self.target_table, target, load, beams)
            self.reverse_fractions = drop_fractions(other, own)
        print_log(
            f'The translator makes {beams * (1 + self.added_beams)} beams of {source.beams}, and '
            f'drops these shares of the 10 m rings: {self.fractions.round(2).tolist()}',
            'current',
        )

    def _density(
        self, table: str | None, dataset: ScanDataset, load: Callable[[int], dict], beams: int
    ) -> np.ndarray:
        if table is None:
            return measured_density(dataset, load, beams, self.voxel_size)
        if (table, beams) not in PUBLISHED or self.voxel_size != PUBLISHED_VOXEL_SIZE:
            raise InputError(
                f'No table is published for {table!r} with {beams} beams and {self.voxel_size} m '
                f'voxels, only for {list(PUBLISHED)} at {PUBLISHED_VOXEL_SIZE} m. Set the '
                "translator's source_table and target_table to None, and it will measure them."
            )
        return np.array(PUBLISHED[table, beams])

    def load(self, index: int) -> dict:
        """A source scan with the target's number of beams. Augmentation would hide its beams."""
        scan = _with_beams(self.source, self.kept_beams, index)
        if not self.added_beams:
            return scan
        points = points_of(scan := select(scan, usable_rows(points_of(scan))))
        beams = self.source.beams_of(points, self.source.beams)
        new, rows = fill_beams(points, beams, self.added_beams)
        scan = select(scan, np.concatenate([np.arange(len(points)), rows]))
        return with_points(scan, np.concatenate([points, new]))

    def load_target(self, index: int) -> dict:
        """A whole target scan. Its mask says which points are on beams that the source has.

        The mask is where labels would be, so that every augmentation keeps it with its points.
        """
        scan = self.target.load(index)
        rows = np.arange(len(points_of(scan)))
        kept = rows
        if not self.kept_target_beams.all():
            numbered = scan | {'pts_semantic_mask': rows}
            kept = self.target.keep_beams(numbered, self.kept_target_beams)['pts_semantic_mask']
        return scan | {'pts_semantic_mask': np.bincount(kept, minlength=len(rows))}

    def thin_target(self, scan: dict) -> dict:
        """Turn the mask of a voxelised ``load_target`` scan into its survivors. None moves."""
        voxels = scan['voxels']
        rows = np.flatnonzero(voxels.labels)
        rows = rows[thin_rings(voxels.standard.points[rows], self.reverse_fractions)]
        thinned = ThinnedVoxels(**vars(voxels) | {'labels': None}, survivors=rows)
        return {key: scan[key] for key in scan.keys() - {'pts_semantic_mask'}} | {'voxels': thinned}

    def __call__(self, scan: dict) -> dict:
        """Thin and jitter an augmented scan, leaving at most one point per voxel."""
        scan = select(scan, first_points(points_of(scan), self.voxel_size))
        scan = select(scan, thin_rings(points_of(scan), self.fractions))
        if np.random.rand() < self.jitter_prob:
            points = points_of(scan)
            moved = np.random.permutation(len(points))[: int(self.jitter_share * len(points))]
            points[moved, :2] += np.random.uniform(-self.jitter, self.jitter, (len(moved), 2))
        return scan


def _with_beams(dataset: ScanDataset, kept: np.ndarray, index: int) -> dict:
    scan = dataset.load(index)
    return scan if kept.all() else dataset.keep_beams(scan, kept)
