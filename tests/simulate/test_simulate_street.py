"""Streets are repeatable, closed underfoot, and made of what real streets are made of."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from mmuda_plugin.simulate import Label, Lidar, SceneBuilder, cast, make_street, scan
from mmuda_plugin.simulate.ground import Ground, GroundPlan

LIDAR = Lidar.uniform(32, columns=250)
DOWN = (0.0, 0.0, -1.0)


@pytest.fixture(scope='module')
def streets():
    return [make_street(seed, length=100) for seed in range(8)]


def test_seed_fixes_the_street(streets):
    again = make_street(0, length=100)
    for field in dataclasses.fields(again):
        np.testing.assert_array_equal(getattr(again, field.name), getattr(streets[0], field.name))
    assert not np.array_equal(again.poses, streets[1].poses)


def test_poses_stand_on_the_road_with_room_for_a_sensor(streets):
    around = Lidar.uniform(5, (-60, 60), columns=12).directions()
    for scene in streets:
        sensors = scene.poses[:, :3, 3] + (0, 0, 1.73)
        below = cast(scene, sensors, np.tile(DOWN, (len(sensors), 1)))
        assert (below.label == Label.ROAD).all()
        np.testing.assert_allclose(below.distance, 1.73, atol=0.01)
        rays = np.repeat(sensors, len(around), axis=0), np.tile(around, (len(sensors), 1))
        assert cast(scene, *rays).distance.min() > 0.5
        assert (scene.poses[:, 2, 2] > np.cos(np.radians(8))).all()


def test_ground_has_no_holes(streets):
    steep = Lidar.uniform(40, (-60, -12), columns=500).directions()
    for scene in streets:
        hits = cast(scene, scene.poses[0, :3, 3] + (0, 0, 1.73), steep)
        assert np.isfinite(hits.distance).all()


def test_kerb_is_a_vertical_face_of_the_sidewalk():
    rng = np.random.default_rng(0)
    plan = GroundPlan(rng, -20, 20)
    edge = plan.snap(3)
    plan.paint((-20, 20), (-edge, edge), Label.ROAD)
    plan.paint((-20, 20), (edge, edge + 2), Label.SIDEWALK, lift=0.15)
    ground, builder = Ground(rng, plan, roughness=1.0), SceneBuilder()
    ground.add_to(builder)
    gutter = ground.position(1, edge - 0.1) + (0, 0, 0.07)
    hits = cast(builder.build(), gutter, [(0, 1, 0)])
    assert hits.label[0] == Label.SIDEWALK
    assert hits.distance[0] == pytest.approx(0.1, abs=0.01)
    assert hits.normal[0, 2] == pytest.approx(0, abs=1e-6)


def test_class_shares_are_of_the_order_of_semantickitti(streets):
    rng = np.random.default_rng(0)
    turns = [scan(scene, LIDAR, pose, rng) for scene in streets for pose in scene.spaced_poses(5)]
    labels = np.concatenate([turn.labels for turn in turns])
    assert set(labels) == set(Label) - {Label.NOTHING}
    published = {
        Label.CAR: 4.3,
        Label.ROAD: 19.9,
        Label.SIDEWALK: 14.4,
        Label.TERRAIN: 7.8,
        Label.BUILDING: 13.3,
        Label.FENCE: 7.2,
        Label.VEGETATION: 26.7,
    }
    for label, percent in published.items():
        assert percent / 2.5 < 100 * (labels == label).mean() < percent * 2.5, label


def test_spaced_poses_cover_the_route(streets):
    for scene in streets:
        assert np.diff(scene.spaced_poses(4)[:, 0, 3]).min() > 10
    with pytest.raises(ValueError, match='longer street'):
        streets[0].spaced_poses(1000)


def test_shortest_street():
    assert len(make_street(0, length=1).poses) == 1
    with pytest.raises(ValueError, match='length'):
        make_street(0, length=0)


def test_import_needs_no_deep_learning_package():
    code = 'import sys, mmuda_plugin.simulate; print(*sys.modules)'
    loaded = subprocess.run(
        [sys.executable, '-c', code], check=True, capture_output=True, text=True
    )
    assert not {'torch', 'mmengine', 'mmcv', 'open3d'} & set(loaded.stdout.split())
