"""The seam between networks and engines."""

from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

from .norm import Recipe, normalize

MAX_LEVELS = 6
"""How many times a network may halve the resolution."""


class Pyramid(Protocol):
    """An engine's view of one batch: its voxels at each resolution, and the maps between them.

    Level 0 has the caller's rows, in the caller's order. Level n + 1 has the parents
    ``floor(c / 2)`` of level n. Maps are built on first use and kept.
    """

    def batch_index(self, level: int) -> Tensor:
        """The (N,) scan that each row of ``level`` belongs to."""

    def convolve(
        self,
        features: Tensor,
        weight: Tensor,
        level: int,
        out_level: int,
        recipe: Recipe | None = None,
    ) -> Tensor:
        """Convolve the (N, I) rows of ``level`` onto the rows of the same or an adjacent level.

        ``weight`` is (O, k, k, k, I), with k odd within a level and 2 between levels. The
        backward pass may keep a ``recipe`` for the features in their place.
        """


@dataclass(frozen=True)
class SparseTensor:
    """(N, C) features on one level of a pyramid."""

    features: Tensor
    pyramid: Pyramid
    level: int = 0
    recipe: Recipe | None = None

    @property
    def batch_index(self) -> Tensor:
        """The (N,) scan that each row belongs to."""
        return self.pyramid.batch_index(self.level)

    def replace_feature(self, features: Tensor) -> 'SparseTensor':
        """The same voxels with other features. The name is spconv's, which mmdet3d calls."""
        return SparseTensor(features, self.pyramid, self.level)

    def normalized(self, norm: nn.Module, residual: Tensor | None = None) -> 'SparseTensor':
        """``relu(norm(features) + residual)``. These features may be overwritten."""
        features, recipe = normalize(norm, self.features, residual)
        return SparseTensor(features, self.pyramid, self.level, recipe)
