"""Maps and intrinsics stay in step with the image."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mmengine.registry import DefaultScope

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import PadView, RandomCropView, RandomFlipView, ResizeView, pack
from mmuda_plugin.image.data.transforms import ViewPipeline

WIDTH, HEIGHT = 128, 96
FX, FY, CX, CY = 110.0, 120.0, 75.0, 40.0
NORMAL, DISTANCE = np.array([0.5, 0.4, 1.0]), 10.0


def tilted_plane():
    """A view of a plane. The image and the pseudo labels hold each pixel's own position."""
    v, u = np.mgrid[:HEIGHT, :WIDTH]
    rays = np.dstack([(u - CX) / FX, (v - CY) / FY, np.ones(u.shape)])
    return dict(
        img=np.dstack([u, v, 0 * u]).astype(np.uint8),
        gt_seg_map=u.astype(np.uint8),
        pseudo_labels=v.astype(np.uint8),
        confidence=np.ones(u.shape, np.float32),
        depth=(DISTANCE / (rays @ NORMAL)).astype(np.float32),
        intrinsics=(FX, FY, CX, CY),
        to_original=(1.0, 1.0, 0.0, 0.0),
    )


sizes = st.tuples(st.integers(40, 200), st.integers(40, 200))
transforms = st.one_of(
    st.builds(
        ResizeView, sizes, keep_ratio=st.booleans(), ratio_range=st.sampled_from([None, (0.7, 1.5)])
    ),
    st.builds(RandomCropView, sizes, max_class_share=st.sampled_from([1, 0.5])),
    st.builds(RandomFlipView, st.just(1)),
    st.builds(PadView, sizes),
)


@settings(max_examples=150)
@given(st.lists(transforms, min_size=1, max_size=5), st.integers(0, 2**16))
def test_pixels_stay_on_their_surface(chain, seed):
    np.random.seed(seed)
    view, slack = tilted_plane(), np.full(2, 1e-3)
    for transform in chain:
        before = np.abs(view['to_original'][:2])
        view = transform(view)
        # Nearest neighbour is off by at most half a pixel of the map that it reads.
        slack += before / 2 * isinstance(transform, ResizeView)
    valid = view.get('valid', np.ones(view['depth'].shape, bool))
    v, u = np.nonzero(valid)
    (fx, fy, cx, cy), (sx, sy, tx, ty) = view['intrinsics'], view['to_original']

    z = view['depth'][valid]
    points = np.stack([np.sign(sx) * (u - cx) * z / fx, (v - cy) * z / fy, z], 1)
    assert (np.abs(points @ NORMAL - DISTANCE) <= z * (NORMAL[:2] @ (slack / (FX, FY)))).all()
    assert (np.abs(sx * u + tx - view['gt_seg_map'][valid]) <= slack[0]).all()
    assert (np.abs(sy * v + ty - view['pseudo_labels'][valid]) <= slack[1]).all()
    unblended = (view['img'][..., 2] == 0) & valid
    offsets = view['img'][..., 0].astype(int) - view['gt_seg_map']
    assert (np.abs(offsets[unblended]) <= 2 * slack[0] + len(chain)).all()
    for key, padding in dict(depth=0, confidence=0, gt_seg_map=255, pseudo_labels=255).items():
        assert np.array_equal(view[key] == padding, ~valid)
    assert pack(view)['inputs'].shape == (3, *valid.shape)


def test_resize_sizes_and_centres():
    gta5 = dict(img=np.zeros((1052, 1914, 3), np.uint8), intrinsics=None)
    assert ResizeView((1280, 720))(gta5)['img'].shape == (704, 1280, 3)
    third = ResizeView((WIDTH, HEIGHT // 3), keep_ratio=False)(tilted_plane())
    assert third['pseudo_labels'][:3, 0].tolist() == third['img'][:3, 0, 1].tolist() == [1, 4, 7]


def test_crop_avoids_a_single_class():
    view = tilted_plane()
    view['gt_seg_map'] = (view['gt_seg_map'] > 64).astype(np.uint8)
    np.random.seed(0)
    crop = RandomCropView((48, 48), max_class_share=0.8)
    assert all(0.2 < crop(view)['gt_seg_map'].mean() < 0.8 for _ in range(10))
    view['gt_seg_map'][:] = 255
    assert crop(view)['img'].shape == (48, 48, 3)


def test_stock_transforms():
    with DefaultScope.overwrite_default_scope('mmseg'):
        np.random.seed(0)
        flip = dict(type='RandomApply', transforms=[dict(type='RandomFlipView', prob=1)], prob=1.0)
        view = ViewPipeline([flip, dict(type='PhotoMetricDistortion')])(tilted_plane())
        assert np.array_equal(view['depth'], tilted_plane()['depth'][:, ::-1])
        for stock in [
            dict(type='RandomFlip', prob=0.5),
            dict(type='RandomResize', scale=(64, 64), ratio_range=(1, 2)),
            dict(type='RandomChoice', transforms=[[dict(type='RandomRotate', prob=1, degree=9)]]),
        ]:
            with pytest.raises(InputError, match='without its depth'):
                ViewPipeline([stock])
        with pytest.raises(InputError, match='packs images itself'):
            ViewPipeline([dict(type='PackSegInputs')])
    with pytest.raises(InputError, match='changed the size'):
        ViewPipeline([lambda view: view | dict(img=view['img'][:9])])(tilted_plane())


@pytest.mark.parametrize(
    'build',
    [
        lambda: PadView(512),
        lambda: PadView((0, 5)),
        lambda: PadView((10**5, 10**5)),
        lambda: ResizeView((5, 5), ratio_range=(2, 1)),
        lambda: RandomCropView((5, 5), max_class_share=75),
        lambda: RandomFlipView(2),
    ],
)
def test_faulty_arguments(build):
    with pytest.raises(InputError, match='View: '):
        build()
