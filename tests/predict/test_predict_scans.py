import json
import shutil
import subprocess
import sys
import threading
import zipfile
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
import torch
from filelock import FileLock
from helpers import SOURCE_ONLY, tiny_config
from plyfile import PlyData, PlyElement
from predict_helpers import predict, save_model, scored, snapshot
from pypcd4 import PointCloud

from mmuda_plugin import cli
from mmuda_plugin.engine.file_checks import ahead
from mmuda_plugin.errors import InputError
from mmuda_plugin.predict import PartlyPredicted, ScanInferencer

# semantic-kitti-api's learning_map_inv.
KITTI_IDS = np.array([10, 11, 15, 18, 20, 30, 31, 32, 40, 44, 48, 49, 50, 51, 70, 71, 72, 80, 81])
SCAN = 'semantickitti/sequences/08/velodyne/000000.bin'


@pytest.fixture(scope='module')
def trained(simulated, tmp_path_factory):
    folder = tmp_path_factory.mktemp('model')
    cfg = tiny_config(simulated, folder, path=SOURCE_ONLY)
    # A run saves the source's ids, which are not the ones to write.
    return cfg, save_model(cfg, folder / 'model.pth', meta=dict(label_ids=list(range(19))))


@pytest.fixture
def cfg(trained):
    return deepcopy(trained[0])


@pytest.fixture
def weights(trained):
    return trained[1]


@pytest.fixture(scope='module')
def inferencer(trained):
    return ScanInferencer(*trained, show_progress=False)


@pytest.fixture
def points(simulated):
    return np.fromfile(simulated / SCAN, '<f4').reshape(-1, 4)


def labels_of(inferencer, inputs):
    return inferencer(inputs)['predictions'][0]['labels']


def put(path, points):
    path.parent.mkdir(parents=True, exist_ok=True)
    points.astype('<f4').tofile(path)
    return path


def test_the_command_writes_what_test_scores(cfg, weights, simulated, tmp_path, monkeypatch):
    expected = scored(cfg, weights, monkeypatch)
    cfg.dump(config := tmp_path / 'config.py')
    root, out = simulated / 'semantickitti', tmp_path / 'out'
    absent = '--source-root', tmp_path / 'gone', '--target-root', tmp_path / 'gone'
    predict(config, Path(weights).parent, root, '--out', out, '--confidence', '--colour', *absent)

    assert len(list(out.rglob('*.label'))) == 4 and len(expected) == 2
    for path, numbers in expected.items():
        name = Path(path).relative_to(root).with_suffix('')
        assert np.array_equal(np.fromfile(out / f'labels/{name}.label', '<u4'), KITTI_IDS[numbers])
        confidence = np.load(out / f'confidence/{name}.npy')
        assert confidence.shape == numbers.shape
        assert confidence.min() >= 1 / 19 and confidence.max() <= 1
        cloud = PlyData.read(out / f'colour/{name}.ply')['vertex']
        assert np.array_equal(cloud['y'], np.fromfile(path, '<f4')[1::4])
        colours = np.stack([cloud[key] for key in ('red', 'green', 'blue')], 1)
        assert np.unique(colours[cloud['label'] == 10], axis=0).tolist() == [[100, 150, 245]]

    cli.main(['export', str(config), weights, '--out', str(model := tmp_path / 'model')])
    predict(model / 'config.py', model / 'model.pth', root, '--out', tmp_path / 'again')
    assert [*snapshot(tmp_path / 'again/labels').values()] == [*snapshot(out / 'labels').values()]


def test_thinned_beams_are_as_scored_and_the_rest_are_labelled_too(cfg, weights, monkeypatch):
    cfg.test_dataloader.dataset.beam_step = 4
    inferencer = ScanInferencer(cfg, weights, show_progress=False)
    for path, numbers in scored(cfg, weights, monkeypatch).items():
        points = np.fromfile(path, '<f4').reshape(-1, 4)
        azimuth = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi)
        turn = np.cumsum(np.diff(azimuth, prepend=0) < -np.pi)
        kept = (turn.max() - turn) % 4 == 3
        labels = labels_of(inferencer, path)
        assert len(labels) == len(points) and np.isin(labels, KITTI_IDS).all()
        assert np.array_equal(labels[kept], KITTI_IDS[numbers])
        # A scan that is sparse already is not thinned again.
        assert np.array_equal(labels_of(inferencer, points[kept]), labels[kept])
    assert np.isin(
        labels_of(inferencer, np.random.default_rng(0).permutation(points)), KITTI_IDS
    ).all()


