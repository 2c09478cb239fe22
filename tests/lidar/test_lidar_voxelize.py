import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import DualVoxelize
from mmuda_plugin.lidar.voxelize import voxelize


def test_by_hand():
    x = [0.26, -0.01, 0.21, 0.05, 0.31]
    points = np.array([[value, 0.01, 0.01, 0] for value in x], np.float32)
    voxels = voxelize(points, np.array([5, 6, 7, 8, 9]), 0.1, 3)
    assert voxels.standard.cells[:, 0].tolist() == [-1, 0, 2, 3]
    assert voxels.standard.of_point.tolist() == [2, 0, 2, 1, 3]
    assert voxels.labels.tolist() == [6, 8, 5, 9]
    assert voxels.compressed.cells[:, 0].tolist() == [-1, 0, 1]
    assert voxels.compressed.points[:, 0] == pytest.approx([-0.01, 0.26, 0.31])
    assert voxels.parents.tolist() == [0, 1, 1, 2]


@given(seed=st.integers(0, 999), count=st.integers(1, 500), ratio=st.integers(2, 5))
def test_maps_between_points_and_views(seed, count, ratio):
    points = np.random.default_rng(seed).normal(0, 0.3, (count, 4)).astype(np.float32)
    voxels = voxelize(points, None, 0.05, ratio)
    for view, size in (voxels.standard, 0.05), (voxels.compressed, 0.05 * ratio):
        cells = np.floor(points[:, :3].astype(float) / size)
        assert (view.cells[view.of_point] == cells).all()
        assert (view.points == points[np.unique(cells, axis=0, return_index=True)[1]]).all()
    assert (voxels.parents[voxels.standard.of_point] == voxels.compressed.of_point).all()


def test_placeholders_and_strays_are_left_out():
    bad = [[np.nan, 1, 1, 0], [1, -np.inf, 1, 0], [0, 0, 0, 0], [1e4, 1, 1, 0]]
    voxels = voxelize(np.array([*bad, [1, 2, 3, 0]], np.float32), np.arange(5), 0.05, 3)
    assert voxels.labels.tolist() == [4] and voxels.standard.of_point.tolist() == [0] * 5


@pytest.mark.parametrize('ratio', [1, 2.5, '3'])
def test_bad_ratio(ratio):
    with pytest.raises(InputError, match='ratio must be a whole number'):
        DualVoxelize(ratio=ratio)
