import numpy as np
import pytest

from mmuda_plugin.simulate import (
    Camera,
    Label,
    SceneBuilder,
    Shape,
    cast,
    make_street,
    make_town,
    render,
)
from mmuda_plugin.simulate.scene import rotation

# Off centre and with oblong pixels, so that no mix-up of the intrinsics cancels out.
CAMERA = Camera(80, 50, fx=70.0, fy=55.0, cx=43.0, cy=21.5, mount=1.5)


@pytest.fixture(scope='module')
def town():
    return make_town(3, length=40)


def shoot(scene, pose, seed=0, camera=CAMERA, **options):
    return render(scene, camera, pose, np.random.default_rng(seed), **options)


def back_project(picture, pose):
    """Return (H, W, 3) points in the world, without the help of Camera.to_world."""
    v, u = np.indices(picture.depth.shape)
    z = np.where(np.isfinite(picture.depth), picture.depth, np.nan)
    right, down = (u - CAMERA.cx) * z / CAMERA.fx, (v - CAMERA.cy) * z / CAMERA.fy
    return np.stack([z, -right, CAMERA.mount - down], axis=2) @ pose[:3, :3].T + pose[:3, 3]


def test_pixels_lie_on_a_known_floor_wall_and_ball():
    builder = SceneBuilder()
    builder.add(Shape.BOX, Label.ROAD, (0, 0, -1), (60, 60, 2))
    builder.add(Shape.BOX, Label.BUILDING, (16, 0, 2), (2, 40, 4))
    builder.add(Shape.ELLIPSOID, Label.VEGETATION, (8, 3, 2), (3, 3, 3))
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation(0.2, 0.05, -0.1), (1, -0.5, 0.2)
    picture = shoot(builder.build(), pose)
    points = back_project(picture, pose)
    for label, error in (
        (Label.ROAD, points[..., 2]),
        (Label.BUILDING, points[..., 0] - 15),
        (Label.VEGETATION, np.linalg.norm(points - (8, 3, 2), axis=2) - 1.5),
    ):
        seen = picture.labels == label
        assert seen.sum() > 100
        assert np.abs(error[seen]).max() < 1e-4
    sky = picture.labels == Label.NOTHING
    assert sky.any()
    assert np.array_equal(np.isposinf(picture.depth), sky)


@pytest.mark.parametrize('make', [make_town, make_street])
def test_road_pixels_lie_on_the_road_as_seen_from_above(make):
    scene = make(1, length=10)
    picture = shoot(scene, scene.poses[0])
    points = back_project(picture, scene.poses[0])[picture.labels == Label.ROAD]
    hits = cast(scene, points + (0, 0, 0.02), np.tile((0, 0, -1), (len(points), 1)))
    assert len(points) > 200
    assert (hits.label == Label.ROAD).all()
    np.testing.assert_allclose(hits.distance, 0.02, atol=1e-4)


def test_the_generator_decides_the_colours_only(town):
    first, again, other = (shoot(town, town.poses[0], seed) for seed in (0, 0, 1))
    assert first.image.shape == (50, 80, 3)
    assert first.image.dtype == np.uint8
    assert np.array_equal(first.image, again.image)
    assert np.abs(first.image.astype(int) - other.image).mean() > 5
    assert np.array_equal(first.depth, other.depth)
    assert np.array_equal(first.labels, other.labels)


def test_dusk_is_darker_than_a_bright_day(town):
    day, dusk = (shoot(town, town.poses[0], look=look).image for look in ('bright', 'dusk'))
    assert dusk.mean() < 0.7 * day.mean()


@pytest.mark.filterwarnings('error')
@pytest.mark.parametrize('pitch', [-np.pi / 2, np.pi / 2])
@pytest.mark.parametrize('size', [1, 8])
def test_a_view_of_only_sky_or_only_ground(town, pitch, size):
    pose = town.poses[0].copy()
    pose[:3, :3] = rotation(pitch=pitch)
    pose[2, 3] += 20
    picture = shoot(town, pose, camera=Camera.centred(size, size, 100.0))
    assert (picture.labels == (Label.ROAD if pitch > 0 else Label.NOTHING)).all()
    assert picture.image.min() > 0


def test_a_town_drives_on_the_left_and_has_proper_poses(town):
    np.testing.assert_allclose(np.linalg.det(town.poses[:, :3, :3]), 1)
    pictures = [shoot(town, pose) for pose in town.spaced_poses(4)]
    columns = np.concatenate([np.nonzero(p.labels == Label.ROAD)[1] for p in pictures])
    assert columns.mean() > CAMERA.cx
    seen = set(np.unique([picture.labels for picture in pictures]))
    assert seen >= {Label.POLE, Label.SIGN, Label.FENCE, Label.CAR, Label.PERSON}


def test_bad_arguments_are_named(town):
    with pytest.raises(ValueError, match='width'):
        Camera.centred(0, 10, 10.0)
    with pytest.raises(ValueError, match='fx'):
        Camera.centred(10, 10, float('nan'))
    with pytest.raises(ValueError, match='pose'):
        shoot(town, np.eye(3))
    with pytest.raises(ValueError, match='look'):
        shoot(town, town.poses[0], look='night')
    with pytest.raises(ValueError, match='length'):
        make_town(0, length=0)
