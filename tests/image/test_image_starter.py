"""``mmuda init image`` writes a config that trains as it is."""

import numpy as np
import pytest
from helpers import QUICK
from image_helpers import save, scene
from mmengine.registry import DATASETS, MODELS, init_default_scope
from PIL import Image

from mmuda_plugin import cli
from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.export.configs import student_config
from mmuda_plugin.export.folder import write_export
from mmuda_plugin.image.pseudo_label import pseudo_label

COLOURS = np.uint8([[10, 200, 30], [0, 0, 250], [255, 128, 0]])


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """A source with colour masks and no class map, and a target of all sizes with no masks."""
    monkeypatch.chdir(tmp_path)
    for index, (rows, columns) in enumerate([(96, 128), (96, 128), (96, 70), (20, 128)]):
        image, classes, _ = scene(index)
        save(tmp_path / f'farm/images/{index}.jpg', image)
        save(tmp_path / f'farm/masks/{index}.png', Image.fromarray(COLOURS[classes % 3]))
        save(tmp_path / f'field/{index % 2}/{index}.PNG', image[:rows, :columns, 0])
    return tmp_path


def init(size='--small', options=()):
    cli.main(['init', 'image', '--source', 'farm', '--target', 'field', size])
    return load_config('my_image.py', dict(options))


def test_it_trains_and_labels_with_no_target_labels(folders):
    options = {'train_cfg.max_iters': 2, 'model.student.backbone.init_cfg': None}
    cfg = init(options=QUICK | options | {'log_level': 'ERROR'})
    assert len((folders / 'my_image.py').read_text().splitlines()) < 45
    assert cfg.model.student.decode_head.num_classes == 3 and cfg.crop == (64, 64)
    assert 'at_most' in cfg.val_dataloader.dataset and 'at_most' not in cfg.test_dataloader.dataset
    assert runs.train(cfg).iter == 2
    pseudo_label(cfg, cfg.work_dir, 'maps', 'field')
    assert Image.open('maps/labels/1/3.png').size == (128, 20)


def test_a_partly_labelled_target_is_scored_in_its_own_ids(folders):
    (folders / 'farm/classes.yaml').write_text("a: '#0ac81e'\nb: '#0000fa'\nc: '#ff8000'")
    (folders / 'field/classes.yaml').write_text('c: 1\nb: 2\na: 3')
    save(folders / 'field/0/0_mask.png', np.ones((96, 128), np.uint8))
    save(folders / 'farm/images/extra.jpg', scene(0)[0])
    cfg = init('--full')
    pair, scored = (
        DATASETS.build(part.dataset) for part in (cfg.train_dataloader, cfg.val_dataloader)
    )
    assert [len(part) for part in (*pair.domains.values(), scored)] == [4, 4, 1]
    assert (scored.load(0)['gt_seg_map'] == 2).all()
    assert 'feature_distance' not in cfg.model.objectives


def test_target_masks_that_do_not_fit_are_reported_and_unused(folders, capsys):
    save(folders / 'field/0/0_mask.png', np.ones((96, 128), np.uint8))
    assert init().val_dataloader.dataset.labelled is False
    assert "target's masks are not used" in capsys.readouterr().out


def test_black_and_white_masks_have_two_classes(folders):
    for index in range(4):
        save(folders / f'farm/masks/{index}.png', np.uint8(scene(index)[1] % 2 * 255))
    assert DATASETS.build(init().train_dataloader.dataset).metainfo['label_ids'] == [0, 255]


def test_cvat_s_list_names_the_classes_of_the_config_and_its_export(folders):
    lines = [f'{name}:{r},{g},{b}::\n' for name, (r, g, b) in zip('abc', COLOURS, strict=True)]
    (folders / 'farm/labelmap.txt').write_text(''.join(lines))
    cfg = init()
    init_default_scope('mmseg')
    write_export(cfg, MODELS.build(student_config(cfg)), None, folders / 'out')
    (folders / 'farm').rename('gone')
    scored = load_config('out/config.py', target_root='gone').test_dataloader.dataset
    assert DATASETS.build(scored).metainfo['classes'] == ['a', 'b', 'c']


def test_one_rare_image_does_not_take_every_draw(folders):
    for index in range(30):
        image, classes, _ = scene(index)
        save(folders / f'farm/images/{index}.jpg', image)
        save(folders / f'farm/masks/{index}.png', np.uint8(classes % (2 if index else 3)))
    assert init().train_dataloader.dataset.rare_classes is None


def test_masks_may_be_named_on_the_command_line(folders):
    (folders / 'farm/masks').rename(folders / 'farm/drawn')
    flags = ['--source-options', 'masks=drawn', '--small']
    cli.main(['init', 'image', '--source', 'farm', '--target', 'field', *flags])
    source = DATASETS.build(load_config('my_image.py').train_dataloader.dataset.source)
    assert len(source) == 4 and '/drawn/' in source.get_data_info(0)['seg_map_path']


def test_predictions_inside_the_target_are_not_its_masks(folders):
    save(folders / 'field/out/labels/0/0.png', Image.fromarray(COLOURS[scene(0)[1] % 3]))
    (folders / 'field/out/predictions.json').write_text('{}')
    validated = DATASETS.build(init().val_dataloader.dataset)
    assert len(validated) == 4 and not validated.labelled
