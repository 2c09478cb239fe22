"""Find a trained model's checkpoint, and build the model from it."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader

from ..compat.checkpoint_files import latest_checkpoint
from ..errors import InputError, WeightsError
from .label_free import best_checkpoints

SUPERVISED = dict(supervised=dict(type='Supervised'))
EXPORT_FORMAT = 1
EXPORTED_WEIGHTS = 'model.pth'


def chosen_checkpoint(path: str | Path) -> str:
    """``path`` itself or, for a work directory, its label-free best, or else its latest."""
    if not Path(path).is_dir():
        return str(path)
    if (exported := Path(path, EXPORTED_WEIGHTS)).is_file() and not latest_checkpoint(str(path)):
        return str(exported)
    if best := best_checkpoints(path):
        return str(best[-1])
    if not (latest := latest_checkpoint(str(path))):
        raise InputError(f'{path} has no checkpoint. Name a .pth file, or a work directory.')
    return latest


def load_student(cfg: Config, checkpoint: str | Path) -> tuple[Any, dict]:
    """The config's segmentor, trained, on the CPU in eval mode; and the checkpoint's ``meta``.

    The config may be a method's or a plain segmentor's, and so may the checkpoint.
    """
    checkpoint = chosen_checkpoint(checkpoint)
    saved = CheckpointLoader.load_checkpoint(checkpoint, 'cpu')
    return build_student(cfg, saved, checkpoint), saved.get('meta', {})


def build_student(cfg: Config, saved: dict, checkpoint: str) -> Any:
    """The config's segmentor, with the weights of ``saved``, which is read from ``checkpoint``."""
    init_default_scope(cfg.get('default_scope', 'mmengine'))
    student = cfg.model.student if cfg.model.type == 'DomainAdaptor' else cfg.model
    # The wrapper takes the student from any checkpoint, and refuses weights that do not fit.
    wrapper = dict(type='DomainAdaptor', student=student, objectives=SUPERVISED)
    model = MODELS.build(wrapper | dict(data_preprocessor=cfg.get('data_preprocessor')))
    try:
        accept_export(saved, model)
        model.load_state_dict(saved.get('state_dict', saved))
    except WeightsError as error:
        raise InputError(f'{checkpoint}: {error}') from error
    return model.student.eval()


def accept_export(saved: dict, model: Any) -> None:
    """Refuse an export of a later format, and make the weights of any other right for ``model``."""
    meta = saved.get('meta', {})
    if (version := meta.get('export_format', EXPORT_FORMAT)) not in range(1, EXPORT_FORMAT + 1):
        raise WeightsError(
            f'The export has format {version!r}, and this release reads up to {EXPORT_FORMAT}. '
            'Upgrade mmuda_plugin.'
        )
    student = getattr(model, 'student', model)
    # mmseg's auxiliary head serves training alone, so an export has none.
    if 'export_format' in meta and (head := getattr(student, 'auxiliary_head', None)) is not None:
        saved['state_dict'] = head.state_dict(prefix='auxiliary_head.') | saved['state_dict']
    # Weights that were scaled to suit a stock backbone are scaled back for the one it replaced.
    backbone = getattr(student, 'backbone', None)
    for key, factor in meta.get('scaled_from', {}).pop(type(backbone).__name__, {}).items():
        saved['state_dict'][key] = saved['state_dict'][key] / factor
