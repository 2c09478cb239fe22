"""``mmuda pseudo-label``: a trained model's labels, confidence and depth for a folder of images."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from mmengine.registry import DATASETS, MODELS, init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader
from torch import Tensor
from torch.utils.data import DataLoader, Subset
from tqdm import tqdm

from ..engine.trained import chosen_checkpoint
from ..errors import InputError
from ..files import write_atomically
from ..uda import Supervised
from .batch import ImageBatch
from .data import files, stored
from .data.classes import sky_class
from .ganda import DepthEstimation

_WRITERS = {
    'labels': stored.write_labels,
    'confidence': stored.write_confidence,
    'depth': stored.write_depth,
}


def pseudo_label(
    cfg: Config,
    checkpoint: str,
    out: str | Path,
    images: str | Path | None = None,
    *,
    domain: str = 'target',
    focal: float | None = None,
    flip: bool = False,
) -> None:
    """Write the maps of each image at its own size, continuing where an earlier call stopped.

    Args:
        images: Any folder. By default, the training images of the config's ``domain``.
        focal: The images' focal length in pixels, which depth needs unless the data set has it.
        flip: Average the class probabilities with those of the mirrored image.
    """
    init_default_scope(cfg.get('default_scope', 'mmseg'))
    checkpoint = chosen_checkpoint(checkpoint)
    out, dataset = Path(out), images_to_label(cfg, images, domain, focal)
    predictor = _Predictor(cfg, checkpoint, dataset.metainfo['classes'], flip)
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    names = [info['name'] for info in infos]
    # Numbered frames share their names across folders, but not their sizes.
    sizes = [Path(info['img_path']).stat().st_size for info in infos]
    intrinsics = dataset.load(0)['intrinsics']
    if predictor.depth is not None and intrinsics is None:
        raise InputError(
            f'Depth needs the focal length of {dataset.data_root}. Add --focal PIXELS.'
        )
    # Maps that differ in any of these must not share a folder.
    origin = {
        'format_version': stored.FORMAT_VERSION,
        'classes': dataset.metainfo['classes'],
        'weights_sha256': predictor.digest,
        'images_sha256': hashlib.sha256(json.dumps([names, sizes]).encode()).hexdigest(),
        'pipeline': repr(cfg.test_dataloader.dataset.pipeline),
        'intrinsics': repr(intrinsics),
        'flip': flip,
    }
    _check_folder(out, origin)
    manifest = origin | {'checkpoint': str(checkpoint), 'images': dataset.data_root}
    _write_manifest(out, manifest | {'complete': False})

    def path(part: str, name: str) -> Path:
        return out / part / f'{name}.png'

    left = [
        index
        for index, name in enumerate(names)
        if not all(path(part, name).is_file() for part in predictor.parts)
    ]
    workers = cfg.test_dataloader.get('num_workers', 0)
    loader = DataLoader(Subset(dataset, left), num_workers=workers, collate_fn=pseudo_collate)
    done = len(names) - len(left)
    for data in tqdm(loader, 'Pseudo-labelling', len(names), initial=done, unit='image'):
        name = data['data_samples'][0].name
        for part, values in predictor(data).items():
            _WRITERS[part](path(part, name), values.cpu().numpy())
    _write_manifest(out, manifest | {'complete': True})


def images_to_label(
    cfg: Config, images: str | Path | None, domain: str, focal: float | None
) -> Any:
    """The data set that :func:`pseudo_label` reads with these options."""
    pair = cfg.train_dataloader.dataset
    if pair.type != 'ImagePair':
        raise InputError(f'Pseudo-labelling needs an image config, but this has a {pair.type}.')
    if images is not None:
        classes = pair.source.get('classes') or DATASETS.get(pair.source.type).own_classes
        dataset = dict(type='ImageFolder', data_root=images, classes=classes, focal=focal)
    elif focal is not None:
        raise InputError("--focal is for a folder of images. Set the data set's `intrinsics`.")
    elif not (dataset := pair.get(domain) or cfg.get(f'{domain}_dataset')):
        raise InputError(f'The config has no {domain} data set. Name a folder of images.')
    unread = dict(labelled=False, depth=None, depth_unit=None, pseudo_labels=None)
    return DATASETS.build({**dataset, **unread, 'pipeline': cfg.test_dataloader.dataset.pipeline})


def _check_folder(out: Path, origin: dict) -> None:
    if (out / stored.MANIFEST).is_file():
        earlier = files.read_json(out / stored.MANIFEST)
        if changed := [key for key in origin if earlier.get(key) != origin[key]]:
            raise InputError(
                f'{out} holds the maps of {earlier.get("checkpoint")}, and this run differs in '
                f'{", ".join(changed)}. Choose another --out, or delete that folder.'
            )
    elif out.is_file() or any(not path.name.startswith('.') for path in out.glob('*')):
        raise InputError(f'{out} already holds other files. Choose a new folder for --out.')


def _write_manifest(out: Path, manifest: dict) -> None:
    write_atomically(out / stored.MANIFEST, json.dumps(manifest, indent=2).encode())


class _Predictor:
    """The student, and the depth head if there is one, on one image at a time."""

    def __init__(self, cfg: Config, checkpoint: str, classes: list[str], flip: bool) -> None:
        self.model = MODELS.build(cfg.model)
        saved = CheckpointLoader.load_checkpoint(checkpoint, map_location='cpu')
        weights = saved.get('state_dict', saved)
        self.model.load_state_dict(weights)
        self.model.to(get_device()).eval()
        digest = hashlib.sha256()
        for tensor in weights.values():
            digest.update(tensor.flatten().view(torch.uint8).numpy())
        self.digest, self.flip = digest.hexdigest(), flip
        self.sky = sky_class(classes)

        self.depth: DepthEstimation | None = None
        self.parts: list[str] = []
        for name, objective in self.model.objectives.items():
            if isinstance(objective, Supervised):
                self.parts += ['labels', 'confidence']
            if isinstance(objective, DepthEstimation):
                if not any(key.startswith(f'objectives.{name}.') for key in weights):
                    raise InputError(
                        f'{checkpoint} has no depth head. Give the config that it was trained '
                        f'with, or set model.objectives.{name}=None.'
                    )
                self.depth = objective
                self.parts.append('depth')

    @torch.no_grad()
    def __call__(self, data: dict) -> dict[str, Tensor]:
        batch: ImageBatch = self.model.data_preprocessor.batch(data)
        sample, output = batch.samples[0], batch.segment(self.model.student)
        _, right, _, bottom = sample.get('padding_size', (0, 0, 0, 0))

        def at_file_size(maps: Tensor) -> Tensor:
            maps = maps[..., : maps.shape[2] - bottom, : maps.shape[3] - right]
            return F.interpolate(maps, sample.ori_shape, mode='bilinear')[0]

        maps = {}
        if 'labels' in self.parts:
            probabilities = output.dense_logits.softmax(1)
            if self.flip:
                mirrored = batch.with_colours(batch.colours().flip(3)).segment(self.model.student)
                probabilities = (probabilities + mirrored.dense_logits.softmax(1).flip(3)) / 2
            maps['confidence'], maps['labels'] = at_file_size(probabilities).max(0)
        if self.depth is not None:
            depth = at_file_size(self.depth.log_depth(batch, output.pyramid)[:, None])[0].exp()
            # The head never saw the sky's depth, so what it says there means nothing.
            maps['depth'] = depth * (maps['labels'] != self.sky) if maps else depth
        return maps
