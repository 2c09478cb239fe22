"""Find a trained model's checkpoint, and build the model from it."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader

from ..compat.checkpoint_files import latest_checkpoint, saved_step
from ..errors import InputError, WeightsError

SUPERVISED = dict(supervised=dict(type='Supervised'))


def chosen_checkpoint(path: str | Path) -> str:
    """``path`` itself or, for a work directory, its best checkpoint, or else its latest."""
    if not Path(path).is_dir():
        return str(path)
    if best := sorted(Path(path).glob('best_*.pth'), key=saved_step):
        return str(best[-1])
    if not (latest := latest_checkpoint(str(path))):
        raise InputError(f'{path} has no checkpoint. Name a .pth file, or a work directory.')
    return latest


def load_student(cfg: Config, checkpoint: str | Path) -> tuple[Any, dict]:
    """The config's segmentor, trained, on the CPU in eval mode; and the checkpoint's ``meta``.

    The config may be a method's or a plain segmentor's, and so may the checkpoint.
    """
    init_default_scope(cfg.get('default_scope', 'mmengine'))
    checkpoint = chosen_checkpoint(checkpoint)
    saved = CheckpointLoader.load_checkpoint(checkpoint, 'cpu')
    student = cfg.model.student if cfg.model.type == 'DomainAdaptor' else cfg.model
    # The wrapper takes the student from any checkpoint, and refuses weights that do not fit.
    wrapper = dict(type='DomainAdaptor', student=student, objectives=SUPERVISED)
    model = MODELS.build(wrapper | dict(data_preprocessor=cfg.get('data_preprocessor')))
    try:
        model.load_state_dict(saved.get('state_dict', saved))
    except WeightsError as error:
        raise InputError(f'{checkpoint}: {error}') from error
    return model.student.eval(), saved.get('meta', {})
