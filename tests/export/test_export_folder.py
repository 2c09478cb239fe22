import errno
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import same_state, tiny_config
from image_configs import reduced
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS, init_default_scope
from mmengine.runner import Runner
from PIL import Image

from mmuda_plugin.cli import main
from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.engine.trained import load_student
from mmuda_plugin.errors import InputError
from mmuda_plugin.export import configs, export, folder

FCN = dict(type='FCNHead', in_channels=32, in_index=3, channels=8, num_classes=19)
RESNET = dict(type='ResNet', depth=18, stem_channels=4, base_channels=4)
THIN_MIT = {
    'model.student.backbone.embed_dims': 8,
    'model.student.decode_head.in_channels': [8, 16, 40, 64],
    'model.student.decode_head.channels': 8,
    'model.student.decode_head.embed_channels': 8,
}


def trained(cfg, path):
    """The method's whole model and a checkpoint of it, with no tensor left at its first value."""
    init_default_scope(cfg.default_scope)
    model = MODELS.build(cfg.model).eval()
    for key, value in model.state_dict().items():
        if value.is_floating_point() and not key.endswith('running_var'):
            value += 0.02 * torch.randn_like(value)
    torch.save(dict(state_dict=model.state_dict()), path)
    return model


@torch.no_grad()
def logits(model, cfg, root):
    dataset = DATASETS.build(cfg.test_dataloader.dataset | dict(data_root=str(root)))
    (sample,) = model.test_step(pseudo_collate([dataset[0]]))
    return (
        sample.seg_logits.data if 'seg_logits' in sample else sample.pts_seg_logits.pts_seg_logits
    )


def check_round_trip(cfg, root, tmp_path):
    model = trained(cfg, tmp_path / 'trained.pth')
    expected = logits(model, cfg, root)
    report = export(cfg, tmp_path / 'trained.pth', tmp_path / 'first')
    out = (tmp_path / 'first').rename(tmp_path / 'moved')
    own = load_config(out / 'config.py')
    student, meta = load_student(own, out)
    assert expected.std() > 0 and torch.equal(logits(student, own, root), expected)
    saved = torch.load(out / 'model.pth', weights_only=True)
    assert saved.keys() == {'meta', 'state_dict'} and meta['export_format'] == 1
    assert same_state(saved['state_dict'], model.student.state_dict())
    text = (out / 'config.py').read_text()
    for word in str(root.parent), str(tmp_path), 'objectives', 'optim', 'Pretrained', 'http':
        assert word not in text
    assert 'needs mmuda_plugin' in report and own.custom_imports == cfg.custom_imports
    return meta['dataset_meta']


@pytest.mark.parametrize('stock', [False, True])
def test_lidar_predicts_as_trained(stock, simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path)
    if stock:
        cfg.model.student.backbone = dict(
            type='MinkUNetBackbone',
            in_channels=3,
            base_channels=8,
            **dict(encoder_channels=[8] * 4, decoder_channels=[8] * 4),
            sparseconv_backend='spconv',
        )
        cfg.model.objectives.cross_view.adapter_before = ['decoder.3.1']
    classes = check_round_trip(cfg, simulated / 'semantickitti', tmp_path)
    # SemanticKITTI's own id, and not the source's.
    assert classes['label_ids'][classes['classes'].index('road')] == 40


@pytest.mark.parametrize(
    ('name', 'options'),
    [
        ('daformer_mit-b5', THIN_MIT),
        ('hrda_mit-b5', THIN_MIT),
        ('corda_r101', {'model.student.decode_head.channels': 8}),
        ('dada_r101', {'model.student.depth_channels': 8}),
        ('proda-warmup_r101', {'model.student.decode_head.channels': 32}),
    ],
)
def test_images_predict_as_trained(name, options, image_data, tmp_path):
    cfg = reduced(f'{name}_synthia2cityscapes', image_data, tmp_path, options)
    cfg.model.student.backbone.init_cfg = dict(type='Pretrained', checkpoint='https://no/where')
    classes = check_round_trip(cfg, image_data / 'cityscapes', tmp_path)
    assert (classes['classes'][0], classes['label_ids'][0]) == ('road', 7)
    assert classes['palette'][0] == [128, 64, 128]


