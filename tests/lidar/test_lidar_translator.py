import shutil

import numpy as np
import pytest

from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import DensityTranslator, SemanticKITTI, SemanticPOSS, SynLiDAR
from mmuda_plugin.lidar.beams import kept_beams
from mmuda_plugin.lidar.densities import measured_density
from mmuda_plugin.lidar.filling import fill_beams
from mmuda_plugin.lidar.scans import points_of, with_points
from mmuda_plugin.lidar.translator import thin_rings


def fitted(data, target, classes, voxel_size=0.05, **options):
    translator = DensityTranslator(**options)
    pair = (kind(data_root=data / kind.name, classes=classes) for kind in (SynLiDAR, target))
    translator.fit(*pair, voxel_size)
    return translator


@pytest.mark.parametrize(
    'target, fractions, beams',
    [
        (SemanticKITTI, [0, 0, 0, 0.072, 0.131, 0.238, 0.294, 0.370, 0.991, 1], 64),
        (SemanticPOSS, [0.489] + [0] * 9, 40),
    ],
)
def test_published_tables(simulated, target, fractions, beams):
    tables = dict(source_table='synlidar', target_table=target.name)
    translator = fitted(simulated, target, target.name, **tables)
    assert translator.fractions == pytest.approx(fractions, abs=6e-4)
    points = points_of(translator.load(0))
    slopes = points[:, 2] / np.hypot(points[:, 0], points[:, 1])
    assert (np.diff(np.sort(slopes)) > 1e-3).sum() + 1 == beams


def test_published_tables_hold_only_at_their_voxel_size(simulated):
    with pytest.raises(InputError, match='it will measure them'):
        fitted(simulated, SemanticKITTI, 'common6', 0.1, source_table='synlidar')


@pytest.mark.parametrize(
    'wanted, expected',
    [
        (64, range(64)),
        (40, [*range(16), *range(16, 64, 2)]),
        (32, range(0, 64, 2)),
        (16, range(0, 64, 4)),
    ],
)
def test_kept_beams(wanted, expected):
    assert np.flatnonzero(kept_beams(64, wanted)).tolist() == list(expected)


def test_each_ring_loses_its_exact_share():
    x = np.repeat([5.0, -15, 95, 120], [10, 7, 4, 3])
    kept = thin_rings(np.stack([x, 0 * x], axis=1), np.array([0.25, 0.5, *[0] * 7, 1]))
    assert x[kept].tolist() == [5] * 8 + [-15] * 4 + [120] * 3


def test_a_tenth_is_jittered_in_x_and_y(simulated):
    translator = fitted(simulated, SemanticKITTI, 'common6')
    translator.fractions[:] = 0
    points = np.arange(1, 401, dtype=np.float32).reshape(100, 4)
    out = translator(with_points({'pts_semantic_mask': np.arange(100)}, points))
    shift = np.abs(points_of(out) - points[out['pts_semantic_mask']])
    assert shift.any(axis=1).sum() == 10 and shift.max() <= 0.1001 and not shift[:, 2:].any()


def test_density_is_measured_once_per_state_of_the_files(simulated, tmp_path):
    root = shutil.copytree(simulated / 'synlidar', tmp_path / 'data')
    dataset = SynLiDAR(data_root=root, classes='common6', labelled=False)
    for path in root.glob('*/velodyne/*'):
        np.array([[1, 1, 1, 0], [1.01, 1, 1, 0], [0, 25, 1, 0]], '<f4').tofile(path)
    expected = [1, 0, 1] + [0] * 7
    assert measured_density(dataset, dataset.load, 64, 0.05).tolist() == expected
    assert measured_density(dataset, pytest.fail, 64, 0.05).tolist() == expected
    np.array([[150, 1, 1, 0]], '<f4').tofile(path)
    assert measured_density(dataset, dataset.load, 64, 0.05)[0] == 0.75


def rays(pitches):
    """Unit vectors of beams at ``pitches`` degrees, with 40 columns each, and their beams."""
    pitch, yaw = np.meshgrid(np.radians(pitches), np.linspace(-0.3, 0.3, 40), indexing='ij')
    unit = np.stack([np.cos(pitch) * np.cos(yaw), np.cos(pitch) * np.sin(yaw), np.sin(pitch)], -1)
    return unit.reshape(-1, 3), np.arange(len(pitches)).repeat(40)


@pytest.mark.parametrize('axis, at', [(2, -1.7), (0, 8.0)], ids=['floor', 'wall'])
def test_filled_beams_are_those_of_a_denser_sensor_on_a_plane(axis, at):
    def returns(pitches):
        unit, beams = rays(pitches)
        return np.c_[unit * (at / unit[:, [axis]]), beams].astype(np.float32), beams

    points, beams = returns([-12, -10, -8])
    order = np.random.default_rng(0).permutation(len(points))
    new, rows = fill_beams(points[order], beams[order], 3)
    expected, _ = returns([-11.5, -11, -10.5, -9.5, -9, -8.5])
    distances = np.linalg.norm(new[:, None, :3] - expected[:, :3], axis=2)
    assert len(new) == len(expected) and distances.min(0).max() < 1e-3
    assert np.array_equal(new[:, 3], points[order][rows, 3])


def test_no_filled_point_floats_between_an_object_and_its_background():
    unit, beams = rays([-1, 1])
    points = np.c_[unit * np.where(beams, 30, 5)[:, None], beams].astype(np.float32)
    new, rows = fill_beams(points, beams, 3)
    assert np.linalg.norm(new[:, :3], axis=1) == pytest.approx(np.where(beams[rows], 30, 5), 1e-3)
    assert 0.3 < beams[rows].mean() < 0.7
    assert [len(fill_beams(points[:count], beams[:count], 3)[0]) for count in (0, 1, 40)] == [0] * 3


@pytest.mark.parametrize('step, fill, added', [(4, True, 3), (4, False, 0), (1, True, 0)])
def test_beams_are_filled_only_for_a_denser_target(simulated, step, fill, added):
    source = SynLiDAR(data_root=simulated / 'synlidar', classes='common6', beam_step=step)
    translator = DensityTranslator(fill=fill)
    translator.fit(source, SynLiDAR(data_root=simulated / 'synlidar', classes='common6'), 0.05)
    plain, filled = source.load(0), translator.load(0)
    assert len(points_of(filled)) == len(filled['pts_semantic_mask'])
    assert len(points_of(filled)) / len(points_of(plain)) == pytest.approx(1 + added, rel=0.15)
