"""Written scans, read back the way that the data sets' own readers do."""

import re

import numpy as np
import pytest

from mmuda_plugin.simulate import Lidar, write_scans

LIDAR = Lidar.uniform(16, columns=300)
FOLDERS = {'synlidar': '00', 'semantickitti': 'sequences/00', 'semanticposs': 'sequences/00'}


def write(root, **options):
    defaults = {'layout': 'semantickitti', 'sequences': ['00'], 'frames': 3, 'seed': 0}
    write_scans(root, LIDAR, **{**defaults, **options})


def read(folder):
    points = [np.fromfile(path, '<f4') for path in sorted(folder.glob('velodyne/*.bin'))]
    labels = [np.fromfile(path, '<u4') for path in sorted(folder.glob('labels/*.label'))]
    assert [len(scan) for scan in points] == [4 * len(scan) for scan in labels]
    return np.concatenate(points).reshape(-1, 4), np.concatenate(labels)


def files(root):
    return {path.relative_to(root).as_posix() for path in root.rglob('*') if path.is_file()}


@pytest.fixture(scope='module')
def written(tmp_path_factory):
    root = tmp_path_factory.mktemp('scans')
    for layout in FOLDERS:
        write(root / layout, layout=layout)
    return root


@pytest.mark.parametrize('layout', FOLDERS)
def test_file_names(written, layout):
    names = ['velodyne/{}.bin', 'labels/{}.label'] + ['tag/{}.tag'] * (layout == 'semanticposs')
    stems = ('000000', '000001', '000002')
    expected = {f'{FOLDERS[layout]}/{name.format(stem)}' for name in names for stem in stems}
    assert files(written / layout) == expected


def test_layouts_hold_the_same_scans_in_their_own_terms(written):
    (syn_points, syn), (kitti_points, kitti), (poss_points, poss) = (
        read(written / layout / folder) for layout, folder in FOLDERS.items()
    )
    np.testing.assert_array_equal(syn_points, kitti_points)
    np.testing.assert_allclose(poss_points, kitti_points * (1, 1, 1, 255), rtol=1e-6)

    road, car, vegetation = (8, 40, 22), (1, 10, 7), (20, 70, 9)
    others = {(10, 44, 22), (9, 48, 22), (22, 72, 9), (18, 50, 15), (26, 51, 17), (21, 71, 8)}
    others |= {(24, 80, 13), (23, 81, 10), (13, 30, 4)}
    # SynLiDAR's values are used unmasked.
    found = set(zip(syn, kitti & 0xFFFF, poss & 0xFFFF, strict=True))
    assert {road, car, vegetation} <= found <= {road, car, vegetation} | others
    assert np.median(kitti_points[kitti == 40, 2]) == pytest.approx(-LIDAR.height, abs=0.15)

    np.testing.assert_array_equal(kitti >> 16 > 0, np.isin(kitti & 0xFFFF, (10, 30)))
    np.testing.assert_array_equal(kitti >> 16, poss >> 16)


def test_tags_place_points_in_the_range_image(written):
    folder = written / 'semanticposs/sequences/00'
    beam, _ = np.nonzero(np.fromfile(folder / 'tag/000000.tag', bool).reshape(16, 300))
    x, y, z, _ = np.fromfile(folder / 'velodyne/000000.bin', '<f4').reshape(-1, 4).T
    elevation = np.degrees(np.arctan2(z, np.hypot(x, y)))
    np.testing.assert_allclose(elevation, np.linspace(3, -25, 16)[beam], atol=1e-3)


def test_sequence_depends_on_its_name_and_the_seed_alone(written, tmp_path):
    calls = []
    write(tmp_path / 'a', sequences=['01', '00'], progress=lambda: calls.append(None))
    write(tmp_path / 'b', seed=1)
    assert len(calls) == 6
    points, labels = read(written / 'semantickitti/sequences/00')
    same_points, same_labels = read(tmp_path / 'a/sequences/00')
    np.testing.assert_array_equal(points, same_points)
    np.testing.assert_array_equal(labels, same_labels)
    for other in ('a/sequences/01', 'b/sequences/00'):
        assert not np.array_equal(points, read(tmp_path / other)[0])


@pytest.mark.parametrize('name', ['velodyne/004000.bin', 'labels/000000.label', 'poses.txt'])
def test_existing_data_stops_all_writing(tmp_path, name):
    folder = tmp_path / 'sequences/01'
    (folder / name).parent.mkdir(parents=True)
    (folder / name).write_bytes(b'real')
    with pytest.raises(FileExistsError, match=re.escape(str(folder)) + '.*another root'):
        write(tmp_path, sequences=['00', '01'])
    assert files(tmp_path) == {f'sequences/01/{name}'}
    assert (folder / name).read_bytes() == b'real'


def test_linked_data_is_protected(tmp_path):
    (tmp_path / 'download').mkdir()
    (tmp_path / 'sequences/00').mkdir(parents=True)
    (tmp_path / 'sequences/00/velodyne').symlink_to(tmp_path / 'download')
    with pytest.raises(FileExistsError):
        write(tmp_path)


def test_empty_folders_are_used(tmp_path):
    (tmp_path / 'sequences/00/velodyne').mkdir(parents=True)
    write(tmp_path, frames=1)
    assert len(files(tmp_path)) == 2


@pytest.mark.parametrize(
    'options',
    [
        {'layout': 'nuscenes'},
        {'frames': 0},
        {'seed': -1},
        {'sequences': '01'},
        {'sequences': []},
        {'sequences': [0]},
        {'sequences': ['00', '00']},
        {'sequences': ['a/00']},
    ],
    ids=str,
)
def test_bad_argument_is_named(tmp_path, options):
    with pytest.raises(ValueError, match=f'^{next(iter(options))} must'):
        write(tmp_path, **options)
    assert not list(tmp_path.iterdir())