def test_every_point_gets_one_label(inferencer, points, tmp_path):
    clean = labels_of(inferencer, points)
    odd = np.array([[np.nan] * 4, [0, 0, 0, 0], [1e30, 1, 1, 0], [np.inf, 2, 2, 0]], np.float32)
    put(tmp_path / 'in/odd.bin', np.concatenate([odd, points, points[:7]]))
    put(tmp_path / 'in/empty.bin', points[:0])
    put(tmp_path / 'in/one.bin', points[:1])
    put(tmp_path / 'in/void.bin', odd[:2])
    results = inferencer(tmp_path / 'in', out_dir=tmp_path / 'out', confidence=True, colour=True)
    found = {entry['name']: np.fromfile(entry['labels'], '<u4') for entry in results['predictions']}
    assert found['odd'].tolist() == [0] * 4 + [*clean, *clean[:7]]
    assert (len(found['empty']), len(found['one']), found['void'].tolist()) == (0, 1, [0, 0])
    assert np.flatnonzero(np.load(tmp_path / 'out/confidence/odd.npy') == 0).tolist() == [
        0,
        1,
        2,
        3,
    ]
    counts = [PlyData.read(path)['vertex'].count for path in results['visualization']]
    assert counts == [len(labels) for labels in found.values()]


def test_a_pipeline_that_moves_rows_keeps_the_inputs_order(cfg, weights, inferencer, points):
    # One point a voxel, so that their order cannot change the network's input.
    points = points[np.unique(np.floor(points[:, :3] / 0.05), axis=0, return_index=True)[1]]
    cfg.test_dataloader.dataset.pipeline = [dict(type='PointShuffle')]
    shuffling = ScanInferencer(cfg, weights, show_progress=False)
    assert np.array_equal(labels_of(shuffling, points), labels_of(inferencer, points))


def own_data(cfg, folder):
    """A config for scans of five columns with intensities up to 255, and its checkpoint."""
    (folder / 'data').mkdir()
    (classes := folder / 'data/classes.yaml').write_text('ground: 0\ncar: 300\n"no": 7\nwall: 9\n')
    own = dict(type='ScanFolder', data_root=str(folder / 'data'), classes=str(classes))
    cfg.train_dataloader.dataset.source = own
    cfg.test_dataloader.dataset = dict(own, columns=5, intensity_max=255)
    cfg.model.student.data_preprocessor.features = ['one', 'z', 'intensity']
    cfg.model.student.decode_head.num_classes = 4
    return dict(classes=['ground', 'car', 'no', 'wall'], label_ids=[0, 300, 7, 9])


