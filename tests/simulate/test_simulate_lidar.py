"""The LiDAR over a level floor, where every range is height / sin(depression)."""

import numpy as np
import pytest

from mmuda_plugin.simulate import Label, Lidar, SceneBuilder, Shape, scan
from mmuda_plugin.simulate.lidar import GLASS_RETURN_RATE

IDEAL = {'noise': 0.0, 'dropout': 0.0}


def scan_floor(lidar, pose=(0, 0, 0), glass=False):
    builder = SceneBuilder()
    builder.add(Shape.BOX, Label.ROAD, (0, 0, -1), (500, 500, 2), glass=glass)
    return scan(builder.build(), lidar, pose, np.random.default_rng(0))


def ranges(turn):
    return np.linalg.norm(turn.points[:, :3], axis=1)


def test_points_lie_on_the_floor_in_kitti_order():
    turn = scan_floor(Lidar([-30, 5, -10, -20], columns=90, height=2.0, **IDEAL), (3, 4, 0))
    assert (turn.points.dtype, turn.points.shape) == (np.float32, (270, 4))
    np.testing.assert_allclose(turn.points[:, 2], -2, atol=1e-5)
    np.testing.assert_allclose(ranges(turn), np.repeat([11.5175, 5.8476, 4], 90), atol=1e-3)
    azimuth = np.degrees(np.arctan2(turn.points[:, 1], turn.points[:, 0])) % 360
    np.testing.assert_allclose(azimuth, np.tile(np.arange(2, 360, 4), 3), atol=1e-3)
    np.testing.assert_array_equal(turn.rays, np.arange(90, 360))
    assert (turn.labels == Label.ROAD).all()
    assert 0 <= turn.points[:, 3].min() < turn.points[:, 3].max() <= 1


def test_points_are_in_the_sensor_frame():
    builder = SceneBuilder()
    builder.add(Shape.BOX, Label.BUILDING, (11, 0, 0), (2, 20, 20))
    facing_y = [[0, -1, 0, 4], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    turn = scan(builder.build(), Lidar([0], **IDEAL), facing_y, np.random.default_rng(0))
    assert len(turn.points)
    np.testing.assert_allclose(turn.points[:, 1], -6, atol=1e-5)


def test_range_limits_hold_after_noise():
    lidar = Lidar.uniform(64, columns=200, min_range=6, max_range=20, noise=0.5)
    measured = ranges(scan_floor(lidar))
    assert 6 - 1e-4 < measured.min() < 6.1
    assert 19 < measured.max() < 20 + 1e-4


def test_noise_is_along_the_ray():
    turn = scan_floor(Lidar([-30], columns=20000, height=2.0, noise=0.05))
    assert ranges(turn).mean() == pytest.approx(4, abs=0.002)
    assert ranges(turn).std() == pytest.approx(0.05, rel=0.03)
    np.testing.assert_allclose(turn.points[:, 2] / ranges(turn), -0.5, atol=1e-6)


@pytest.mark.parametrize(('glass', 'kept'), [(False, 0.7), (True, 0.7 * GLASS_RETURN_RATE)])
def test_dropout_rate(glass, kept):
    turn = scan_floor(Lidar([-30], columns=20000, dropout=0.3), glass=glass)
    assert len(turn.points) / 20000 == pytest.approx(kept, abs=0.01)


def test_scan_of_the_sky_is_empty():
    assert scan_floor(Lidar([10])).points.shape == (0, 4)


def test_uniform_spans_the_field_of_view():
    assert Lidar.uniform(3, (-10, 2), columns=5) == Lidar(np.array([2, -4, -10]), columns=5)


@pytest.mark.parametrize(
    'fields',
    [
        {'elevations': []},
        {'elevations': [90]},
        {'elevations': 64},
        {'columns': 0},
        {'columns': 10.5},
        {'height': 0},
        {'min_range': -1},
        {'max_range': 0.5},
        {'noise': np.nan},
        {'dropout': 1},
    ],
    ids=str,
)
def test_bad_field_is_named(fields):
    with pytest.raises(ValueError, match=f'^{next(iter(fields))} must'):
        Lidar(**{'elevations': [0], **fields})


def test_bad_uniform_arguments():
    with pytest.raises(ValueError, match='beams'):
        Lidar.uniform(0)
    with pytest.raises(ValueError, match='fov'):
        Lidar.uniform(64, (3, -25))


@pytest.mark.parametrize('pose', [(0, 0), 2 * np.eye(4), np.diag([1, -1, 1, 1])])
def test_bad_pose(pose):
    with pytest.raises(ValueError, match='pose'):
        scan_floor(Lidar([-10]), pose)
