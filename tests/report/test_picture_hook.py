import io

import numpy as np
import pytest
from helpers import CONFIGS, same_state, tiny_config
from image_configs import reduced
from mmengine.hooks import Hook
from PIL import Image

from mmuda_plugin import pictures
from mmuda_plugin.engine import PictureHook, runs

LASERMIX = CONFIGS / 'lasermix' / 'lasermix_minkunet34_synlidar2semantickitti.py'
NO_SCORES = {'train_cfg.val_begin': 9}


@pytest.fixture
def rows(monkeypatch):
    """The panels of the latest sheet, by title."""
    seen, sheet = {}, pictures.sheet

    def spy(rows, keys):
        seen.update({title: panel for row in rows for title, panel in row.items()})
        return sheet(rows, keys)

    monkeypatch.setattr(pictures, 'sheet', spy)
    return seen


def drawing(cfg, interval=2):
    cfg.default_hooks.pictures = dict(type='PictureHook', interval=interval)
    return cfg


def test_lidar_sheets_reach_files_and_tensorboard_and_change_no_weight(simulated, tmp_path, rows):
    events = pytest.importorskip('tensorboard.backend.event_processing.event_accumulator')

    def config(name):
        cfg = tiny_config(simulated, tmp_path / name, NO_SCORES, LASERMIX)
        cfg.load_from, cfg.train_cfg.max_iters = None, 3
        cfg.model.objectives.self_training.balance = 0.5
        return cfg

    plain = runs.train(config('plain'))
    assert not rows and any(isinstance(hook, PictureHook) for hook in plain.hooks)
    cfg = drawing(config('drawn'))
    backends = [dict(type='LocalVisBackend'), dict(type='TensorboardVisBackend')]
    cfg.visualizer = dict(type='Visualizer', vis_backends=backends)
    drawn = runs.train(cfg)

    assert same_state(plain.model.state_dict(), drawn.model.state_dict())
    assert drawn.model.watcher is None
    assert {'source: labels', 'target: pseudo labels', 'mixed: labels'} <= rows.keys()
    (file,) = tmp_path.glob('drawn/*/vis_data/vis_image/*')
    (event,) = events.EventAccumulator(str(file.parents[1])).Reload().Images('training')
    assert (file.name, event.step) == ('training_2.png', 2)
    assert np.array_equal(Image.open(file), Image.open(io.BytesIO(event.encoded_image_string)))


class Inputs(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.batch = data_batch


def test_image_sheets_show_the_mix_that_was_trained_on(image_data, tmp_path, rows):
    def config(name):
        cfg = reduced('dacs_r101_gta2cityscapes', image_data, tmp_path / name, NO_SCORES)
        cfg.model.objectives.self_training.mixer.update(jitter_prob=0, blur_prob=0)
        return cfg

    plain = runs.train(drawing(config('plain'), 0))
    assert not rows
    drawn = runs.train(drawing(config('drawn'), 1), inputs := Inputs())
    assert same_state(plain.model.state_dict(), drawn.model.state_dict())
    assert len([*tmp_path.glob('drawn/*/vis_data/vis_image/training_[12].png')]) == 2

    source, target = (
        inputs.batch[domain]['inputs'][0].permute(1, 2, 0).numpy()[..., ::-1]
        for domain in ('source', 'target')
    )
    assert np.array_equal(rows['source: input'], source)
    pasted, kept = ((rows['mixed: input'] == image).all(2) for image in (source, target))
    assert (pasted | kept).all() and 0 < pasted.mean() < 1
    for part, title in (~kept, 'source: labels'), (~pasted, 'target: pseudo labels'):
        assert np.array_equal(rows['mixed: labels'][part], rows[title][part])


def test_depth_is_drawn_beside_its_prediction(image_data, tmp_path, rows):
    options = NO_SCORES | {'train_cfg.max_iters': 1}
    cfg = reduced('ganda-stage1_r101_synthia2cityscapes', image_data, tmp_path, options)
    model = runs.train(drawing(cfg, 1)).model
    (given,) = (rows[title] for title in rows if title.startswith('source: depth'))
    assert rows['source: predicted depth'].shape == given.shape
    # The scene's depth falls from top to bottom.
    assert given[-1, :, 0].mean() > given[-1, :, 2].mean()
    assert not model.objectives['depth'].head._forward_hooks


def test_other_ranks_do_not_draw(monkeypatch):
    monkeypatch.setattr('mmengine.dist.utils.get_rank', lambda group=None: 1)
    hook = PictureHook(interval=1)
    hook.before_train_iter(None, 0)
    hook.after_train_iter(None, 0)
    assert hook._sheet is None
