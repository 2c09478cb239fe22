"""Stage 2, geometry-aware adaptation: Eq. 7 to 10."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from ...errors import InputError, check_choice, check_number
from ...uda import Objective, Step, losses
from .cloud import Cloud, stack_clouds

_DOMAINS = 'source', 'target'


def cube_root_weights(pixels: Tensor) -> Tensor:
    """Eq. 8's ``(1 / frequency) ** (1 / 3)`` from (K,) pixel counts, and 0 for an absent class.

    They are scaled to a mean of 1 per pixel, so that the source keeps its share of the total loss.
    """
    frequency = pixels / pixels.sum()
    weights = torch.where(pixels > 0, frequency ** (-1 / 3), 0)
    return (weights / (weights * frequency).sum()).float()


def symmetric_kl(first: Tensor, second: Tensor, mask: Tensor) -> Tensor:
    """Eq. 9: the mean of ``KL(p || q) + KL(q || p)`` over a (B, N) mask of (B, K, N) logits."""
    weights = mask / mask.float().mean().clamp(min=1e-12)
    return losses.kl_divergence(first, second, weights) + losses.kl_divergence(
        second, first, weights
    )


@MODELS.register_module()
class SGCLoss(nn.Module):
    """Semantic-geometric consistency, with Eq. 10's alpha and beta.

    Args:
        warmup: The iterations over which both rise from 0, while the 3D branch knows nothing.
    """

    iterations: Tensor

    def __init__(
        self, *, source_weight: float = 0.1, target_weight: float = 0.1, warmup: int = 1500
    ) -> None:
        super().__init__()
        check_number('SGCLoss: source_weight', source_weight)
        check_number('SGCLoss: target_weight', target_weight)
        check_number('SGCLoss: warmup', warmup, whole=True)
        self.weights, self.warmup = {'source': source_weight, 'target': target_weight}, warmup
        self.register_buffer('iterations', torch.tensor(0))

    def forward(self, semantic: Tensor, geometric: Tensor, mask: Tensor, domain: str) -> Tensor:
        ramp = ((self.iterations + 1) / (self.warmup + 1)).clamp(max=1)
        return self.weights[domain] * ramp * symmetric_kl(semantic, geometric, mask)


@dataclass
class _Points:
    """A domain's cloud in this step, its (B, K, N) 3D logits, and the 2D ones they were held to."""

    cloud: Cloud
    logits: Tensor = field(init=False)
    semantic: tuple[Tensor, Tensor] | None = None

    def at(self, maps: Tensor) -> Tensor:
        """The values of (B, H, W) or (B, C, H, W) maps at the points."""
        flat = maps.flatten(-2)
        pixels = self.cloud.pixels if flat.ndim == 2 else self.cloud.pixels[:, None]
        return flat.gather(-1, pixels.expand(*flat.shape[:-1], -1))


