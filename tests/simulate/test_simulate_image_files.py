import json

import cv2
import numpy as np
import pytest
from PIL import Image

from mmuda_plugin.simulate import Camera, presets, write_images

CAMERA = Camera(64, 40, fx=50.0, fy=52.0, cx=30.0, cy=19.5)
STEM = 'train/simtrain/simtrain_000000_000001'
# road, sidewalk, building, fence, pole, sign, vegetation, terrain, sky, person, car
SYNTHIA_TO_CITYSCAPES = {
    3: 7,
    4: 8,
    2: 11,
    5: 13,
    7: 17,
    9: 20,
    6: 21,
    16: 22,
    1: 23,
    10: 24,
    8: 26,
}


def write(root, layout, **changes):
    write_images(
        root, CAMERA, **{'layout': layout, 'streets': 1, 'frames': 2, 'seed': 0, **changes}
    )
    return root


def contents(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob('*') if p.is_file()}


@pytest.fixture(scope='module')
def roots(tmp_path_factory):
    return {name: write(tmp_path_factory.mktemp(name), name) for name in ('synthia', 'cityscapes')}


def read_synthia(roots, folder):
    return cv2.imread(str(roots['synthia'] / folder / '0000001.png'), cv2.IMREAD_UNCHANGED)


def test_synthia_files(roots):
    folders = ('RGB', 'GT/LABELS', 'Depth/Depth')
    assert set(contents(roots['synthia'])) == {f'{f}/000000{i}.png' for f in folders for i in '01'}
    image, labels, depth = (read_synthia(roots, folder) for folder in folders)
    assert image.shape == labels.shape == depth.shape == (40, 64, 3)
    assert (image.dtype, labels.dtype, depth.dtype) == (np.uint8, np.uint16, np.uint16)
    _, instance, kind = labels.transpose(2, 0, 1)
    assert np.array_equal(instance > 0, np.isin(kind, (8, 10)))
    assert (depth == depth[..., :1]).all()
    assert (kind == 1).any()
    assert np.array_equal(depth[..., 0] == 65535, kind == 1)
    # The bottom row meets a nearly level road.
    centimetres = 100 * CAMERA.mount * CAMERA.fy / (39 - CAMERA.cy)
    assert np.median(depth[-1, kind[-1] == 3]) == pytest.approx(centimetres, rel=0.25)


def test_cityscapes_files_show_the_same_view(roots):
    root = roots['cityscapes']
    assert len(contents(root)) == 6
    with Image.open(root / f'leftImg8bit/{STEM}_leftImg8bit.png') as image:
        assert image.mode == 'RGB'
        assert np.array_equal(image, read_synthia(roots, 'RGB')[..., ::-1])
    with Image.open(root / f'gtFine/{STEM}_gtFine_labelIds.png') as labels:
        assert labels.mode == 'L'
        kind = read_synthia(roots, 'GT/LABELS')[..., 2]
        assert np.array_equal(labels, np.vectorize(SYNTHIA_TO_CITYSCAPES.get)(kind))
    camera = json.loads((root / f'camera/{STEM}_camera.json').read_text())
    assert camera['intrinsic'] == {'fx': 50, 'fy': 52, 'u0': 30, 'v0': 19.5}
    assert camera['extrinsic']['z'] == CAMERA.mount


def test_the_seed_fixes_every_byte(roots, tmp_path):
    first = contents(roots['synthia'])
    assert contents(write(tmp_path / 'same', 'synthia')) == first
    other = contents(write(tmp_path / 'other', 'synthia', seed=1))
    assert all(other[name] != first[name] for name in first)


@pytest.mark.parametrize('layout', ['synthia', 'cityscapes'])
def test_nothing_is_overwritten(roots, layout):
    before = contents(roots[layout])
    with pytest.raises(FileExistsError, match='already holds data'):
        write(roots[layout], layout, seed=1)
    assert contents(roots[layout]) == before


@pytest.mark.parametrize(
    ('name', 'value'),
    [('streets', 0), ('frames', 1.5), ('seed', -1), ('look', ''), ('split', '..')],
)
def test_bad_arguments_write_nothing(tmp_path, name, value):
    with pytest.raises(ValueError, match=name):
        write(tmp_path, 'synthia', **{name: value})
    assert not any(tmp_path.iterdir())


def test_a_preset_has_other_streets_in_each_split_and_is_written_once(tmp_path, monkeypatch):
    small = presets.PRESETS['demo-dusk']._replace(
        camera=CAMERA, streets={'train': 1, 'val': 1}, frames=1
    )
    monkeypatch.setitem(presets.PRESETS, 'demo-dusk', small)
    root = presets.write_preset('demo-dusk', tmp_path / 'dusk')
    train, val = sorted(root.glob('gtFine/*/*/*.png'))
    assert train.read_bytes() != val.read_bytes()
    written = train.stat().st_mtime_ns
    presets.write_preset('demo-dusk', root)
    assert train.stat().st_mtime_ns == written
    with pytest.raises(ValueError, match='already holds other data'):
        presets.write_preset('demo-day', root)
