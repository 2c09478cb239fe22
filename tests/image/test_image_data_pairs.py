"""Training pairs, class statistics, and the shipped data configs."""

import numpy as np
import pytest
import torch
from helpers import CONFIGS
from image_helpers import VOID, save, scene, write_image_data
from mmengine.config import Config
from mmengine.runner import Runner

from mmuda_plugin.engine import PairSampler
from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import GTA5, ImagePair, statistics

CROP = [dict(type='RandomCropView', size=(32, 32)), dict(type='RandomFlipView')]


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    return write_image_data(tmp_path_factory.mktemp('images'))


class Cloud:
    def __call__(self, view):
        return view | dict(extras=dict(points=torch.from_numpy(view['valid']).nonzero()))


def test_pair(root):
    pipeline = [dict(type='RandomCropView', size=(64, 100))]
    pair = ImagePair(
        source=dict(type='SYNTHIA', data_root=root / 'synthia', depth=True, pipeline=pipeline),
        target=dict(type='Cityscapes', data_root=root / 'cityscapes'),
        cloud=dict(type=Cloud),
    )[0]
    source, target = (pair[domain]['data_samples'] for domain in ('source', 'target'))
    assert (pair['source']['inputs'].shape, pair['source']['inputs'].dtype) == (
        (3, 100, 64),
        torch.uint8,
    )
    for key, dtype in (
        ('gt_sem_seg', torch.long),
        ('gt_depth_map', torch.float),
        ('valid', torch.bool),
    ):
        assert (source.get(key).data.shape, source.get(key).data.dtype) == ((1, 100, 64), dtype)
    assert len(source.points) == 96 * 64 and len(target.points) == 96 * 128
    counts = np.bincount(np.ravel([scene(index)[1] for index in range(4)]))[:VOID]
    assert np.array_equal(source.class_pixels, counts)
    assert set(target.keys()) == {'valid', 'points'} and 'class_pixels' not in target


def rare_source(root):
    """Road, with a patch of car in the second image and a speck of bus in the third."""
    for index, (raw, side) in enumerate([(7, 0), (26, 40), (28, 3)]):
        ids = np.full((96, 128), 7, np.uint8)
        ids[30 : 30 + side, 40 : 40 + side] = raw
        save(root / f'images/{index}.png', scene(index)[0])
        save(root / f'labels/{index}.png', ids)
    return dict(type='GTA5', data_root=root, pipeline=CROP)


def test_rare_classes(tmp_path):
    source = rare_source(tmp_path)
    warm = ImagePair(source=source, rare_classes=dict(temperature=1, min_pixels=100)).rare_classes
    odds = np.exp(1 - np.array([3 * 96 * 128 - 1609, 1600]) / (3 * 96 * 128))
    assert warm.classes.tolist() == [0, 13]
    assert np.allclose(warm.probabilities, odds / odds.sum())

    pair = ImagePair(source=source, rare_classes=dict(min_pixels=100))
    for draws, _ in zip(PairSampler(pair, seed=0), range(10), strict=False):
        first, again = pair[draws]['source'], pair[draws]['source']
        assert (first['data_samples'].gt_sem_seg.data == 13).sum() > 50
        assert torch.equal(first['inputs'], again['inputs'])


def test_statistics_are_cached_until_a_file_changes(tmp_path, monkeypatch):
    rare_source(tmp_path)
    first = statistics.class_pixels(GTA5(data_root=tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(statistics, 'map_in_threads', None)
        assert np.array_equal(statistics.class_pixels(GTA5(data_root=tmp_path)), first)
    assert statistics.class_pixels(GTA5(data_root=tmp_path, classes='street')).shape == (3, 11)
    save(tmp_path / 'labels/0.png', np.full((5, 5), 8, np.uint8))
    assert statistics.class_pixels(GTA5(data_root=tmp_path))[0, :2].tolist() == [0, 25]


def test_faulty_pairs(root):
    gta5 = dict(type='GTA5', data_root=root / 'gta5')
    for arguments, message in [
        (dict(rare_classes=dict(min_pixel=1)), 'min_pixels'),
        (dict(rare_classes=True), 'must be a dict'),
        (dict(rare_classes=dict(min_pixels=10**6)), 'Lower rare_classes'),
        (
            dict(source=dict(type='MVSSynth', data_root=root / 'mvs_synth'), rare_classes={}),
            'no labels',
        ),
        (dict(target=dict(type='SYNTHIA', data_root=root / 'synthia', depth=True)), 'never read'),
    ]:
        with pytest.raises(InputError, match=message):
            ImagePair(**dict(source=gta5) | arguments)


@pytest.mark.parametrize(('ending', 'side'), [('', 512), ('_1024', 1024)])
@pytest.mark.parametrize('source', ['gta', 'synthia'])
def test_configs(source, ending, side, root, tmp_path, monkeypatch):
    (tmp_path / 'data').symlink_to(root)
    monkeypatch.chdir(tmp_path)
    cfg = Config.fromfile(CONFIGS / '_base_' / 'datasets' / f'{source}2cityscapes{ending}.py')
    cfg.train_dataloader.update(num_workers=0, batch_size=1)
    cfg.train_dataloader.dataset.target = cfg.target_dataset
    batch = next(iter(Runner.build_dataloader(cfg.train_dataloader, seed=0)))
    assert {batch[domain]['inputs'][0].shape for domain in batch} == {(3, side, side)}
    assert batch['target']['data_samples'][0].valid.data.all() == (side == 512)
    scored = Runner.build_dataloader(cfg.val_dataloader).dataset[0]
    assert scored['inputs'].shape[1] == side
    assert scored['data_samples'].gt_sem_seg.shape == (96, 128)
