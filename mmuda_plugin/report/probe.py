"""Run a chosen checkpoint on a bounded, seeded sample of its data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from mmengine.registry import DATASETS, METRICS

from ..engine import ConfusionMetric
from ..engine.metric import class_iou, confusion_matrix
from ..engine.seeding import seeded
from ..engine.trained import load_student
from ..errors import InputError, as_list
from ..pictures import Canvas
from ..uda import batch_maker
from .runs import Run, Scores

FEATURE_FILES, FEATURES_PER_DOMAIN = 8, 600
_HOW_READ = 'pipeline', 'labelled', 'check_files', 'depth', 'depth_unit', 'pseudo_labels'


class Scene(NamedTuple):
    """A predicted scan or image. The labels fit its canvas."""

    path: str
    canvas: Canvas
    truth: np.ndarray | None
    predicted: np.ndarray


class Features(NamedTuple):
    """(N, C) inputs of the classifier, and their (N,) classes: true ones or predicted ones."""

    vectors: np.ndarray
    classes: np.ndarray
    are_true: bool


@dataclass
class Findings:
    """What a model gave. A part that could not be made stays empty."""

    metainfo: Mapping[str, Any] = field(default_factory=dict)
    root: str = ''
    sample: str = ''
    confusion: np.ndarray | None = None
    scores: Scores | None = None
    scenes: list[Scene] = field(default_factory=list)
    features: dict[str, Features] = field(default_factory=dict)


def datasets(cfg: Any) -> dict[str, dict]:
    """The configs of the ``'source'``, the ``'target'`` and the ``'scored'`` data, if any."""
    trained = (cfg.get('train_dataloader') or {}).get('dataset') or {}
    source, target = trained.get('source'), trained.get('target')
    if loader := cfg.get('val_dataloader') or cfg.get('test_dataloader'):
        scored = loader['dataset']
        target = scored if identity(scored) != identity(source or {}) else target
    else:
        scored = target and {**target, 'pipeline': _resizing(target)}
    found = dict(source=source, target=target, scored=scored)
    return {name: dict(dataset) for name, dataset in found.items() if dataset}


def identity(dataset: Mapping) -> dict:
    """The settings that decide a data set's files and classes."""
    kept = {key: dataset[key] for key in sorted(dataset) if key not in _HOW_READ}
    return kept | {'data_root': str(Path(kept.get('data_root') or '').expanduser().resolve())}


@torch.no_grad()
def probe(run: Run, *, samples: int, maps: int, seed: int) -> Findings:
    """Predict ``samples`` scored files, keep ``maps`` of them, and sample the domains' features."""
    found, model = Findings(), None
    with run.optional('confusion, maps or features'), seeded(seed):
        if 'scored' not in (configs := datasets(run.cfg)):
            raise InputError('The config has neither a validation set nor a target.')
        model = _Model(run, seed)
        model.predict(model.build(configs['scored'], 'target'), found, samples, maps)
    if model is None or not found.sample:
        return found
    for domain in 'source', 'target':
        with run.optional(f'{domain} features'), seeded(seed):
            if domain not in configs:
                raise InputError(f'The config has no {domain}.')
            # Both domains as the scored one is seen, so that only the data differs.
            config = configs[domain] | {'pipeline': _resizing(configs['scored'])}
            found.features[domain] = model.features(model.build(config, domain))
    return found


def _resizing(dataset: Mapping) -> list[dict]:
    steps = [dict(step) for step in dataset.get('pipeline') or ()]
    return [step | {'ratio_range': None} for step in steps if step['type'] == 'ResizeView']


