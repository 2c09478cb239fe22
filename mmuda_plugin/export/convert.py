"""Turn a published checkpoint into an export, or into a pretrained encoder."""

from pathlib import Path

from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from mmengine.runner.checkpoint import CheckpointLoader

from ..engine.config import load_config
from ..engine.trained import EXPORT_FORMAT, build_student
from ..errors import InputError, WeightsError
from . import published
from .configs import student_config
from .folder import EXPORT_FILES, check_free, serialised, write_export, write_folder
from .published import State, under

ENCODER_WEIGHTS = 'backbone.pth'

_DAFORMER = 'mmuda_plugin::daformer/daformer_mit-b5_gta2cityscapes.py'
# A key that only this layout has, and its config. MIC changes the training, not the network.
_LAYOUTS = {
    'HRDA': (
        'decode_head.head.fuse_layer.bottleneck.conv.weight',
        'mmuda_plugin::hrda/hrda_mit-b5_gta2cityscapes.py',
    ),
    'DAFormer': ('decode_head.fuse_layer.bottleneck.conv.weight', _DAFORMER),
    'DeepLabv2': (
        'decode_head.aspp_modules.0.conv.weight',
        'mmuda_plugin::dacs/dacs_r101_gta2cityscapes.py',
    ),
}


def convert(checkpoint: str, out: str | Path, cfg: Config | None = None) -> str:
    """Write a checkpoint of DAFormer, HRDA, MIC or MiT to the folder ``out``, and say what it was.

    Every tensor must fit the network of ``cfg``. By default, that is the layout's shipped config,
    at the checkpoint's depths and widths.
    """
    saved = CheckpointLoader.load_checkpoint(checkpoint, 'cpu')
    state = published.network(saved)
    try:
        if published.is_original_mit(state):
            return _encoder(published.mit_keys(state), Path(out), cfg)
        return _segmentor(state, saved.get('meta', {}), checkpoint, Path(out), cfg)
    except WeightsError as error:
        raise InputError(f'{checkpoint}: {error}') from error


def _encoder(state: State, out: Path, cfg: Config | None) -> str:
    check_free(out, [ENCODER_WEIGHTS])
    size = published.mit_size(state)
    if cfg is None:
        cfg = load_config(_DAFORMER)
        cfg.model.student.backbone.update(size)
    init_default_scope('mmseg')
    encoder = MODELS.build(student_config(cfg)['backbone'])
    own = encoder.state_dict()
    misfits = {key for key in own.keys() & state.keys() if own[key].shape != state[key].shape}
    if misfits := misfits | (own.keys() ^ state.keys()):
        raise WeightsError(
            f'It is a MiT with {size}, and {len(misfits)} tensors do not fit the backbone (first: '
            f'{min(misfits)}). Check that the file is whole, and that any --config has this size.'
        )
    encoder.load_state_dict(state)
    content = serialised(encoder.state_dict(), dict(export_format=EXPORT_FORMAT))
    write_folder(out, {ENCODER_WEIGHTS: content})
    return (
        f'Read a MiT encoder with {size}. Wrote {out / ENCODER_WEIGHTS}: set '
        'model.student.backbone.init_cfg.checkpoint to it.'
    )


def _segmentor(state: State, meta: dict, checkpoint: str, out: Path, cfg: Config | None) -> str:
    check_free(out, EXPORT_FILES)
    layout = next((name for name, (key, _) in _LAYOUTS.items() if key in state), None)
    encoder = under('backbone.', state)
    if not encoder or (layout is None and cfg is None):
        raise WeightsError(
            'Its keys are not those of DAFormer, HRDA, MIC or MiT '
            f'(first: {next(iter(state), None)}). For a checkpoint of this plugin, use `mmuda '
            "export`. For a variant of the authors' networks, name its config with --config."
        )
    if is_mit := published.is_original_mit(encoder):
        encoder = published.mit_keys(encoder)
        state = {key: state[key] for key in state if not key.startswith('backbone.')}
        state |= {f'backbone.{key}': value for key, value in encoder.items()}
    if cfg is None:
        cfg = load_config(_LAYOUTS[str(layout)][1])
        if is_mit and layout != 'DeepLabv2':
            _resize(cfg.model.student, published.mit_size(encoder))
    try:
        student = build_student(cfg, dict(state_dict=state), checkpoint)
    except InputError as error:
        raise InputError(
            f'{error} It was read as {Path(cfg.filename).name}; see --config.'
        ) from error
    report = write_export(cfg, student, meta.get('CLASSES'), out)
    return f'Read a checkpoint with the {layout or "given"} layout.\n{report}'


def _resize(student: Config, size: dict) -> None:
    student.backbone.update(size)
    student.decode_head.in_channels = [size['embed_dims'] * n for n in student.backbone.num_heads]
