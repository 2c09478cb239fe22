"""Pseudo labels and depth maps are matched to their images, or refused with a remedy."""

import numpy as np
import pytest
from image_helpers import SKY, save, scene, write_image_data

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import GTA5, Cityscapes, ImageFolder, MVSSynth, files, stored
from mmuda_plugin.image.data.classes import CLASS_SETS

MANIFEST = dict(format_version=1, classes=list(CLASS_SETS['cityscapes']), complete=True)


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    return write_image_data(tmp_path_factory.mktemp('images'))


def label_folder(images, out):
    """Half-size maps that hold each image's position. Returns the positions by image path."""
    dataset = ImageFolder(data_root=images)
    infos = [dataset.get_data_info(index) for index in range(len(dataset))]
    for index, info in enumerate(infos):
        name, ones = f'{info["name"]}.png', np.ones((48, 64))
        stored.write_labels(out / 'labels' / name, ones * (index % 19))
        stored.write_confidence(out / 'confidence' / name, ones * 0.8)
        stored.write_depth(out / 'depth' / name, ones * (index + 1.25))
    save(out / 'manifest.json', MANIFEST)
    return {info['img_path']: index for index, info in enumerate(infos)}


@pytest.mark.parametrize('part', ['', 'leftImg8bit', 'leftImg8bit/train/aachen'])
def test_any_parent_may_have_been_labelled(part, root, tmp_path):
    positions = label_folder(root / 'cityscapes' / part, tmp_path)
    dataset = Cityscapes(
        data_root=root / 'cityscapes', labelled=False, pseudo_labels=tmp_path, depth=tmp_path
    )
    sample = dataset[2]['data_samples']
    index = positions[sample.img_path]
    assert sample.pseudo_sem_seg.shape == (96, 128)
    assert (sample.pseudo_sem_seg.data == index).all()
    assert np.allclose(sample.pseudo_confidence.data, 0.8)
    assert np.allclose(sample.gt_depth_map.data, index + 1.25)


def test_repeated_stems_are_told_apart(root, tmp_path):
    label_folder(root / 'mvs_synth', tmp_path)
    assert MVSSynth(data_root=root / 'mvs_synth', depth=tmp_path).load(2)['depth'][0, 0] == 3.25
    (tmp_path / 'depth/0001/images/0000.png').unlink()
    with pytest.raises(InputError, match=r'no map for 1 of the 4.*mmuda pseudo-label'):
        MVSSynth(data_root=root / 'mvs_synth', depth=tmp_path)
    assert MVSSynth(data_root=root / 'mvs_synth', depth=tmp_path, indices=2)


def test_ambiguous_maps(root, tmp_path):
    ones = np.ones((4, 4), np.float32)
    for frame in '0000', '0001':
        save(tmp_path / f'flat/{frame}.npy', ones)
    with pytest.raises(InputError, match='map of both'):
        MVSSynth(data_root=root / 'mvs_synth', depth=tmp_path / 'flat')
    save(tmp_path / 'deep/old_name/00001.npy', ones)
    assert GTA5(data_root=root / 'gta5', depth=tmp_path / 'deep', indices=1)
    save(tmp_path / 'deep/other/00001.npy', ones)
    with pytest.raises(InputError, match='Both'):
        GTA5(data_root=root / 'gta5', depth=tmp_path / 'deep', indices=1)


@pytest.mark.parametrize(
    ('manifest', 'message'),
    [
        (None, 'has no manifest'),
        ({}, 'damaged'),
        (MANIFEST | dict(complete=False), 'unfinished'),
        (MANIFEST | dict(format_version=2), 'format 2'),
        (MANIFEST | dict(classes=['road']), 'has the classes'),
        (MANIFEST, 'no map for 4 of the 4'),
    ],
)
def test_unusable_folder(manifest, message, root, tmp_path):
    if manifest is not None:
        save(tmp_path / 'manifest.json', manifest)
    with pytest.raises(InputError, match=f'{message}.*mmuda pseudo-label CONFIG CHECKPOINT --out'):
        GTA5(data_root=root / 'gta5', pseudo_labels=tmp_path)


@pytest.mark.parametrize(
    ('suffix', 'value', 'unit'),
    [
        ('npy', np.float32(2), None),
        ('exr', np.float32(2), None),
        ('png', np.uint16(200), None),
        ('png', np.uint16(512), 1 / 256),
    ],
)
def test_dropped_in_depth(suffix, value, unit, root, tmp_path):
    save(tmp_path / f'00001.{suffix}', np.full((24, 32), value))
    view = GTA5(data_root=root / 'gta5', depth=tmp_path, depth_unit=unit, indices=1).load(0)
    assert view['depth'].dtype == np.float32
    assert np.array_equal(view['depth'], np.where(scene(0)[1] == SKY, 0, 2))


def test_what_is_no_depth(tmp_path):
    metres = np.array([[np.nan, np.inf, -np.inf, -1, 0, 1e60, 700, 1.5]])
    stored.write_depth(tmp_path / 'a.png', metres)
    assert [path.name for path in tmp_path.iterdir()] == ['a.png']
    assert files.read_depth(tmp_path / 'a.png').tolist() == [[0] * 7 + [1.5]]
    assert files.read_depth(save(tmp_path / 'a.npy', metres[None])).tolist() == [
        [0] * 6 + [700, 1.5]
    ]
    with pytest.raises(InputError, match='not a depth map'):
        files.read_depth(save(tmp_path / 'b.png', scene(0)[0]))
    with pytest.raises(InputError, match='depth_unit'):
        files.read_depth(save(tmp_path / 'c.png', scene(0)[0][..., 0]))
    (tmp_path / 'a.npy').write_bytes(b'')
    with pytest.raises(InputError, match='Cannot read'):
        files.read_depth(tmp_path / 'a.npy')
