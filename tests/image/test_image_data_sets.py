"""The data sets read the real layouts, and name what is wrong with a file."""

import shutil

import numpy as np
import pytest
from helpers import ROOT
from image_helpers import CAMERA, SKY, VOID, paletted, save, scene, write_image_data
from PIL import Image

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import (
    GTA5,
    SYNTHIA,
    CamVid,
    Cityscapes,
    ImageFolder,
    MVSSynth,
    files,
)
from mmuda_plugin.image.data.classes import CLASS_SETS, lookup_table

IMAGE, CLASSES, DEPTH = scene(0)
LABELS = np.where(CLASSES == VOID, 255, CLASSES)
FINITE_DEPTH = np.where(CLASSES == SKY, 0, DEPTH)


@pytest.fixture(scope='module')
def written(tmp_path_factory):
    return write_image_data(tmp_path_factory.mktemp('images'), count=2)


@pytest.fixture
def root(written, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(written, tmp_path / 'data')


@pytest.mark.parametrize('kind', [GTA5, SYNTHIA, Cityscapes])
def test_three_formats_give_one_view(kind, root):
    dataset = kind(data_root=root / kind.__name__.lower())
    view = dataset.load(0)
    assert (CLASSES == VOID).any()
    assert np.array_equal(view['img'], IMAGE)
    assert np.array_equal(view['gt_seg_map'], LABELS)
    assert len(dataset) == 2 and 'depth' not in view
    assert len(dataset.metainfo['classes']) == len(dataset.metainfo['palette']) == 19


def test_class_sets():
    assert [len(names) for names in CLASS_SETS.values()] == [19, 16, 11, 10, 11]
    assert lookup_table('camvid', 'camvid')[:12].tolist() == [*range(11), 255]
    assert lookup_table('camvid', 'camvid10')[9:12].tolist() == [9, 255, 255]
    assert lookup_table('synthia', 'camvid10')[[6, 16, 17]].tolist() == [5, 5, 255]
    assert lookup_table('synthia', 'synthia16')[[1, 16, 11, 22]].tolist() == [9, 255, 15, 255]
    assert lookup_table('cityscapes', 'street')[[22, 26, 28]].tolist() == [7, 10, 255]


def test_unlabelled_never_opens_labels(root):
    (root / 'gta5/labels/00001.png').write_bytes(b'not a picture')
    (root / 'gta5/labels/00002.png').unlink()
    assert 'gt_seg_map' not in GTA5(data_root=root / 'gta5', labelled=False).load(0)
    with pytest.raises(InputError, match=r'00002\.png is missing'):
        GTA5(data_root=root / 'gta5')
    assert len(GTA5(data_root=root / 'gta5', indices=1, check_files=False)) == 1
    assert CamVid(data_root=root / 'camvid', split='dusk_train').labelled is False


def test_gta5_bad_frames(root):
    save(root / 'gta5/images/20801.png', IMAGE)
    ids = np.array(Image.open(root / 'gta5/labels/00001.png'))
    save(root / 'gta5/labels/20801.png', paletted(ids[::2, ::2].copy()))
    assert np.array_equal(GTA5(data_root=root / 'gta5').load(2)['gt_seg_map'], LABELS)
    assert len(GTA5(data_root=root / 'gta5', drop_bad_frames=True)) == 2


def test_synthia_depth_in_either_folder(root):
    def load():
        return SYNTHIA(data_root=root / 'synthia', depth=True, indices=1).load(0)['depth']

    assert np.allclose(load(), FINITE_DEPTH, atol=0.006)
    shutil.rmtree(root / 'synthia/Depth/Depth')
    raw = np.full(CLASSES.shape, 250, np.uint16)
    raw[-1, :2] = 0, 65535
    save(root / 'synthia/Depth/0000000.png', raw)
    assert load()[-1, :3].tolist() == [0, 0, 2.5]
    assert not load()[CLASSES == SKY].any()


def test_mvs_synth(root):
    (root / 'download').mkdir()
    (root / 'mvs_synth').rename(root / 'download/GTAV_540')
    view = MVSSynth(data_root=root / 'download', labelled=True, depth_scale=0.2).load(0)
    assert np.allclose(view['depth'], 2 * FINITE_DEPTH)
    assert (view['name'], view['intrinsics']) == ('0000/images/0000', CAMERA)
    assert 'gt_seg_map' not in view


def test_intrinsics(root):
    def intrinsics(kind, folder, **arguments):
        return kind(data_root=root / folder, **arguments).load(0)['intrinsics']

    assert intrinsics(Cityscapes, 'cityscapes') == CAMERA
    assert intrinsics(Cityscapes, 'cityscapes', intrinsics=[9, 8, 7, 6]) == (9, 8, 7, 6)
    save(next(root.glob('cityscapes/camera/train/*/*000000_000019*')), {'intrinsic': {}})
    with pytest.raises(InputError, match='not a camera file'):
        intrinsics(Cityscapes, 'cityscapes')
    shutil.rmtree(root / 'cityscapes/camera')
    assert intrinsics(Cityscapes, 'cityscapes')[0] == pytest.approx(2262.52 / 16)
    assert intrinsics(CamVid, 'camvid') == pytest.approx((400 / 3, 400 / 3, 63.5, 47.5))
    assert intrinsics(ImageFolder, 'gta5/images') is None
    assert intrinsics(ImageFolder, 'gta5/images', focal=90) == (90, 90, 63.5, 47.5)


def test_border_mask_at_full_size(tmp_path):
    save(tmp_path / 'leftImg8bit/train/a/a_0_0_leftImg8bit.png', np.zeros((1024, 2048), np.uint8))
    valid = Cityscapes(data_root=tmp_path, labelled=False, mask_borders=True).load(0)['valid']
    assert valid[30:-240, 30:-30].all() and valid.sum() == (1024 - 270) * (2048 - 60)


def test_camvid_in_the_segnet_packaging(tmp_path):
    recordings = {
        'train': {'0001TP': 2, '0006R0': 4, '0016E5': 4},
        'val': {'0016E5': 5},
        'test': {'0001TP': 3, 'Seq05VD': 3},
    }
    for part, counts in recordings.items():
        for name in [f'{key}_{i}.png' for key, count in counts.items() for i in range(count)]:
            save(tmp_path / part / name, IMAGE[:4, :4])
            save(tmp_path / f'{part}annot' / name, np.full((4, 4), 3, np.uint8))
    for split, names in {
        'day_train': ['0006R0_0', '0006R0_3', '0016E5_2'],
        'day_val': ['0016E5_0', '0016E5_4'],
        'dusk_train': ['0001TP_0', '0001TP_1'],
        'dusk_val': ['0001TP_0', '0001TP_2'],
    }.items():
        dataset = CamVid(data_root=tmp_path, split=split)
        assert [dataset.get_data_info(i)['name'] for i in range(len(dataset))] == names
        assert (dataset.load(0)['gt_seg_map'] == 3).all()


@pytest.mark.skipif(not (ROOT / 'data/camvid').is_dir(), reason='needs data/camvid')
def test_real_camvid():
    splits = [CamVid(data_root=ROOT / 'data/camvid', split=split) for split in CamVid.splits]
    assert [len(split) for split in splits] == [102, 26, 62, 31]
    view = splits[0].load(0)
    assert view['intrinsics'] == (500, 500, 239.5, 179.5)
    assert np.bincount(view['gt_seg_map'][-40:].ravel()).argmax() == 3  # road


def test_image_folder(tmp_path):
    save(tmp_path / 'b/c.v2.JPG', IMAGE)
    save(tmp_path / 'a.png', IMAGE[..., 0])
    save(tmp_path / 'notes.json', {})
    (tmp_path / '._a.png').write_bytes(b'resource fork')
    dataset = ImageFolder(data_root=tmp_path)
    assert [dataset.load(i)['name'] for i in range(len(dataset))] == ['a', 'b/c.v2']
    assert dataset[0]['inputs'].shape == (3, 96, 128)
    save(tmp_path / 'a.jpg', IMAGE)
    with pytest.raises(InputError, match='only in their suffix'):
        ImageFolder(data_root=tmp_path)


def test_faulty_files(root, monkeypatch):
    dataset = SYNTHIA(data_root=root / 'synthia')
    labels, image = root / 'synthia/GT/LABELS/0000000.png', root / 'synthia/RGB/0000000.png'
    for content, message in [
        (IMAGE, 'colour picture'),
        (np.full((96, 128), 40, np.uint8), r'ids \[40\]'),
        (np.full((96, 128, 3), 259, np.uint16), r'ids \[259\]'),
        (np.ones((9, 9), np.uint8), r'shape \(9, 9\)'),
    ]:
        save(labels, content)
        with pytest.raises(InputError, match=message):
            dataset.load(0)
    for content in image.read_bytes()[:500], b'':
        image.write_bytes(content)
        with pytest.raises(InputError, match=r'Cannot read .*RGB/0000000\.png'):
            dataset.load(0)
    monkeypatch.setattr(files, 'MAX_PIXELS', 1000)
    with pytest.raises(InputError, match='limit of 1,000 pixels'):
        dataset.load(1)


def test_faulty_arguments(root):
    for kind, folder, arguments, message in [
        (GTA5, 'nowhere', {}, 'no folder'),
        (GTA5, 'synthia', {}, r'reads images/\*'),
        (GTA5, 'gta5', dict(depth=True), 'no depth of its own'),
        (SYNTHIA, 'synthia', dict(depth=True, labelled=False), 'never read'),
        (Cityscapes, 'cityscapes', dict(depth=True), 'never read'),
        (GTA5, 'gta5', dict(depth=1), 'depth must be the path'),
        (GTA5, 'gta5', dict(depth_unit=1), 'for a folder'),
        (GTA5, 'gta5', dict(classes='coco'), 'classes must be'),
        (GTA5, 'gta5', dict(split='val'), 'split must be'),
        (GTA5, 'gta5', dict(intrinsics=500), r'\(fx, fy, cx, cy\)'),
        (GTA5, 'gta5', dict(intrinsics=(0, 1, 1, 1)), 'fx must be'),
        (GTA5, 'gta5', dict(indices=3), 'the 2 images'),
        (GTA5, 'gta5', dict(indices=[]), 'leaves no image'),
        (ImageFolder, 'gta5', dict(labelled=True), 'has no labels'),
        (ImageFolder, 'gta5', dict(focal=9, intrinsics=CAMERA), 'only one'),
    ]:
        with pytest.raises(InputError, match=message):
            kind(data_root=root / folder, **arguments)
