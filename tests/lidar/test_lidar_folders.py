"""Scans in any format and layout, nuScenes, and the config that ``mmuda init lidar`` writes."""

import json

import numpy as np
import pytest
from helpers import CONFIGS, NARROW, QUICK
from mmengine.runner import Runner
from scan_folders import FORMATS, write_scan

from mmuda_plugin.cli import main
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import NuScenesLidarseg, ScanFolder
from mmuda_plugin.lidar.scan_files import read_points
from mmuda_plugin.lidar.scan_format import ScanFormat
from mmuda_plugin.lidar.scans import points_of
from mmuda_plugin.lidar.survey import survey

UTM = np.array([500_000, 5_400_000, 300, 0])


def sweep(beams=16, low=-20, high=-2, seed=0):
    """Rings on a floor 1.75 m down, inside a wall. The 1/1024 m grid is exact in every format."""
    rng = np.random.default_rng(seed)
    pitch = np.radians(np.linspace(low, high, beams)).repeat(50)
    yaw = rng.uniform(-np.pi, np.pi, len(pitch))
    reach = np.minimum(1.75 / np.tan(-pitch), 30)
    xyz = reach[:, None] * np.c_[np.cos(yaw), np.sin(yaw), np.tan(pitch)]
    points = np.c_[np.round(xyz * 1024) / 1024, rng.integers(256, size=len(yaw)) / 255]
    order = rng.permutation(len(yaw))
    return points[order].astype(np.float32), np.where(reach < 10, 3, 7)[order]


POINTS, IDS = sweep()
CLASSES = np.where(IDS == 3, 0, 1)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / 'classes.yaml').write_text('near: 3\nfar: 7')

    def build(**options):
        classes = str(tmp_path / 'classes.yaml')
        return ScanFolder(**dict(data_root=str(tmp_path), classes=classes) | options)

    return build


@pytest.mark.parametrize('kind', FORMATS)
def test_every_format_gives_the_same_scan(tmp_path, folder, kind):
    write_scan(tmp_path / 'deep' / 'er' / f'scan.{kind.upper()}', POINTS, IDS, kind)
    scan = folder(columns=['x', 'y', 'z', 'intensity', 'label']).load(0)
    assert np.array_equal(points_of(scan), POINTS)
    assert np.array_equal(scan['pts_semantic_mask'], CLASSES)


@pytest.mark.parametrize('kind', FORMATS)
def test_a_cut_file_is_refused(tmp_path, kind):
    write_scan(path := tmp_path / f'scan.{kind}', POINTS, kind=kind)
    path.write_bytes(path.read_bytes()[:-1203])
    with pytest.raises(InputError, match=rf'scan\.{kind}.*again'):
        read_points(path)


def test_a_count_past_the_limit_is_refused_from_the_header(tmp_path):
    (path := tmp_path / 'a.ply').write_text('ply\nformat ascii 1.0\nelement vertex 9000000000\n')
    with pytest.raises(InputError, match='limit'):
        read_points(path)


def test_organised_cloud_keeps_its_holes(tmp_path, folder):
    table = np.c_[POINTS[:, :3], IDS].astype(float)
    table[::5] = np.nan
    np.save(tmp_path / 'a.npy', table.reshape(16, 50, 4))
    scan = folder(columns=['x', 'y', 'z', 'class']).load(0)
    assert np.array_equal(points_of(scan)[:, :3], table[:, :3], equal_nan=True)
    assert not points_of(scan)[:, 3].any()
    assert np.array_equal(scan['pts_semantic_mask'], np.where(np.isnan(table[:, 0]), 255, CLASSES))


def test_map_coordinates_keep_their_millimetres(tmp_path):
    write_scan(path := tmp_path / 'a.laz', POINTS + UTM)
    with pytest.raises(InputError, match='origin'):
        read_points(path)
    assert np.array_equal(read_points(path, ScanFormat(origin=UTM[:3].tolist())), POINTS)
    error = np.abs(read_points(path, ScanFormat(origin='estimate')) - POINTS).max(0)
    assert (error < [1, 1, 0.01, 1e-6]).all()
    write_scan(path := tmp_path / 'a.pcd', POINTS + UTM)
    with pytest.raises(InputError, match='float32'):
        read_points(path, ScanFormat(origin='estimate'))