def stock_config(image_data, work_dir, **parts):
    cfg = reduced('dacs_r101_gta2cityscapes', image_data, work_dir)
    cfg.model.student = {**cfg.model.student, 'backbone': RESNET, 'decode_head': FCN, **parts}
    cfg.test_dataloader.dataset.pipeline = [dict(type='ResizeView', size=(150, 71))]
    return cfg


PLAIN_MMSEG = """
import importlib.util, pickle, sys
from unittest.mock import MagicMock

if not importlib.util.find_spec('mmcv._ext'):  # mmseg cannot be imported on mmcv-lite.
    sys.modules['mmcv._ext'] = MagicMock(__spec__=importlib.util.find_spec('mmcv'))
from mmseg.apis import inference_model, init_model

results = []
for out in sys.argv[2:]:
    model = init_model(f'{out}/config.py', f'{out}/model.pth', device='cpu')
    results.append((inference_model(model, sys.argv[1]).seg_logits.data, model.dataset_meta))
assert 'mmuda_plugin' not in sys.modules
pickle.dump(results, open('results.pkl', 'wb'))
"""


def test_stock_models_run_in_plain_mmseg(image_data, tmp_path):
    mit = dict(type='MiT', embed_dims=8, num_layers=[1, 1, 1, 1])
    segformer = dict(FCN, type='SegformerHead', in_channels=[8, 16, 40, 64], in_index=[0, 1, 2, 3])
    cases = dict(resnet=dict(auxiliary_head=FCN), mit=dict(backbone=mit, decode_head=segformer))
    root, expected = image_data / 'cityscapes', {}
    for name, parts in cases.items():
        cfg = stock_config(image_data, tmp_path, **parts)
        model = trained(cfg, tmp_path / 'trained.pth')
        if name == 'mit':
            # Small activations, on which the norms' epsilons matter.
            for key, value in model.student.state_dict().items():
                value *= 0.01 if '.projection.' in key or '.sr.' in key else 1
            torch.save(model.state_dict(), tmp_path / 'trained.pth')
        expected[name] = logits(model, cfg, root)
        assert 'plain mmseg' in export(cfg, tmp_path / 'trained.pth', tmp_path / name)
    assert not any(
        'auxiliary' in key for key in torch.load(tmp_path / 'resnet/model.pth')['state_dict']
    )

    image = min(root.glob('leftImg8bit/val/*/*.png'))
    command = [sys.executable, '-c', PLAIN_MMSEG, str(image), *cases]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert 'do not match' not in done.stdout
    (resnet, classes), (twin, _) = pickle.loads((tmp_path / 'results.pkl').read_bytes())
    assert torch.equal(resnet, expected['resnet']) and classes['classes'][13] == 'car'
    torch.testing.assert_close(twin, expected['mit'], atol=1e-5, rtol=0)
    # Our own MiT reads the same file.
    back, _ = load_student(cfg, tmp_path / 'mit')
    torch.testing.assert_close(logits(back, cfg, root), expected['mit'], atol=1e-5, rtol=0)
    assert load_config(tmp_path / 'mit/config.py').custom_imports.imports == ['mmuda_plugin.image']


def test_only_an_export_may_lack_the_auxiliary_head(image_data, tmp_path):
    cfg = stock_config(image_data, tmp_path, auxiliary_head=FCN)
    model = trained(cfg, tmp_path / 'trained.pth')
    export(cfg, tmp_path / 'trained.pth', tmp_path / 'out')
    student, _ = load_student(cfg, tmp_path / 'out')
    assert same_state(student.decode_head.state_dict(), model.student.decode_head.state_dict())
    torch.save(torch.load(tmp_path / 'out/model.pth')['state_dict'], tmp_path / 'bare.pth')
    with pytest.raises(InputError, match=r'missing \(first: student\.auxiliary_head'):
        load_student(cfg, tmp_path / 'bare.pth')


