import json

import cv2
import numpy as np
import pytest
import torch
from image_configs import reduced
from image_helpers import save, scene
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.cli import main
from mmuda_plugin.errors import InputError
from mmuda_plugin.image import pseudo_label as module
from mmuda_plugin.image.data import Cityscapes
from mmuda_plugin.image.pseudo_label import pseudo_label


def trained(name, data, folder):
    """A config, a model with lively random weights, and its checkpoint."""
    cfg = reduced(name, data, folder)
    model = MODELS.build(cfg.model).eval()
    for weight in model.student.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    torch.save(dict(state_dict=model.state_dict()), folder / 'model.pth')
    return cfg, model, str(folder / 'model.pth')


@pytest.fixture
def stage1(image_data, tmp_path):
    return trained('ganda-stage1_r101_synthia2cityscapes', image_data, tmp_path)


def maps(folder, part):
    return [cv2.imread(str(path), -1) for path in sorted((folder / part).rglob('*.png'))]


def test_labels_are_mmsegs_predictions_and_the_data_set_reads_them(stage1, image_data, tmp_path):
    cfg, model, checkpoint = stage1
    pseudo_label(cfg, checkpoint, tmp_path / 'out')
    folders = dict(pseudo_labels=tmp_path / 'out', depth=tmp_path / 'out')
    view = Cityscapes(data_root=image_data / 'cityscapes', labelled=False, **folders).load(1)
    images = DATASETS.build({**cfg.test_dataloader.dataset, 'split': 'train'})
    (expected,) = model.test_step(pseudo_collate([images[1]]))
    confidence, labels = expected.seg_logits.data.detach().softmax(0).max(0)
    assert len(labels.unique()) > 1 and (view['pseudo_labels'] == labels.numpy()).mean() > 0.999
    assert view['confidence'] == pytest.approx(confidence.numpy(), abs=1 / 255)
    assert ((view['depth'] == 0) == (view['pseudo_labels'] == 10)).all()
    assert json.loads((tmp_path / 'out' / 'manifest.json').read_text())['checkpoint'] == checkpoint


def test_continues_after_an_interruption(stage1, image_data, tmp_path, monkeypatch):
    cfg, _, checkpoint = stage1
    written, write = [], module._WRITERS['depth']

    def write_but_for_the_third(path, values):
        written.append(path.name)
        if len(written) == 3:
            raise KeyboardInterrupt
        write(path, values)

    monkeypatch.setitem(module._WRITERS, 'depth', write_but_for_the_third)
    with pytest.raises(KeyboardInterrupt):
        pseudo_label(cfg, checkpoint, tmp_path / 'out')
    with pytest.raises(InputError, match='unfinished'):
        Cityscapes(data_root=image_data / 'cityscapes', depth=tmp_path / 'out')
    pseudo_label(cfg, checkpoint, tmp_path / 'out')
    assert len(written) == 5 and written[2] == written[3]
    assert len(Cityscapes(data_root=image_data / 'cityscapes', depth=tmp_path / 'out')) == 4


def test_never_mixes_two_checkpoints_or_writes_among_other_files(stage1, tmp_path):
    cfg, model, checkpoint = stage1
    pseudo_label(cfg, checkpoint, tmp_path / 'out')
    next(model.parameters()).data += 1
    torch.save(model.state_dict(), checkpoint)
    with pytest.raises(InputError, match='differs in weights_sha256'):
        pseudo_label(cfg, checkpoint, tmp_path / 'out')
    with pytest.raises(InputError, match='holds other files'):
        pseudo_label(cfg, checkpoint, tmp_path)


def test_folder_takes_the_models_classes_and_is_told_from_its_namesakes(image_data, tmp_path):
    cfg, _, checkpoint = trained('source-only_day2dusk', image_data, tmp_path)
    for seed in 0, 1:
        save(tmp_path / f'camera{seed}' / 'frame.png', scene(seed)[0][seed:])
    pseudo_label(cfg, checkpoint, tmp_path / 'out', tmp_path / 'camera0')
    assert len(json.loads((tmp_path / 'out' / 'manifest.json').read_text())['classes']) == 11
    with pytest.raises(InputError, match='differs in images_sha256'):
        pseudo_label(cfg, checkpoint, tmp_path / 'out', tmp_path / 'camera1')


def test_any_folder_with_its_focal_length(stage1, image_data, tmp_path):
    cfg, _, checkpoint = stage1
    cfg.dump(tmp_path / 'config.py')
    command = [
        'pseudo-label',
        str(tmp_path / 'config.py'),
        checkpoint,
        str(image_data / 'gta5/images'),
    ]
    with pytest.raises(SystemExit, match='--focal'):
        main([*command, '--out', str(tmp_path / 'none')])
    for focal in '100', '200':
        main([*command, '--out', str(tmp_path / focal), '--focal', focal, '--flip'])
    near, far = (np.array(maps(tmp_path / focal, 'depth'), float) for focal in ('100', '200'))
    assert near.shape == (4, 96, 128) and far == pytest.approx(2 * near, abs=1.5)


def test_mvs_synth_head_gives_gta5_depth_alone(image_data, tmp_path):
    cfg, _, checkpoint = trained('ganda-depth_r101_mvs-synth2gta', image_data, tmp_path)
    pseudo_label(cfg, checkpoint, tmp_path / 'out')
    assert sorted(path.name for path in (tmp_path / 'out').iterdir()) == ['depth', 'manifest.json']
    source = dict(type='GTA5', data_root=image_data / 'gta5', depth=tmp_path / 'out')
    view = DATASETS.build(source).load(0)
    assert ((view['depth'] == 0) == (view['gt_seg_map'] == 10)).all()


def test_checkpoint_without_a_depth_head(stage1, tmp_path):
    cfg, model, checkpoint = stage1
    torch.save(model.student.state_dict(), checkpoint)
    with pytest.raises(InputError, match='no depth head'):
        pseudo_label(cfg, checkpoint, tmp_path / 'out')