def test_unit_intensity_and_columns(tmp_path):
    write_scan(path := tmp_path / 'a.bin', POINTS * [1000, 1000, 1000, 255], IDS)
    with pytest.raises(InputError, match=r'5 values per point, not 4.*columns'):
        read_points(path)
    form = ScanFormat(columns=5, unit=0.001, intensity_max=dict(bin=255))
    assert np.allclose(read_points(path, form), POINTS, atol=1e-5)


def rings(pitches, interleaved):
    """A spinning sensor over a floor, inside a wall: beam after beam, or in firing order."""
    yaw, pitch = np.meshgrid(np.linspace(0.01, 6.27, 300), np.radians(pitches))
    yaw, pitch = (grid.ravel('F' if interleaved else 'C') for grid in (yaw, pitch))
    reach = np.minimum(1.75 / np.tan(-pitch).clip(1e-3), np.where(pitch < 0, 30, 80))
    xyz = reach[:, None] * np.c_[np.cos(yaw), np.sin(yaw), np.tan(pitch)]
    return np.c_[xyz, np.where(pitch < 0, 0.05, 0.9)].astype(np.float32)


@pytest.mark.parametrize('columns', [3, 4, 8])
def test_lasers_that_fire_in_turn_are_not_taken_for_more_columns(tmp_path, columns):
    points = rings(np.c_[-15:0:2, 1:16:2].ravel(), interleaved=True)
    # Eight columns are PCL's padded point: x, y, z, 1, intensity, 0, 0, 0.
    padded = np.pad(np.insert(points, 3, 1, axis=1), [(0, 0), (0, 3)])
    (padded if columns == 8 else points[:, :columns]).tofile(path := tmp_path / 'a.bin')
    found = survey(tmp_path, {}, [])
    assert (found.options.get('columns', 4), found.sensor.beams) == (columns, 16)
    assert np.array_equal(read_points(path, found.files.form)[:, :3], points[:, :3])


def test_dropped_frames_do_not_hide_the_order_of_the_others(tmp_path):
    points = rings(range(-2, -18, -1), interleaved=False)
    for count in 0, 5, len(points):
        write_scan(tmp_path / f'{count}.npy', points[:count])
    found = survey(tmp_path, {}, [])
    assert (found.in_order, found.points, found.view) == (True, len(points), 1)


def test_a_ring_field_counts_beams_that_the_angles_do_not_show(tmp_path):
    blurred = POINTS + np.random.default_rng(0).normal(0, 0.2, POINTS.shape)
    write_scan(tmp_path / 'a.pcd', blurred, np.arange(len(IDS)) % 16, field='ring')
    assert survey(tmp_path, {}, []).sensor.beams == 16


@pytest.mark.parametrize('name', ['a.label', 'labels/a.bin'])
def test_float32_label_files_are_not_read_as_zeros(tmp_path, folder, name):
    write_scan(tmp_path / 'a.pcd', POINTS)
    (tmp_path / 'labels').mkdir()
    IDS.astype('<f4').tofile(tmp_path / name)
    assert np.array_equal(folder().load(0)['pts_semantic_mask'], CLASSES)


def test_instance_bits_are_named_unless_the_map_lists_them(tmp_path, folder):
    write_scan(tmp_path / 'a.pcd', POINTS)
    np.save(tmp_path / 'a_labels.npy', np.where(IDS == 3, 3, 65_543))
    with pytest.raises(InputError, match=r'a_labels\.npy .* 65543.* instance'):
        folder()
    (tmp_path / 'classes.yaml').write_text('near: 3\nfar: 65543')
    assert np.array_equal(folder().load(0)['pts_semantic_mask'], CLASSES)


def test_predictions_inside_the_folder_are_neither_scans_nor_labels(tmp_path, folder):
    write_scan(tmp_path / 'a.pcd', POINTS)
    write_scan(tmp_path / 'out' / 'colour' / 'a.ply', POINTS, IDS)
    write_labels(tmp_path / 'out' / 'labels' / 'a.label')
    (tmp_path / 'out' / 'predictions.json').write_text('{}')
    dataset = folder()
    assert (len(dataset), dataset.labelled) == (1, False)