class _Model:
    def __init__(self, run: Run, seed: int) -> None:
        self.cfg, self.seed, self.name = run.cfg, seed, Path(run.checkpoint or '').name
        student, meta = load_student(run.cfg, str(run.checkpoint))
        self.student, self.classes = student.to(get_device()), student.decode_head.num_classes
        self.names = (meta.get('dataset_meta') or {}).get('classes')

    def build(self, config: dict, domain: str) -> Any:
        root = config.get('data_root')
        if root and not Path(root).expanduser().exists():
            raise InputError(f'The data is not at {root}. Give its place with --{domain}-root.')
        # Only the files that are read get checked, and an earlier stage's maps may be gone.
        unread = dict.fromkeys({'depth', 'depth_unit', 'pseudo_labels'} & {*config})
        quick = {'check_files': False} if config['type'] in DATASETS.module_dict else {}
        dataset = DATASETS.build(config | unread | quick)
        names = list(dataset.metainfo['classes'])
        if list(self.names or names) != names or len(names) != self.classes:
            raise InputError(
                f'{self.name} has the classes {self.names or self.classes}, but {root} now has '
                f'{names}. Restore the class map that it was trained with.'
            )
        return dataset

    def predict(self, dataset: Any, found: Findings, samples: int, maps: int) -> None:
        metric, confusion = self._metric(dataset), np.zeros((self.classes,) * 2, int)
        scenes: list[Scene] = []
        for item in self._items(dataset, samples):
            (result,) = self.student.test_step(pseudo_collate([item]))
            truth, predicted = metric.labels(result.cpu().to_dict())
            if truth is not None:
                confusion += confusion_matrix(truth, predicted, self.classes).numpy()
            if len(scenes) < maps:
                scenes.append(_scene(item, truth, predicted))
        found.metainfo, found.scenes = dataset.metainfo, scenes
        found.root = str(dataset.data_root or '.')
        count = f'{samples} of the' if samples < len(dataset) else 'all'
        found.sample = f'{self.name}, on {count} {len(dataset)} files'
        if confusion.any():
            iou, names = class_iou(confusion), dataset.metainfo['classes']
            values = {f'IoU.{name}': x for name, x in zip(names, iou, strict=True) if x >= 0}
            values |= metric.means(iou) | {'accuracy': 100 * confusion.trace() / confusion.sum()}
            found.confusion, found.scores = confusion, Scores(values, found.sample)

    def features(self, dataset: Any) -> Features:
        """As many of each class as there are, up to an equal share."""
        make_batch = batch_maker(self.student.data_preprocessor, self.student)
        rng, parts = np.random.default_rng(self.seed), []
        for item in self._items(dataset, FEATURE_FILES):
            batch = make_batch(pseudo_collate([item]))
            output = batch.segment(self.student)
            vectors, labels = output.features, batch.labels
            classes = output.logits.argmax(1) if labels is None else labels
            if vectors.ndim > 2:
                grid = vectors.shape[2:]
                classes = F.interpolate(classes[:, None].float(), grid, mode='nearest-exact')
                vectors = vectors[0].flatten(1).T
            numbers = classes.flatten().long().cpu().numpy()
            rows = self._balanced(numbers, rng)
            parts.append((vectors[rows].float().cpu().numpy(), numbers[rows]))
        pooled, numbers = map(np.concatenate, zip(*parts, strict=True))
        if not len(rows := self._balanced(numbers, rng)):
            raise InputError('The sampled files have no point or pixel of any class.')
        return Features(pooled[rows], numbers[rows], labels is not None)

    def _balanced(self, classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        groups = [np.flatnonzero(classes == number) for number in range(self.classes)]
        share = FEATURES_PER_DOMAIN // max(sum(len(rows) > 0 for rows in groups), 1)
        return np.concatenate([rng.permutation(rows)[:share] for rows in groups])

    def _items(self, dataset: Any, count: int) -> Iterator[dict]:
        """The same files for every run."""
        for index in np.random.default_rng(self.seed).permutation(len(dataset))[:count]:
            yield dataset[int(index)]

    def _metric(self, dataset: Any) -> ConfusionMetric:
        """The run's own, which knows what classes its protocol averages."""
        usual = 'ImageIoU' if self.cfg.get('default_scope') == 'mmseg' else 'PointIoU'
        given = [part for part in as_list(self.cfg.get('val_evaluator')) if part and 'type' in part]
        config = next((part for part in given if part['type'] == usual), dict(type=usual))
        metric = METRICS.build(config)
        metric.dataset_meta = dataset.metainfo
        return metric


def _scene(item: dict, truth: Any, predicted: Any) -> Scene:
    sample = item['data_samples']
    if 'lidar_path' in sample:
        from ..lidar.pictures import ScanCanvas

        canvas = ScanCanvas(item['inputs']['points'].numpy())
        truth = None if truth is None else truth.numpy()
        return Scene(sample.lidar_path, canvas, truth, predicted.numpy())

    from ..image.pictures import ImageCanvas, photo

    _, right, _, bottom = sample.get('padding_size', (0, 0, 0, 0))
    height, width = item['inputs'].shape[1:]
    picture = photo(item['inputs'][:, : height - bottom, : width - right])
    truth = None if truth is None else truth[0].short().numpy()
    return Scene(sample.img_path, ImageCanvas(picture), truth, predicted[0].short().numpy())
