"""The sensor estimates, against the simulator's known sensors and KITTI's HDL-64E."""

import numpy as np
import pytest

from mmuda_plugin.lidar.sensor import measure_sensor
from mmuda_plugin.lidar.sensor_warnings import frame_fault, mounting_warnings
from mmuda_plugin.simulate import Lidar, write_scans

SENSORS = {
    'low16': Lidar.uniform(16, (-15, 10), columns=300, height=0.8),
    'high32': Lidar.uniform(32, (-30, 5), columns=200, height=2.4),
    'uneven': Lidar([-24, -19, -14, *np.arange(-10, 2, 0.4), 4], columns=200),
}


@pytest.fixture(scope='module')
def scans(tmp_path_factory):
    found = {}
    for name, lidar in SENSORS.items():
        root = tmp_path_factory.mktemp(name)
        write_scans(root, lidar, layout='synlidar', sequences=['00'], frames=3, seed=1)
        found[name] = [np.fromfile(path, '<f4').reshape(-1, 4) for path in root.rglob('*.bin')]
    return found


@pytest.mark.parametrize('name', SENSORS)
@pytest.mark.parametrize('order', ['stored', 'shuffled', 'reversed'])
def test_a_simulated_sensor_is_recovered(scans, name, order):
    reorder = dict(
        stored=np.copy, shuffled=np.random.default_rng(0).permutation, reversed=np.flipud
    )
    sensor, lidar = measure_sensor(map(reorder[order], scans[name])), SENSORS[name]
    assert sensor.beams == len(lidar.elevations)
    assert sensor.inclination == pytest.approx((lidar.elevations[-1], lidar.elevations[0]), abs=0.1)
    assert sensor.height == pytest.approx(lidar.height, abs=0.1)
    assert frame_fault('source', sensor) is None
    assert not list(mounting_warnings('source', sensor))


def test_the_real_hdl64_is_recovered(kitti):
    paths = sorted(kitti.rglob('*.bin'))[::6]
    sensor = measure_sensor(np.fromfile(path, '<f4').reshape(-1, 4) for path in paths)
    assert (sensor.beams, sensor.height) == (64, pytest.approx(1.73, abs=0.1))


def test_nothing_is_made_up():
    cloud = np.random.default_rng(0).normal(size=(20_000, 3)) * (10, 10, 3)
    sensor = measure_sensor([cloud])
    assert sensor.beams is sensor.height is None
    assert measure_sensor([np.zeros((500, 4)), np.full((500, 4), np.nan), cloud[:0]]) is None


@pytest.mark.parametrize(
    ('change', 'words'),
    [
        (lambda points: points * 100, 'must be in metres'),
        (lambda points: points + (5e5, 4e6, 0, 0), "a map's coordinates"),
        (lambda points: points * 3.28, 'not in metres'),
        (lambda points: points[:, [0, 2, 1]], 'thinnest along y'),
        (lambda points: points * (1, -1, -1, 1), 'seems to point down'),
        (lambda points: points + (0, 0, 2.4, 0), 'origin is on the ground'),
        (lambda points: points + points[:, 1:2] * (0, 0, 0.18, 0), 'leans by'),
    ],
)
def test_a_wrong_frame_is_named(scans, change, words):
    sensor = measure_sensor(map(change, scans['high32']))
    assert words in (frame_fault('target', sensor) or ' '.join(mounting_warnings('target', sensor)))