def write_labels(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == '.npy':
        np.save(path, IDS[:, None].astype(float))
    elif path.suffix in ('.txt', '.labels'):
        path.write_bytes(('\ufeff' + '\r\n'.join(map(str, IDS))).encode())
    else:
        (IDS.astype('u1') if path.suffix == '.bin' else (IDS + (9 << 16)).astype('<u4')).tofile(
            path
        )


@pytest.mark.parametrize(
    ('scan', 'labels', 'options'),
    [
        ('a.1.pcd', 'a.1.label', {}),
        ('a.npy', 'a_labels.npy', {}),
        ('a.ply', 'a.labels', {}),
        ('00/velodyne/a.bin', '00/labels/a.label', {}),
        ('points/day/a.bin', 'Labels/day/a.bin', {}),
        ('a.las', 'labels/a.txt', {}),
        ('x/a.npy', 'truth/a.npy', dict(label_dir='truth')),
        ('a.bin', 'a.npy', dict(pattern='*.bin', label_dir='.')),
    ],
)
def test_label_files_are_found(tmp_path, folder, scan, labels, options):
    write_scan(tmp_path / scan, POINTS)
    write_labels(tmp_path / labels)
    (tmp_path / '._a.bin').write_text('macOS')
    (tmp_path / 'loop').symlink_to(tmp_path)
    dataset = folder(**options)
    assert len(dataset) == 1
    assert np.array_equal(dataset.load(0)['pts_semantic_mask'], CLASSES)


@pytest.mark.parametrize(
    ('scans', 'labels', 'message'),
    [
        (['a.pcd', 'a.ply'], [], 'one name'),
        (['x/a.pcd', 'y/a.pcd'], ['labels/a.label'], 'could be the labels of .* or of'),
        (['a.pcd'], ['a.label', 'labels/a.npy'], 'Both'),
        (['a.pcd', 'b.pcd'], ['a.label'], r'b\.pcd has no label file'),
        (['a.pcd'], [], 'has no labels'),
        ([], [], 'has no scan'),
    ],
)
def test_layouts_in_doubt_are_refused(tmp_path, folder, scans, labels, message):
    for name in scans:
        write_scan(tmp_path / name, POINTS)
    for name in labels:
        write_labels(tmp_path / name)
    with pytest.raises(InputError, match=message):
        folder(labelled=True)


def test_an_id_that_the_map_lacks_is_an_error(tmp_path, folder):
    write_scan(tmp_path / 'a.ply', POINTS, IDS + 4)
    with pytest.raises(InputError, match=r'a\.ply has the label ids \[11\]'):
        folder()
    assert not folder(labelled=False).labelled


def test_only_scans_with_labels_are_scored(tmp_path, folder):
    for number in range(7):
        # LAS always has a classification, which is 0 until someone fills it in.
        write_scan(tmp_path / f'{number}.las', POINTS, IDS if number in (1, 2) else None)
    (tmp_path / 'list.txt').write_text('0\n3\n4\n5\n6')

    def stems(dataset):
        return ''.join(dataset.get_data_info(n)['lidar_path'][-5] for n in range(len(dataset)))

    assert stems(folder()) == '12'
    blank = folder(split='list.txt', max_scans=3)
    assert (stems(blank), blank.labelled) == ('046', False)


@pytest.fixture
def nuscenes(tmp_path):
    """Two scenes of the mini split, each with a key frame, a sweep and a camera's picture."""
    root, tables = tmp_path / 'nuscenes', dict(scene=[], sample=[], sample_data=[], lidarseg=[])
    for name in 'scene-0916', 'scene-0103':
        tables['scene'].append(dict(token=f's{name}', name=name))
        tables['sample'].append(dict(token=f'm{name}', scene_token=f's{name}'))
        for place in 'sweeps/LIDAR_TOP', 'samples/CAM_FRONT', 'samples/LIDAR_TOP':
            token, file = f'{len(tables["sample_data"])}', f'{place}/{name}__LIDAR_TOP__1.pcd.bin'
            row = dict(token=token, sample_token=f'm{name}', timestamp=1, filename=file)
            tables['sample_data'].append(row)
        write_scan(root / file, POINTS * [1, 1, 1, 255], IDS)
        labels = f'lidarseg/v1.0-mini/{token}_lidarseg.bin'
        tables['lidarseg'].append(dict(token=token, sample_data_token=token, filename=labels))
        (root / labels).parent.mkdir(parents=True, exist_ok=True)
        (np.arange(len(IDS)) % 32).astype('u1').tofile(root / labels)
    (root / 'v1.0-mini').mkdir()
    for name, rows in tables.items():
        (root / 'v1.0-mini' / f'{name}.json').write_text(json.dumps(rows, indent=0))
    return dict(data_root=str(root), version='v1.0-mini', split='val')


@pytest.mark.parametrize(
    ('classes', 'published'),
    [
        # The class of each raw id, counting from 1 in base 17, with 0 for none.
        ('nuscenes', '00777070010080233450069abcdef0g0'),
        ('nuscenes-kitti10', '006666600000002551555354708900a0'),
        ('common7', '00222222200000000100100030456070'),
        ('nuscenes-poss6', '00111010060060233330023344446050'),
    ],
)
def test_nuscenes(nuscenes, classes, published):
    dataset = NuScenesLidarseg(classes=classes, **nuscenes)
    scan = dataset.load(0)
    assert len(dataset) == 2
    assert 'scene-0103' in scan['lidar_path']
    assert np.allclose(points_of(scan), POINTS)
    labels = scan['pts_semantic_mask']
    assert ((labels[:32] + 1) % 256).tolist() == [int(digit, 17) for digit in published]
    assert labels[dataset.metainfo['label_ids']].tolist() == list(range(max(labels % 255) + 1))


def one_step(path, tmp_path, options=()):
    cfg = load_config(path, QUICK | NARROW | {'work_dir': str(tmp_path / 'run')} | dict(options))
    for objective in cfg.model.objectives.values():
        objective.pop('during', None)
    runner = Runner.from_cfg(cfg)
    data = next(iter(runner.train_dataloader))
    assert runner.model.train_step(data, runner.build_optim_wrapper(cfg.optim_wrapper))['loss'] > 0
    return runner


def test_nuscenes_config_trains(nuscenes, simulated, tmp_path):
    options = {f'train_dataloader.dataset.target.{key}': value for key, value in nuscenes.items()}
    options['train_dataloader.dataset.source.data_root'] = str(simulated / 'semantickitti')
    path = CONFIGS / 'recommended' / 'recommended_minkunet34_semantickitti2nuscenes.py'
    assert (
        one_step(path, tmp_path, options).train_dataloader.dataset.translator.kept_beams.sum() == 32
    )


@pytest.fixture
def init(tmp_path):
    source, target = tmp_path / "the {{ fileDirname }}'s", tmp_path / 'target'
    for seed in range(2):
        write_scan(source / f'{seed}.ply', *sweep(32, seed=seed))
        points, ids = sweep(16, -15.5, -1.5, seed)
        write_scan(target / f'{seed}.bin', points * [1, 1, 1, 255], ids)

    def run(*more):
        folders = ['--source', str(source), '--target', str(target)]
        main(['init', 'lidar', *folders, '--out', str(tmp_path / 'my.py'), *more])
        return tmp_path / 'my.py'

    return run


@pytest.mark.parametrize('size', ['--small', '--full'])
def test_init_writes_a_config_that_trains(init, tmp_path, size):
    path = init(size)
    assert len(path.read_text().splitlines()) < 30
    runner = one_step(path, tmp_path)
    source, target = runner.train_dataloader.dataset.domains.values()
    assert (source.beams, target.beams) == (32, 16)
    assert source.metainfo['label_ids'] == [3, 7]
    assert np.allclose(points_of(target.load(0)), sweep(16, -15.5, -1.5)[0])
    assert runner.cfg.model.objectives.self_training.mixer.inclination == (-20, -1)
    validated = runner.val_dataloader.dataset
    assert (len(validated), validated.labelled, validated.pipeline.transforms) == (2, False, [])


def test_init_scores_a_target_through_its_own_map(init, tmp_path):
    (tmp_path / 'given.yaml').write_text('near: 3\nfar: 7')
    (tmp_path / 'target' / 'Classes.yml').write_text('near: 7\nfar: 3')
    options = ['--target-options', 'columns=x,y,z,intensity,label']
    cfg = load_config(init('--classes', str(tmp_path / 'given.yaml'), *options))
    del cfg.val_dataloader.dataset['type']
    labels = ScanFolder(**cfg.val_dataloader.dataset).load(0)['pts_semantic_mask']
    assert np.array_equal(labels, sweep(16, -15.5, -1.5)[1] == 3)
    assert not (tmp_path / 'my_classes.yaml').exists()


def test_init_notes_an_origin_on_the_ground(init, capsys):
    init('--target-options', 'origin=0,0,-1.75')
    assert "The target's origin is on the ground" in capsys.readouterr().out


@pytest.mark.parametrize('name', ['my.py', 'my_classes.yaml'])
def test_init_never_overwrites(init, tmp_path, name):
    (tmp_path / name).write_text('mine')
    with pytest.raises(SystemExit, match='there already'):
        init()
    assert [path.read_text() for path in tmp_path.glob('my*')] == ['mine']