def test_padding_is_not_passed_off_as_stock(image_data, tmp_path):
    cfg = stock_config(image_data, tmp_path)
    cfg.test_dataloader.dataset.pipeline.append(dict(type='PadView', size=(160, 96)))
    trained(cfg, tmp_path / 'trained.pth')
    report = export(cfg, tmp_path / 'trained.pth', tmp_path / 'out')
    assert 'needs mmuda_plugin' in report and 'inference_model' in report
    assert 'test_pipeline' not in load_config(tmp_path / 'out/config.py')


def test_a_run_is_exported_scored_and_trained_on(simulated, tmp_path, capsys):
    cfg = tiny_config(simulated, tmp_path / 'run')
    student = runs.train(cfg).model.student.state_dict()
    cfg.dump(tmp_path / 'run.py')
    out, target = tmp_path / 'out', str(simulated / 'semantickitti')
    main(['export', str(tmp_path / 'run.py'), str(tmp_path / 'run'), '--out', str(out)])
    assert f'Wrote config.py, classes.json, model.pth to {out}' in capsys.readouterr().out
    assert json.loads((out / 'classes.json').read_text())['classes'][0] == 'car'

    scored = ['--target-root', target, '--work-dir', str(tmp_path / 'test')]
    main(['test', str(out / 'config.py'), str(out), *scored])
    first, second = (
        json.loads((tmp_path / d / 'metrics.json').read_text()) for d in ('run', 'test')
    )
    assert first['IoU'] == second['IoU'] and first['accuracy'] == second['accuracy']

    runner = Runner.from_cfg(
        tiny_config(simulated, tmp_path / 'next', {'load_from': str(out / 'model.pth')})
    )
    runner.load_or_resume()
    assert same_state(runner.model.student.state_dict(), student)


def test_class_maps_go_with_the_export(image_data, tmp_path):
    (own := tmp_path / 'private').mkdir()
    (own / 'source.yaml').write_text('road: 1\n"driver\'s {{$HOME}}": 2\n')
    (own / 'target.yaml').write_text('road: 7\n"driver\'s {{$HOME}}": 9\n')
    (own / 'split.txt').write_text('a\n')
    cfg = stock_config(image_data, tmp_path, decode_head=FCN | dict(num_classes=2))
    paths = dict(classes='source.yaml', label_map='target.yaml', split='split.txt', data_root='')
    paths = {key: str(own / name) for key, name in paths.items()}
    cfg.test_dataloader.dataset = dict(type='ImageFolder', masks='truth', **paths)
    trained(cfg, tmp_path / 'trained.pth')
    assert 'paths of yours: split.' in export(cfg, tmp_path / 'trained.pth', tmp_path / 'out')

    shutil.rmtree(own)
    out = (tmp_path / 'out').rename(tmp_path / "Bob's model")
    assert 'private' not in (out / 'config.py').read_text()
    dataset = load_config(out / 'config.py').test_dataloader.dataset
    info = DATASETS.build(dataset | dict(lazy_init=True)).metainfo
    names = json.loads((out / 'classes.json').read_text())
    assert list(info['classes']) == names['classes'] == ['road', "driver's {{$HOME}}"]
    assert list(info['label_ids']) == names['label_ids'] == [7, 9] and dataset.masks == 'truth'


def test_a_scan_folder_keeps_how_it_is_read(simulated, tmp_path):
    (classes := tmp_path / 'mine.yaml').write_text('\n'.join(f'c{n}: {n + 100}' for n in range(19)))
    points = np.random.default_rng(0).uniform(-300, 300, (200, 5)).astype(np.float32)
    (scans := tmp_path / 'scans').mkdir()
    points.tofile(scans / 'a.bin')
    cfg = tiny_config(simulated, tmp_path)
    reading = dict(type='ScanFolder', columns=5, unit=0.01, classes=str(classes))
    cfg.test_dataloader.dataset = reading | dict(data_root=str(scans))
    expected = logits(trained(cfg, tmp_path / 'trained.pth'), cfg, scans).argmax(0) + 100
    export(cfg, tmp_path / 'trained.pth', out := tmp_path / 'out')
    classes.unlink()
    main(['predict', str(out / 'config.py'), str(out), str(scans), '--out', str(tmp_path / 'to')])
    assert np.fromfile(tmp_path / 'to/labels/a.label', np.uint32).tolist() == expected.tolist()