def test_every_format_gives_the_same_labels_without_the_training_data(
    cfg, points, tmp_path, monkeypatch
):
    meta = own_data(cfg, tmp_path) | dict(palette=[(n, 0, 0) for n in range(4)])
    # On a grid that LAS and float32 both hold exactly.
    points = np.rint(points * (64, 64, 64, 255)) / np.float32([64, 64, 64, 1])
    points = points.astype('<f4')
    wide = np.column_stack([points, np.arange(len(points)) % 64])
    scan = put(tmp_path / 'data/scan.bin', wide)
    np.zeros(len(points), '<u4').tofile(scan.with_suffix('.label'))
    weights = save_model(cfg, tmp_path / 'model.pth', meta=meta)
    (numbers,) = scored(cfg, weights, monkeypatch).values()

    stem = put(tmp_path / 'new/scan.bin', wide).with_suffix('')
    np.save(stem, points.astype(float))
    PointCloud.from_xyzi_points(points).save(f'{stem}.pcd')
    records = np.rec.fromarrays(points.T, names='x,y,z,intensity')
    PlyData([PlyElement.describe(np.asarray(records), 'vertex')]).write(f'{stem}.ply')
    cloud = laspy.create(point_format=0)
    cloud.header.scales = [1 / 64] * 3
    cloud.xyz, cloud.intensity = points[:, :3].astype(float), points[:, 3].astype(np.uint16)
    for suffix in 'las', 'laz':
        cloud.write(f'{stem}.{suffix}')
    shutil.rmtree(tmp_path / 'data')

    inferencer = ScanInferencer(cfg, weights, show_progress=False)
    found = inferencer([tmp_path / 'new', torch.from_numpy(points)])['predictions']
    names = [f'scan.{suffix}' for suffix in ('bin', 'las', 'laz', 'npy', 'pcd', 'ply')]
    assert [entry['name'] for entry in found] == [*names, '00000000']
    for entry in found:
        assert np.array_equal(entry['labels'], np.array(meta['label_ids'])[numbers])
    assert labels_of(inferencer, np.full((1, 3), np.nan)).tolist() == [255]

    cfg.test_dataloader.dataset.label_map = str(tmp_path / 'data/target.yaml')
    with pytest.raises(InputError, match=r"classes\.yaml is missing.*the target's ids"):
        ScanInferencer(cfg, weights)


def test_a_damaged_file_loses_no_other_and_a_rerun_does_only_it(inferencer, points, tmp_path):
    for name in 'abc':
        put(tmp_path / f'in/{name}/0.bin', points)
    (tmp_path / 'in/a/0.bin').write_bytes(points.tobytes()[:-3])
    (tmp_path / 'in/b/1.ply').write_text('not a cloud')
    out = tmp_path / 'in/out'
    with pytest.raises(PartlyPredicted, match=r'(?s)2 of 4 inputs.*a/0\.bin.*b/1\.ply') as caught:
        inferencer(tmp_path / 'in', out_dir=out, colour=True)
    assert [*caught.value.failures] == ['a/0', 'b/1']
    assert [bool(entry) for entry in caught.value.results['predictions']] == [0, 1, 0, 1]

    put(tmp_path / 'in/a/0.bin', points)
    (tmp_path / 'in/b/1.ply').unlink()
    (out / 'labels/c/0.label').write_bytes(b'corrected')
    assert len(inferencer(tmp_path / 'in', out_dir=out, confidence=True)['predictions']) == 3
    assert (out / 'labels/a/0.label').read_bytes() == (out / 'labels/b/0.label').read_bytes()
    assert (out / 'labels/c/0.label').read_bytes() == b'corrected'
    assert (out / 'confidence/c/0.npy').is_file()


def test_nothing_is_overwritten_or_mixed(cfg, inferencer, simulated, points, tmp_path):
    root = shutil.copytree(simulated / 'semantickitti/sequences', tmp_path / 'data')
    inferencer(root / '08/velodyne', out_dir=(out := tmp_path / 'out'))
    other = ScanInferencer(cfg, save_model(cfg, tmp_path / 'other.pth', seed=1))
    put(root / '08/velodyne/000001.bin', points[:500])
    before = snapshot(tmp_path)
    for who, inputs, folder, message in [
        (inferencer, '08/velodyne', root / '08', 'already holds other files'),
        (inferencer, '08/velodyne', root / '08/labels', 'already holds other files'),
        (inferencer, '08/velodyne', root / '08/labels/000000.label', 'Cannot write into'),
        (inferencer, '00/velodyne', out, r'would replace .*000000\.label'),
        (inferencer, '08/velodyne', out, r'would replace .*000001\.label'),
        (other, '08', out, r'model\.pth, and this run differs in weights_sha256\.'),
    ]:
        with pytest.raises(InputError, match=message):
            who(root / inputs, out_dir=folder)
        assert snapshot(tmp_path) == before
    with FileLock(out / '.lock'), pytest.raises(InputError, match='another run is writing'):
        inferencer(root / '08', out_dir=out)
    record = json.loads((out / 'predictions.json').read_text())
    for text, message in (
        (json.dumps(record | dict(format_version=2)), 'format 2'),
        ('[', 'damaged'),
    ):
        (out / 'predictions.json').write_text(text)
        with pytest.raises(InputError, match=message):
            inferencer(root / '08', out_dir=out)