@MODELS.register_module()
class GeometryAware(Objective):
    """Segments both crops as point clouds too, and holds the 2D and 3D predictions together.

    It goes on top of any host that makes pseudo labels. If the host trains on mixed images, the 2D
    target logits are those of the mix's target pixels, which costs no further pass.

    Args:
        branch: The config of the 3D network.
        adaptation: The config of the GA module, or ``None`` (Table 4).
        consistency: The config of the SGC loss, or ``None``.
        class_weights: Whether Eq. 8's weights apply to the source's losses, the 2D one included.
        weight: Of the 3D cross-entropies.
    """

    usual_name = 'geometry'
    passes = ('source', 'target', 'mixed', 'joint')

    def __init__(
        self,
        *,
        branch: Mapping = MappingProxyType({'type': 'PointBranch'}),
        adaptation: Mapping | None = MappingProxyType({'type': 'GeometricAdaptation'}),
        consistency: Mapping | None = MappingProxyType({'type': 'SGCLoss'}),
        class_weights: bool = True,
        weight: float = 1.0,
    ) -> None:
        super().__init__()
        check_choice('GeometryAware: class_weights', class_weights, (True, False))
        check_number('GeometryAware: weight', weight)
        self.class_weights, self.weight = class_weights, weight
        self._branch, self._adaptation = dict(branch), adaptation and dict(adaptation)
        self.consistency = None if consistency is None else MODELS.build(dict(consistency))

    def setup(self, student: Any) -> None:
        self.ignore_index = student.decode_head.ignore_index
        self.branch = MODELS.build({**self._branch, 'num_classes': student.decode_head.num_classes})
        self.adaptation = None
        if self._adaptation is not None:
            self.adaptation = MODELS.build({**self._adaptation, 'channels': self.branch.channels})

    def prepare(self, batches: Mapping[str, Any]) -> None:
        source = batches['source']
        if 'cloud' not in source.samples[0]:
            raise InputError(
                'GeometryAware needs point clouds. Add to the config: train_dataloader = '
                "dict(dataset=dict(cloud=dict(type='SampleCloud'))), and `depth` to both data sets."
            )
        if self.class_weights:
            pixels = torch.tensor(source.samples[0].class_pixels, dtype=torch.float64)
            weights = cube_root_weights(pixels)
            source.class_weights = weights.to(source.images.device, non_blocking=True)

    def forward(self, step: Step, name: str) -> dict[str, Tensor]:
        if self not in step.notes:
            step.notes[self] = self._segment_clouds(step)
        if name == 'joint':
            return self._point_terms(step, step.notes[self])
        mixes = any(
            objective.makes_pseudo_labels and 'mixed' in objective.passes
            for objective in step.active.values()
        )
        if self.consistency is None or name == ('target' if mixes else 'mixed'):
            return {}
        domain = 'source' if name == 'source' else 'target'
        points = step.notes[self][domain]
        mask = points.cloud.real
        if name == 'mixed':
            mask = mask & points.at(step.batches[name].from_target)
        semantic = points.at(step.student(name).dense_logits)
        points.semantic = semantic.detach(), mask
        return {
            f'loss_sgc_{domain}': self.consistency(semantic, points.logits.detach(), mask, domain)
        }

    def _segment_clouds(self, step: Step) -> dict[str, _Points]:
        both, features = {}, {}
        for domain in _DOMAINS:
            batch = step.batches[domain]
            cloud = stack_clouds([sample.cloud for sample in batch.samples], batch.images.device)
            both[domain] = _Points(cloud)
            features[domain] = self.branch(cloud, both[domain].at(batch.images).mT)
        if self.adaptation is not None:
            levels = [points.cloud.levels[0] for points in both.values()]
            features['target'] = self.adaptation(*features.values(), *levels)
        for domain, points in both.items():
            points.logits = self.branch.classifier(features[domain]).mT
        return both

    def _point_terms(self, step: Step, both: Mapping[str, _Points]) -> dict[str, Tensor]:
        """All that trains the 3D branch, whose graph spans both domains and is walked once."""
        source, terms = step.batches['source'], {}
        supervision = {
            'source': (source.labels, source.valid, source.class_weights),
            'target': (*step.pseudo_labels, None),
        }
        for domain, (labels, weights, class_weights) in supervision.items():
            points = both[domain]
            loss = self.weight * losses.cross_entropy(
                points.logits,
                points.at(labels),
                self.ignore_index,
                weights=points.at(weights) * points.cloud.real,
                class_weights=class_weights,
            )
            if self.consistency is not None and points.semantic is not None:
                # The 2D pass logged this loss and took its own gradient. This adds the 3D side's.
                semantic, mask = points.semantic
                consistency = self.consistency(semantic, points.logits, mask, domain)
                loss = loss + (consistency - consistency.detach())
            terms[f'loss_3d_{domain}'] = loss
        if self.consistency is not None:
            self.consistency.iterations += 1
        return terms
