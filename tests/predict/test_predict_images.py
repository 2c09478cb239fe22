import zipfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import CONFIGS
from image_configs import reduced
from image_helpers import CITYSCAPES_IDS, save, scene
from mmengine.config import Config
from PIL import Image
from predict_helpers import predict, save_model, scored

from mmuda_plugin import cli
from mmuda_plugin.errors import InputError
from mmuda_plugin.predict import ImageInferencer, PartlyPredicted, ScanInferencer


@pytest.fixture(scope='module')
def trained(image_data, tmp_path_factory):
    """A thin ResNet that slides over resized, padded images of Cityscapes."""
    folder = tmp_path_factory.mktemp('model')
    cfg = reduced(CONFIGS / 'dacs/dacs_r101_gta2cityscapes.py', image_data, folder)
    cfg.model.student = Config.fromfile(CONFIGS / '_base_/models/resnet18_light.py').model
    cfg.model.student.backbone.update(stem_channels=8, base_channels=8)
    cfg.model.student.decode_head.update(in_channels=[8, 16, 32], num_classes=19)
    cfg.model.student.backbone.init_cfg = dict(type='Pretrained', checkpoint=str(folder / 'absent'))
    cfg.model.student.test_cfg = dict(mode='slide', crop_size=(64, 64), stride=(48, 48))
    steps = [dict(type='ResizeView', size=(100, 100)), dict(type='PadView', size=(104, 80))]
    cfg.test_dataloader.dataset.update(pipeline=steps, indices=2)
    return cfg, save_model(cfg, folder / 'model.pth')


@pytest.fixture(scope='module')
def inferencer(trained):
    return ImageInferencer(*trained, show_progress=False)


def labels_of(inferencer, inputs):
    return inferencer(inputs)['predictions'][0]['labels']


def test_the_command_writes_what_test_scores(
    trained, inferencer, image_data, tmp_path, monkeypatch
):
    cfg, weights = deepcopy(trained[0]), trained[1]
    cfg.model.student.backbone.init_cfg = None
    expected = scored(cfg, weights, monkeypatch)
    trained[0].dump(config := tmp_path / 'config.py')
    root, out = image_data / 'cityscapes', tmp_path / 'out'
    absent = '--source-root', tmp_path / 'gone', '--target-root', tmp_path / 'gone'
    predict(config, weights, root, '--out', out, '--confidence', '--colour', *absent)

    assert len(list(out.glob('labels/**/*.png'))) == 8 and len(expected) == 2
    for path, numbers in expected.items():
        labels, confidence, colours = (
            np.array(Image.open(out / part / Path(path).relative_to(root)))
            for part in ('labels', 'confidence', 'colour')
        )
        assert labels.shape == (96, 128) and np.array_equal(labels, CITYSCAPES_IDS[numbers])
        assert np.unique(colours[labels == 26], axis=0).tolist() == [[0, 0, 142]]
        (sample,) = inferencer(cv2.imread(path), True, confidence=True)['predictions']
        assert np.array_equal(sample.pred_sem_seg.data[0], numbers)
        assert np.allclose(confidence / 255, sample.confidence.data[0], atol=0.002)
        assert confidence.min() >= 255 // 19


def test_hrda_and_its_export_predict_what_test_scores(image_data, tmp_path, monkeypatch):
    cfg = reduced('hrda_mit-b5_gta2cityscapes', image_data, tmp_path)
    student = cfg.model.student
    student.backbone.embed_dims = 8
    student.decode_head.update(in_channels=[8, 16, 40, 64], channels=16, embed_channels=16)
    student.test_cfg.update(crop_size=(96, 96), stride=(64, 64))
    cfg.test_dataloader.dataset.indices = 1
    weights = save_model(cfg, tmp_path / 'hrda.pth')
    ((path, numbers),) = scored(cfg, weights, monkeypatch).items()
    cfg.dump(config := tmp_path / 'config.py')
    cli.main(['export', str(config), weights, '--out', str(model := tmp_path / 'model')])
    for inferencer in ImageInferencer(cfg, weights), ImageInferencer(model / 'config.py', model):
        assert np.array_equal(labels_of(inferencer, path), CITYSCAPES_IDS[numbers])