@pytest.fixture
def lidar_run(simulated, tmp_path):
    cfg = tiny_config(simulated, tmp_path)
    trained(cfg, tmp_path / 'trained.pth')
    return cfg, tmp_path / 'trained.pth'


def test_no_file_is_overwritten_or_left_half_done(lidar_run, tmp_path, monkeypatch):
    (out := tmp_path / 'out').mkdir()
    (out / 'config.py').write_text('mine')
    with pytest.raises(InputError, match=r'config\.py exists'):
        export(*lidar_run, out)
    with pytest.raises(InputError, match='not a folder'):
        export(*lidar_run, out / 'config.py' / 'below')
    (out / 'config.py').rename(out / 'notes.py')

    def fill_disk(path, content, write=folder.write_atomically):
        if path.name == 'model.pth':
            raise OSError(errno.ENOSPC, 'full')
        write(path, content)

    monkeypatch.setattr(folder, 'write_atomically', fill_disk)
    with pytest.raises(OSError, match='full'):
        export(*lidar_run, out)
    assert {path.name: path.read_text() for path in out.iterdir()} == {'notes.py': 'mine'}


def test_other_classes_are_refused(lidar_run, tmp_path):
    cfg, path = lidar_run
    meta = dict(dataset_meta=dict(classes=[*'abcdefghijklmnopqrs']))
    torch.save(torch.load(path) | dict(meta=meta), path)
    with pytest.raises(InputError, match=r"checkpoint's are \['a'"):
        export(cfg, path, tmp_path / 'out')
    assert not (tmp_path / 'out').exists()


def test_users_text_stays_text(tmp_path, monkeypatch):
    monkeypatch.setenv('SECRET', 'leaked')
    names = {'it\'s "a" \\ café\n': '{{$SECRET:x}} {{{ fileDirname }}} {{_base_.x}}'}
    text = configs.config_text(dict(default_scope='mmseg', names=names), [], is_stock=False)
    (tmp_path / 'config.py').write_text(text)
    assert Config.fromfile(tmp_path / 'config.py').names == names
    with pytest.raises(InputError, match='cannot be written'):
        configs.config_text(dict(default_scope='mmseg', model=dict(type=int)), [], is_stock=False)


def test_format_1_is_read_and_later_ones_are_not(tmp_path):
    shutil.unpack_archive(
        Path(__file__).with_name('export_format1.tar.xz'), old := tmp_path / 'old'
    )
    cfg = load_config(old / 'config.py')
    student, meta = load_student(cfg, old)
    image = torch.arange(3 * 16 * 16).reshape(1, 3, 16, 16).sin()
    expected = [-0.6951602, 0.4062124]  # from the model that was exported
    assert np.allclose(student(image).mean((0, 2, 3)).detach(), expected, atol=1e-5)
    assert meta['dataset_meta']['classes'] == ['road', 'car']

    Image.fromarray(np.zeros((20, 30, 3), np.uint8)).save(tmp_path / 'a.png')
    files = old / 'config.py', old, tmp_path / 'a.png', '--out', tmp_path / 'predicted'
    main(['predict', *map(str, files)])
    labels = np.asarray(Image.open(next(tmp_path.glob('predicted/**/a.png'))))
    assert labels.shape == (20, 30) and {*labels.flat} <= {7, 26}

    saved = torch.load(old / 'model.pth')
    saved['meta']['export_format'] = 2
    torch.save(saved, tmp_path / 'later.pth')
    with pytest.raises(InputError, match=r'later\.pth: The export has format 2.*Upgrade'):
        load_student(cfg, tmp_path / 'later.pth')
