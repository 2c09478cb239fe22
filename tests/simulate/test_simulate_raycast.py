"""The ray caster against hand-worked hits and against testing every primitive."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmuda_plugin.simulate import Label, SceneBuilder, Shape, cast, make_street
from mmuda_plugin.simulate.bvh import Bvh

SOLIDS = (Shape.BOX, Shape.CYLINDER, Shape.ELLIPSOID)


def one_solid(shape, size=(2, 2, 2), centre=(0, 0, 0), **options):
    builder = SceneBuilder()
    builder.add(shape, Label.CAR, centre, size, **options)
    return builder.build()


def without_index(scene):
    """A copy whose tree is one boundless leaf, so that every ray meets every primitive."""
    count = len(scene.shape)
    copy = dataclasses.replace(scene)
    bounds = np.array([[-1e9] * 3 + [1e9] * 3])
    copy.__dict__['bvh'] = Bvh(bounds, np.array([0, count]), np.arange(count))
    return copy


def assert_same_hits(scene, origins, directions):
    expected = cast(without_index(scene), origins, directions)
    for actual, wanted in zip(cast(scene, origins, directions), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize(
    ('shape', 'options', 'origin', 'direction', 'distance', 'normal'),
    [
        (Shape.BOX, {'size': (4, 2, 2)}, (-5, 0, 0), (7, 0, 0), 3, (-1, 0, 0)),
        (
            Shape.BOX,
            {'angles': (np.pi / 4, 0, 0)},
            (5, 0.5, 0),
            (-1, 0, 0),
            5.5 - 2**0.5,
            (1, 1, 0),
        ),
        # A roof whose ridge runs along x: at y = 0.5 it is halfway down.
        (Shape.BOX, {'taper': (1, 0)}, (0, 0.5, 5), (0, 0, -1), 5, (0, 2, 1)),
        (Shape.BOX, {'rounding': 1}, (5, 0.6, 0), (-1, 0, 0), 4.2, (4, 3, 0)),
        (Shape.CYLINDER, {}, (5, 0.6, 0.9), (-1, 0, 0), 4.2, (4, 3, 0)),
        (Shape.CYLINDER, {}, (0.5, 0.5, 5), (0, 0, -1), 4, (0, 0, 1)),
        # On x^2 / 4 + y^2 = 1 at (1.6, 0.6), the gradient is along (0.4, 0.6).
        (Shape.ELLIPSOID, {'size': (4, 2, 2)}, (5, 0.6, 0), (-1, 0, 0), 3.4, (2, 3, 0)),
    ],
)
def test_hand_worked_hit(shape, options, origin, direction, distance, normal):
    hits = cast(one_solid(shape, **options), origin, [direction])
    assert hits.distance[0] == pytest.approx(distance)
    np.testing.assert_allclose(hits.normal[0], normal / np.linalg.norm(normal), atol=1e-6)
    assert (hits.primitive[0], hits.label[0]) == (0, Label.CAR)


@pytest.mark.parametrize(
    ('shape', 'origin', 'direction', 'limit'),
    [
        (Shape.BOX, (5, 0, 0), (1, 0, 0), np.inf),
        (Shape.BOX, (5, 0, 0), (-1, 0, 0), 3.9),
        (Shape.BOX, (0, 0, 0), (1, 0, 0), np.inf),
        (Shape.CYLINDER, (0.8, 0.8, 5), (0, 0, -1), np.inf),
        (Shape.ELLIPSOID, (5, 0.8, 0.8), (-1, 0, 0), np.inf),
    ],
    ids=['behind', 'too far', 'from inside', 'beside the cap', 'past the corner'],
)
def test_miss(shape, origin, direction, limit):
    hits = cast(one_solid(shape), origin, [direction], limit)
    assert (hits.distance[0], hits.primitive[0], hits.label[0]) == (np.inf, -1, Label.NOTHING)
    assert not hits.normal.any()


def test_triangle_has_two_faces_and_three_edges():
    builder = SceneBuilder()
    builder.add_triangles([[(0, 0, 1), (2, 0, 1), (0, 2, 1)]], Label.ROAD, 0.3)
    origins = [(0.5, 0.5, 4), (0.5, 0.5, -1), (1.1, 1.1, 4), (-1, 0.5, 1)]
    hits = cast(builder.build(), origins, [(0, 0, -1), (0, 0, 1), (0, 0, -1), (1, 0, 0)])
    np.testing.assert_allclose(hits.distance, [3, 2, np.inf, np.inf])
    np.testing.assert_allclose(hits.normal[:, 2], [1, -1, 0, 0])


def test_nearest_instance_is_reported_in_its_own_frame():
    builder = SceneBuilder()
    for label, y in ((Label.BUILDING, 20), (Label.PERSON, 10)):
        builder.begin(np.array([[0, -1, 0, 0], [1, 0, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]]))
        builder.add(Shape.BOX, label, (3, 0, 0), (2, 1, 1))
    hits = cast(builder.build(), (0, 0, 0), [(0, 1, 0)])
    assert (hits.distance[0], hits.label[0], hits.instance[0]) == (12, Label.PERSON, 2)


def test_foliage_is_porous_and_its_leaves_stay_put():
    rng = np.random.default_rng(0)
    origins = np.c_[np.full(4000, -20.0), rng.uniform(-9, 9, (4000, 2))]
    directions = np.tile([1.0, 0.0, 0.0], (4000, 1))
    thin = cast(one_solid(Shape.BOX, (0.4, 20, 20), leaf_size=0.1), origins, directions)
    assert 0.3 < np.isfinite(thin.distance).mean() < 0.8

    thick = one_solid(Shape.BOX, (20, 20, 20), leaf_size=0.1)
    depth = cast(thick, origins, directions).distance - 10
    assert depth.min() >= 0
    assert depth.mean() == pytest.approx(0.4, rel=0.3)
    from_inside = cast(thick, origins + directions * (10 + depth[:, None] / 2), directions)
    np.testing.assert_allclose(from_inside.distance, depth / 2, atol=1e-9)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(seed=st.integers(0, 2**32 - 1), solids=st.integers(0, 60), triangles=st.integers(1, 20))
def test_index_changes_no_hit(seed, solids, triangles):
    rng = np.random.default_rng(seed)
    builder = SceneBuilder()
    for _ in range(solids):
        builder.add(
            SOLIDS[rng.integers(3)],
            Label(rng.integers(1, len(Label))),
            rng.uniform(-5, 5, 3),
            rng.uniform(0.05, 5, 3),
            angles=rng.uniform(-3, 3, 3) * rng.integers(2),
            taper=rng.random(2),
            rounding=rng.random() * rng.integers(2),
            leaf_size=0.2 * rng.integers(2),
        )
    builder.add_triangles(rng.uniform(-5, 5, (triangles, 3, 3)), Label.ROAD, 0.3)
    directions = np.r_[rng.normal(size=(200, 3)), np.tile(np.r_[np.eye(3), -np.eye(3)], (10, 1))]
    assert_same_hits(builder.build(), rng.uniform(-6, 6, directions.shape), directions)


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(shape=st.sampled_from(SOLIDS), size=st.tuples(*[st.floats(0.1, 5)] * 3))
def test_hits_lie_on_the_near_surface(shape, size):
    rng = np.random.default_rng(0)
    origin, half = np.array([9.0, 7.0, 5.0]), np.array(size) / 2
    directions = rng.uniform(-0.5, 0.5, (100, 3)) * half - origin  # aimed at points inside
    length = np.linalg.norm(directions, axis=1)
    hits = cast(one_solid(shape, size), origin, directions)
    x, y, z = np.abs((origin + directions * (hits.distance / length)[:, None]) / half).T
    gauge = {
        Shape.BOX: np.max([x, y, z], axis=0),
        Shape.CYLINDER: np.maximum(np.hypot(x, y), z),
        Shape.ELLIPSOID: np.sqrt(x**2 + y**2 + z**2),
    }
    np.testing.assert_allclose(gauge[shape], 1, atol=1e-6)
    assert (hits.distance < length).all()


def test_index_changes_no_hit_in_a_street():
    scene = make_street(0, length=10)
    directions = np.random.default_rng(0).normal(size=(300, 3)) * (1, 1, 0.15)
    assert_same_hits(scene, scene.poses[0, :3, 3] + (0, 0, 1.7), directions)


def test_no_rays():
    assert cast(one_solid(Shape.BOX), (5, 0, 0), np.empty((0, 3))).normal.shape == (0, 3)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (((0, 0, 0), (1, 0, 0)), 'shape'),
        ((np.zeros((2, 3)), np.ones((3, 3))), 'shape'),
        (((0, 0, 0), [(0, 0, 0)]), 'zero'),
        (((np.nan, 0, 0), [(1, 0, 0)]), 'finite'),
        (((0, 0, 0), [(1, 0, 0)], -1), 'max_distance'),
    ],
)
def test_bad_rays(arguments, message):
    with pytest.raises(ValueError, match=message):
        cast(one_solid(Shape.BOX), *arguments)


def test_bad_primitives():
    with pytest.raises(ValueError, match='size'):
        one_solid(Shape.BOX, (1, 0, 1))
    with pytest.raises(ValueError, match='taper'):
        one_solid(Shape.BOX, taper=(2, 1))
    with pytest.raises(ValueError, match='add_triangles'):
        one_solid(Shape.TRIANGLE)
    with pytest.raises(ValueError, match='no area'):
        SceneBuilder().add_triangles([[(0, 0, 0), (1, 0, 0), (2, 0, 0)]], Label.ROAD, 0.3)
    with pytest.raises(ValueError, match='empty'):
        SceneBuilder().build()
