"""Faulty images and maps are refused before the first step, and odd depth does no harm."""

import os
import shutil
import struct
import zlib

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from image_configs import reduced, write_maps
from image_helpers import paletted, save, scene
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, MODELS
from mmengine.runner import Runner
from PIL import Image

from mmuda_plugin.engine.class_count import ClassCountHook
from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import GTA5, SYNTHIA, Cityscapes, ImageFolder, MVSSynth, files
from mmuda_plugin.image.data.classes import lookup_table

IMAGE, _, DEPTH = scene(0)
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)
STAGE1 = 'ganda-stage1_r101_synthia2cityscapes'


@pytest.fixture
def root(image_data, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(image_data, tmp_path / 'data')


@pytest.fixture(scope='module')
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp('scratch')


def cut(path):
    os.truncate(path, path.stat().st_size * 3 // 4)


def holding(content):
    return lambda path: save(path, content)


def enlarge(path):
    """Make a PNG's header claim 81 million pixels, which only the header can then show."""
    data = path.read_bytes()
    chunk = b'IHDR' + struct.pack('>2I', 9000, 9000) + data[24:29]
    path.write_bytes(data[:12] + chunk + struct.pack('>I', zlib.crc32(chunk)) + data[33:])


def enlarge_exr(path):
    small, large = (struct.pack('<4i', 0, 0, *last) for last in [(127, 95), (8999, 8999)])
    path.write_bytes(path.read_bytes().replace(small, large))


def unlink_target(path):
    path.unlink()
    path.symlink_to('gone')


@pytest.mark.parametrize(
    'kind, pattern, damage, message',
    [
        (GTA5, 'gta5/images/*', cut, 'truncated.*Replace the file'),
        (GTA5, 'gta5/images/*', lambda path: path.write_text('<html>'), 'not an image. Replace'),
        (GTA5, 'gta5/images/*', unlink_target, 'No such file'),
        (GTA5, 'gta5/images/*', enlarge, 'limit of 64,000,000 pixels. Scale'),
        (GTA5, 'gta5/labels/*', enlarge, 'limit of 64,000,000 pixels. Scale'),
        (GTA5, 'gta5/labels/*', cut, 'Replace the file'),
        (GTA5, 'gta5/labels/*', holding(IMAGE), 'colour picture.*as downloaded'),
        (GTA5, 'gta5/labels/*', holding(np.full((96, 128), 255, 'u1')), r'ids \[255\].*`type`'),
        (Cityscapes, 'cityscapes/gtFine/train/*/*', holding(np.ones((9, 9), 'u1')), 'resize both'),
        (Cityscapes, 'cityscapes/camera/train/*/*', holding({}), 'not a camera file'),
        (SYNTHIA, 'synthia/Depth/Depth/*', cut, 'Replace the file'),
        (SYNTHIA, 'synthia/Depth/Depth/*', holding(IMAGE), 'not a depth map'),
        (MVSSynth, 'mvs_synth/*/depths/*', cut, 'cut short'),
        (MVSSynth, 'mvs_synth/*/depths/*', enlarge_exr, 'limit of 64,000,000'),
    ],
)
def test_a_bad_last_file_is_found_at_the_start(root, kind, pattern, damage, message):
    depth = kind in (SYNTHIA, MVSSynth)
    options = dict(data_root=root / pattern.partition('/')[0], depth=depth)
    kind(**options)
    damage(path := max(root.glob(pattern)))
    with pytest.raises(InputError, match=f'(?s){path}.*{message}'):
        kind(**options)
    unchecked = kind(**options, check_files=False)
    with pytest.raises(InputError, match=f'(?s){path}.*{message}'):
        unchecked.load(3)


@pytest.mark.parametrize('part', ['labels', 'confidence', 'depth'])
def test_a_cut_stored_map_is_found_at_the_start(image_data, tmp_path, part):
    target = dict(type='GTA5', data_root=image_data / 'gta5', labelled=False)
    write_maps(target, tmp_path)
    cut(tmp_path / part / '00004.png')
    with pytest.raises(InputError, match=f'Cannot read .*{part}/00004.png'):
        DATASETS.build(target | dict(pseudo_labels=tmp_path, depth=tmp_path))


def test_a_large_array_is_refused_unread(tmp_path):
    np.lib.format.open_memmap(tmp_path / 'a.npy', 'w+', 'f2', (9000, 9000, 3))
    with pytest.raises(InputError, match='limit of 64,000,000'):
        files.check_depth(tmp_path / 'a.npy')


def test_decoding_finds_damage_inside_a_file(root):
    path = root / 'gta5/images/00004.png'
    path.write_bytes(path.read_bytes()[:5000] + bytes(99) + path.read_bytes()[5099:])
    assert len(ImageFolder(data_root=path.parent)) == 4
    with pytest.raises(InputError, match=r'00004\.png: it is damaged'):
        ImageFolder(data_root=path.parent, check_files='decode')


def test_photographs_with_trailers_and_rotation_are_sound(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(IMAGE).save(path := tmp_path / 'a.jpg', exif=exif)
    assert files.check_image(path) == files.read_image(path).shape[:2] == (128, 96)
    path.write_bytes(path.read_bytes() + b'a motion photo')
    assert files.check_image(path) == (128, 96)


@pytest.mark.parametrize('fault', ['image', 'classes'])
def test_bad_validation_data_stops_the_start(root, tmp_path, fault):
    cfg = reduced('source-only_sim2camvid', root, tmp_path / 'run')
    if fault == 'image':
        cut(max(root.glob('camvid/day_val/images/*')))
    else:
        cfg.val_dataloader.dataset.classes = 'camvid'
    runner = Runner.from_cfg(cfg)
    runner.register_hook(ClassCountHook())
    with pytest.raises(InputError, match=r'day_val_00003.jpg|same `classes`'):
        runner.train()
    assert runner.iter == 0


@pytest.mark.parametrize('name', [STAGE1, 'ganda-dacs_r101_synthia2cityscapes'])
def test_odd_depth_and_ignored_labels_train_and_predict(root, tmp_path, name):
    cfg = reduced(name, root, tmp_path / 'run')
    pair = cfg.train_dataloader.dataset
    pair.update(rare_classes=None)
    junk = np.resize(np.float32([np.nan, np.inf, -np.inf, 0, -1, 3e38]), DEPTH.shape)
    for domain in ['source'] if name == STAGE1 else ['source', 'target']:
        images = DATASETS.build(pair[domain])
        pair[domain].update(depth=str(tmp_path / domain))
        for index in range(4):
            depth = junk if index < 2 else np.where(IMAGE[..., 0] % 2, junk, DEPTH)
            save(tmp_path / domain / f'{images.get_data_info(index)["name"]}.npy', depth)
    for index in range(2):
        save(root / f'synthia/GT/LABELS/{index:07d}.png', np.zeros(DEPTH.shape, np.uint16))

    model, pair = MODELS.build(cfg.model), DATASETS.build(pair)
    optimizer = build_optim_wrapper(model, cfg.optim_wrapper)
    for indices in (0, 1), (2, 3):
        batch = [{domain: pair.sample(domain, i) for domain in pair.domains} for i in indices]
        assert model.train_step(pseudo_collate(batch), optimizer)['loss'].isfinite()
    assert all(value.isfinite().all() for value in model.state_dict().values())
    with torch.no_grad():
        scored = pseudo_collate([DATASETS.build(cfg.val_dataloader.dataset)[0]])
        logits = model.eval().val_step(scored)[0].seg_logits.data
    assert logits.shape[1:] == DEPTH.shape and logits.isfinite().all()


@pytest.mark.parametrize('suffix', ['.png', '.jpg', '.bmp', '.webp', '.tif'])
@given(share=st.floats(0, 0.99))
def test_any_cut_is_found(scratch, suffix, share):
    path = save(scratch / f'cut{suffix}', IMAGE[:16, :24])
    assert files.check_image(path) == (16, 24)
    os.truncate(path, int(share * path.stat().st_size))
    for read in files.check_image, files.read_image:
        with pytest.raises(InputError, match=f'(?s)Cannot read {path}.*Replace'):
            read(path)


@pytest.mark.parametrize(
    'read, suffix',
    [
        *((files.read_image, suffix) for suffix in ('.png', '.jpg', '.bmp', '.webp', '.tif')),
        (files.read_ids, '.png'),
        *((files.read_depth, suffix) for suffix in ('.png', '.npy', '.exr')),
    ],
)
@pytest.mark.filterwarnings('ignore')
@given(changes=st.dictionaries(st.integers(0, 400), st.integers(0, 255), min_size=1, max_size=4))
def test_any_damage_is_read_or_refused(scratch, read, suffix, changes):
    kind = {'.npy': 'f4', '.exr': 'f4', '.png': 'u2'}.get(suffix, 'u1')
    path = save(scratch / f'damaged{suffix}', IMAGE[:8, :8, 0].astype(kind))
    content = bytearray(path.read_bytes())
    for place, byte in changes.items():
        content[place % len(content)] = byte
    path.write_bytes(content)
    try:
        assert np.isfinite(read(path)).all()
    except InputError as error:
        assert str(path) in str(error)


@given(ids=arrays('u1', SHAPES, elements=st.integers(0, 22)), instance=st.integers(0, 65535))
def test_every_label_encoding_gives_the_same_classes(scratch, ids, instance):
    table, wide = lookup_table('synthia', 'cityscapes'), ids.astype('u2')
    synthia = np.dstack([0 * wide, 0 * wide + np.uint16(instance), wide])
    for content in ids, paletted(ids), wide, cv2.merge([ids] * 3), synthia:
        labels = files.read_labels(save(scratch / 'ids.png', content), table)
        assert np.array_equal(labels, table[ids])


@pytest.mark.parametrize('suffix', ['.npy', '.exr'])
@given(metres=arrays('f4', SHAPES, elements=st.floats(width=32) | st.floats(0, 99, width=32)))
def test_depth_is_as_written_or_zero(scratch, suffix, metres):
    depth = files.read_depth(save(scratch / f'depth{suffix}', metres))
    assert np.array_equal(depth, np.where((metres > 0) & (metres < 10_000), metres, 0))
