"""The folder of an exported segmentor: its config, its weights and its classes."""

import io
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import DATASETS, METRICS, MODELS, TRANSFORMS

from ..engine.spelling import naming_misspellings
from ..engine.trained import EXPORT_FORMAT, EXPORTED_WEIGHTS, load_student
from ..errors import InputError
from ..files import write_atomically
from . import configs, stock

EXPORT_FILES = 'config.py', 'classes.json', *configs.CLASS_MAPS.values(), EXPORTED_WEIGHTS


def export(cfg: Config, checkpoint: str | Path, out: str | Path) -> str:
    """Write the trained student of ``cfg`` alone into the folder ``out``, and say what it needs."""
    check_free(out := Path(out), EXPORT_FILES)
    with naming_misspellings(cfg):
        student, meta = load_student(cfg, checkpoint)
        return write_export(cfg, student, meta.get('dataset_meta', {}).get('classes'), out)


def write_export(cfg: Config, student: Any, trained_on: Sequence[str] | None, out: Path) -> str:
    """Export ``student``, which ``cfg`` describes, and whose checkpoint named ``trained_on``."""
    dataset = configs.scored_dataset(cfg)
    classes = _classes(dataset, student, trained_on)
    class_maps, lost = configs.remove_paths(dataset)
    model, state = configs.student_config(cfg), student.state_dict()
    for key in [key for key in state if key.startswith('auxiliary_head.')]:
        del state[key]
    meta = dict(export_format=EXPORT_FORMAT, dataset_meta=classes)

    is_image = cfg.default_scope == 'mmseg'
    pipeline = stock.stock_pipeline(dataset.get('pipeline', ())) if is_image else None
    # A twin is of use only as the last part that is not stock.
    others = configs.providers(model | dict(backbone=None), MODELS)
    if pipeline and not others and (name := model['backbone']['type']) in stock.TWINS:
        model['backbone'], factors = stock.stock_mit(model['backbone'], student.backbone)
        state.update({key: state[key] * factor for key, factor in factors.items()})
        meta['scaled_from'] = {name: factors}

    settings = _settings(cfg, model, dataset) | ({'test_pipeline': pipeline} if pipeline else {})
    needs = [
        *configs.providers(model, MODELS),
        *configs.providers(pipeline or dataset.get('pipeline', ()), TRANSFORMS),
    ]
    for_scoring = [
        *configs.providers(dataset, DATASETS),
        *configs.providers(settings['test_evaluator'], METRICS),
    ]
    is_stock = bool(pipeline) and not needs
    text = configs.config_text(settings, sorted({*needs, *for_scoring}), is_stock=is_stock)
    names = json.dumps({'format_version': EXPORT_FORMAT, **classes}, ensure_ascii=False) + '\n'
    files = {'config.py': text.encode(), 'classes.json': names.encode(), **class_maps}
    files[EXPORTED_WEIGHTS] = serialised(state, meta)
    write_folder(out, files)

    report = [f'Wrote {", ".join(files)} to {out}.']
    if is_stock:
        report.append('The model is stock: it loads in plain mmseg, without this plugin.')
    else:
        packages = sorted({configs.PLUGIN, *(module.partition('.')[0] for module in needs)})
        report.append(f'The model needs {" and ".join(packages)}, which custom_imports names.')
    if is_image and not pipeline:
        report.append("Stock transforms cannot do its pipeline, so mmseg's inference_model cannot.")
    if is_stock and stock.turns_its_box(dataset.get('pipeline', ())):
        report.append("There, images must be landscape or portrait as test_pipeline's scale is.")
    if lost:
        report.append(f'Left out of test_dataloader.dataset, as paths of yours: {", ".join(lost)}.')
    return '\n'.join(report)


def _classes(dataset: dict, student: Any, trained_on: Sequence[str] | None) -> dict[str, list]:
    """The scored data set's names, colours and ids. The checkpoint has the source's ids."""
    info = DATASETS.build(dataset | dict(lazy_init=True)).metainfo
    classes = {
        key: np.asarray(info[key]).tolist()
        for key in ('classes', 'palette', 'label_ids')
        if info.get(key) is not None
    }
    names, outputs = classes.get('classes', []), student.decode_head.num_classes
    if len(names) != outputs or (trained_on and list(trained_on) != names):
        raise InputError(
            f"test_dataloader.dataset has the classes {names}, but the checkpoint's are "
            f'{list(trained_on) if trained_on else outputs}. Use a config with the classes that '
            'it was trained with.'
        )
    return classes


def _settings(cfg: Config, model: dict, dataset: dict) -> dict:
    evaluator = configs.plain(cfg.get('test_evaluator') or cfg.get('val_evaluator'))
    sampler = dict(type='DefaultSampler', shuffle=False)
    workers = (cfg.get('test_dataloader') or {}).get('num_workers', 2)
    return dict(
        default_scope=cfg.default_scope,
        model=model,
        test_dataloader=dict(batch_size=1, num_workers=workers, sampler=sampler, dataset=dataset),
        test_evaluator=evaluator,
        test_cfg=dict(type='TestLoop'),
    )


def serialised(state: dict, meta: dict) -> bytes:
    """A checkpoint of plain data, which torch reads with ``weights_only``."""
    torch.save(dict(meta=meta, state_dict=state), content := io.BytesIO())
    return content.getvalue()


def check_free(out: Path, names: Iterable[str]) -> None:
    """Require that ``out`` is, or can become, a folder with none of these names in it."""
    nearest = next(path for path in (out, *out.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f'{nearest} is not a folder that can be written to. Give another --out.')
    if taken := [out / name for name in names if os.path.lexists(out / name)]:
        raise InputError(f'{taken[0]} exists, and is never overwritten. Give another --out.')


def write_folder(out: Path, files: Mapping[str, bytes]) -> None:
    """Write all of the files or, so that the command can be run again, none."""
    check_free(out, files)
    try:
        for name, content in files.items():
            write_atomically(out / name, content)
    except BaseException:
        for name in files:
            (out / name).unlink(missing_ok=True)
        raise
