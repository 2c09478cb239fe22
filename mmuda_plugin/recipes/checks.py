"""Build what each stage will build, so that a fault in the last shows before the first trains."""

import copy
import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout

from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, HOOKS, METRICS, MODELS, init_default_scope

from ..engine.spelling import naming_misspellings
from ..errors import InputError, as_list, check_number
from .entries import ABSENT, KEY, is_missing, lookup
from .plan import Stage


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the hosts' logs and deprecation warnings off the terminal."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter('ignore')
        yield


def check_stages(stages: Iterable[Stage]) -> None:
    """Check one seed of each stage."""
    for stage in {(stage.path, repr(stage.labelling)): stage for stage in stages}.values():
        try:
            with quietly(), naming_misspellings(stage.cfg):
                init_default_scope(stage.cfg.get('default_scope') or 'mmengine')
                (_check_labelling if stage.labelling else _check_training)(stage)
        except InputError as error:
            raise InputError(f'{stage.path.name}: {error}') from error


def _check_labelling(stage: Stage) -> None:
    from ..image.pseudo_label import images_to_label

    options = {key: value for key, value in (stage.labelling or {}).items() if key != 'flip'}
    images_to_label(stage.cfg, **options)


def _check_training(stage: Stage) -> None:
    cfg = copy.deepcopy(stage.cfg)
    for key in 'model', 'train_dataloader', 'train_cfg', 'optim_wrapper':
        if not cfg.get(key):
            raise InputError(f'It has no {key}, so it cannot be trained. Name a whole config.')
    if 'max_iters' in cfg.train_cfg:
        check_number('train_cfg.max_iters', cfg.train_cfg.max_iters, 1, whole=True)
    hooks = cfg.get('default_hooks') or {}
    if (saving := hooks.get('checkpoint', {})) is None or not saving.get('save_last', True):
        raise InputError(
            'default_hooks.checkpoint saves no last checkpoint, which is the result of a stage. '
            'Keep that hook, with save_last=True.'
        )
    model = MODELS.build(cfg.model)
    build_optim_wrapper(model, cfg.optim_wrapper)
    for hook in [*hooks.values(), *(cfg.get('custom_hooks') or ())]:
        if hook and 'type' in hook:
            HOOKS.build({key: hook[key] for key in hook if key != 'priority'})
    for metric in as_list(cfg.get('val_evaluator')):
        if metric and 'type' in metric and 'metrics' not in metric:
            METRICS.build(metric)

    objectives = cfg.model.get('objectives', {})
    for key in ['load_from', *(f'model.objectives.{name}.checkpoint' for name in objectives)]:
        if key not in stage.needs and is_missing(lookup(cfg, key)):
            raise InputError(
                f'{key} is {lookup(cfg, key)}, which does not exist. Mend the path, or add an '
                f"entry with into='{key}' to {KEY}."
            )
    # The maps of earlier stages are not there yet.
    unwritten = [key for key in stage.needs if '_dataloader.' in key]
    cfg.merge_from_dict({key: None for key in unwritten if lookup(cfg, key) is not ABSENT})
    for key in 'train_dataloader', 'val_dataloader':
        if cfg.get(key):
            DATASETS.build(cfg[key].dataset)