def test_bad_input_is_named(cfg, weights, inferencer, points, tmp_path):
    for inputs, options, message in [
        (tmp_path / 'absent', {}, 'no file or folder'),
        ('', {}, 'no file or folder'),
        (tmp_path, {}, 'has no scan'),
        (points.T, {}, 'of shape'),
        ([[1, 2, 3]], {}, 'type list'),
        (points, dict(submission='cityscapes', out_dir=tmp_path), "one of 'semantickitti'"),
        (points, dict(submission='semantickitti', out_dir=tmp_path), 'none of SemanticKITTI'),
    ]:
        with pytest.raises(InputError, match=message):
            inferencer(inputs, **options)
    with pytest.raises(InputError, match="device 'gpu'"):
        ScanInferencer(cfg, weights, 'gpu')
    saved = torch.load(weights)
    saved['meta']['dataset_meta']['classes'] = inferencer.classes.names[::-1]
    torch.save(saved, tmp_path / 'reordered.pth')
    with pytest.raises(InputError, match=r"reordered\.pth predicts \['traffic-sign'"):
        ScanInferencer(cfg, tmp_path / 'reordered.pth')


def test_a_semantickitti_submission(cfg, weights, inferencer, points, tmp_path, monkeypatch):
    root, out = tmp_path / 'dataset', tmp_path / 'out'
    for number in 8, *range(11, 22):
        put(root / f'sequences/{number:02d}/velodyne/000000.bin', points[:number])
        put(root / f'sequences/{number:02d}/voxels/000000.bin', points[0, :1])
    with pytest.raises(InputError, match='20,351 files, but sequence 11 has 1 of 921;'):
        inferencer(root, out_dir=out, submission='semantickitti')
    assert not out.exists()

    counts = dict.fromkeys(inferencer.benchmark.counts, 1)
    monkeypatch.setattr(ScanInferencer, 'benchmark', replace(inferencer.benchmark, counts=counts))
    path = inferencer(root, out_dir=out, submission='semantickitti')['submission']
    # What validate_submission.py asks for.
    sizes = {'sequences/': 0}
    for number in range(11, 22):
        sizes |= {f'sequences/{number}/': 0, f'sequences/{number}/predictions/': 0}
        sizes[f'sequences/{number}/predictions/000000.label'] = 4 * number
    with zipfile.ZipFile(path) as archive:
        assert {info.filename: info.file_size for info in archive.infolist()} == sizes
        last = np.frombuffer(archive.read('sequences/21/predictions/000000.label'), '<u4')
    assert np.array_equal(last, labels_of(inferencer, points[:21]))

    cfg.test_dataloader.dataset = dict(cfg.train_dataloader.dataset.source, pipeline=[])
    with pytest.raises(InputError, match='gives car the id 1, but SemanticKITTI takes 10'):
        ScanInferencer(cfg, weights)(root, out_dir=out, submission='semantickitti')


def test_stages_run_beside_their_consumer_and_only_a_little_ahead():
    taken, started = [], threading.Event()

    def work(number):
        if number == 2:
            started.set()
        return -number

    results = ahead(work, (taken.append(number) or number for number in range(100)))
    assert next(results) == 0 and started.wait(10) and len(taken) <= 5
    assert list(results) == [-number for number in range(1, 100)]


def test_the_inferencer_can_be_the_first_import():
    check = "import sys; assert 'mmuda_plugin.image' not in sys.modules"
    code = f'from mmuda_plugin.predict import ScanInferencer; {check}'
    subprocess.run([sys.executable, '-c', code], check=True)


@pytest.mark.cuda
def test_scans_go_to_the_gpu(trained, inferencer, points):
    assert next(inferencer.model.parameters()).is_cuda
    (ours,), (theirs,) = (
        one(points, confidence=True)['predictions']
        for one in (inferencer, ScanInferencer(*trained, 'cpu'))
    )
    assert np.mean(ours['labels'] == theirs['labels']) > 0.97
    assert np.abs(ours['confidence'] - theirs['confidence']).mean() < 0.01