def test_a_plain_segmentor_with_a_stock_pipeline(trained, inferencer, tmp_path):
    cfg, image = deepcopy(trained[0]), scene(0)[0]
    cfg.test_dataloader.dataset.pipeline.pop()
    expected = labels_of(ImageInferencer(cfg, trained[1]), image)
    steps = [dict(type=name) for name in ('LoadImageFromFile', 'LoadAnnotations', 'PackSegInputs')]
    steps.insert(1, dict(type='Resize', scale=(100, 100), keep_ratio=True))
    loader = dict(dataset=dict(pipeline=steps))
    plain = Config(dict(default_scope='mmseg', model=cfg.model.student, test_dataloader=loader))
    saved = torch.load(trained[1])
    names = inferencer.classes.names
    saved['meta']['dataset_meta'] = dict(classes=names, label_ids=[*range(1000, 1019)])
    torch.save(saved, weights := tmp_path / 'model.pth')

    (entry,) = ImageInferencer(plain, weights)(image, out_dir=tmp_path / 'out')['predictions']
    wide = np.array(Image.open(entry['labels']))
    assert np.array_equal(CITYSCAPES_IDS[wide - 1000], expected)
    plain.test_dataloader.dataset.update(type='CityscapesDataset', data_root='gone')
    assert np.array_equal(labels_of(ImageInferencer(plain, weights), image), wide - 1000)


def test_any_size_any_name_and_damaged_files(inferencer, tmp_path):
    image = scene(1)[0]
    shapes = {'a/0.png': (96, 128), 'a/0.jpg': (95, 33), 'b/0.png': (1, 1), 'b/é 1.2.BMP': (7, 90)}
    for name, (height, width) in shapes.items():
        save(tmp_path / 'in' / name, Image.fromarray(image[:height, :width]))
    (tmp_path / 'in/a/1.png').write_bytes((tmp_path / 'in/a/0.png').read_bytes()[:900])
    with pytest.raises(PartlyPredicted, match=r'(?s)4 of 5 inputs.*a/1\.png'):
        inferencer(
            [tmp_path / 'in' / name for name in [*shapes, 'a/1.png']], out_dir=tmp_path / 'o'
        )
    names = ['a/0.png.png', 'a/0.jpg.png', 'b/0.png', 'b/é 1.2.png']
    sizes = [Image.open(tmp_path / 'o/labels' / name).size[::-1] for name in names]
    assert sizes == list(shapes.values())
    with pytest.raises(InputError, match='float64 of shape'):
        inferencer(image / 255)


def test_configs_that_cannot_predict_images(trained):
    cfg = deepcopy(trained[0])
    with pytest.raises(InputError, match="default_scope='mmdet3d'"):
        ScanInferencer(*trained)
    cfg.test_dataloader.dataset.pipeline.append(dict(type='RandomFlipView'))
    with pytest.raises(InputError, match='would not line up'):
        ImageInferencer(cfg, trained[1])


def test_a_cityscapes_submission(inferencer, tmp_path, monkeypatch):
    root, options = tmp_path / 'leftImg8bit', dict(out_dir=tmp_path / 'o', submission='cityscapes')
    name = 'bonn_000001_000019_leftImg8bit.png'
    save(root / 'val/lindau/lindau_000000_000019_leftImg8bit.png', scene(0)[0])
    path = save(root / 'test/bonn' / name, scene(0)[0])
    with pytest.raises(
        InputError, match=r'1,525 files, but berlin has 0 of 544;.*bonn has 1 of 46'
    ):
        inferencer(root, **options)
    with pytest.raises(InputError, match='128x96, but Cityscapes scores labels of 2048x1024'):
        inferencer(root, allow_incomplete=True, **options)
    save(path, cv2.resize(scene(0)[0], (2048, 1024), interpolation=cv2.INTER_NEAREST))

    archive = zipfile.ZipFile(inferencer(root, allow_incomplete=True, **options)['submission'])
    assert archive.namelist() == [name]
    labels = np.array(Image.open(archive.open(name)))
    assert labels.shape == (1024, 2048) and np.isin(labels, CITYSCAPES_IDS[:19]).all()

    monkeypatch.setattr(inferencer, 'benchmark', replace(inferencer.benchmark, counts={'bonn': 1}))
    save(root / 'copy' / name, scene(0)[0])
    with pytest.raises(InputError, match='the same test file'):
        inferencer(root, **options)
    monkeypatch.setattr(inferencer, 'classes', inferencer.classes._replace(names=['road', 'tree']))
    with pytest.raises(InputError, match='does not score: tree'):
        inferencer(root, **options)


@pytest.mark.cuda
def test_images_go_to_the_gpu(trained, inferencer):
    assert next(inferencer.model.parameters()).is_cuda
    (ours,), (theirs,) = (
        one(scene(0)[0], confidence=True)['predictions']
        for one in (inferencer, ImageInferencer(*trained, 'cpu'))
    )
    assert np.mean(ours['labels'] == theirs['labels']) > 0.95
    assert np.abs(ours['confidence'] - theirs['confidence']).mean() < 0.02
