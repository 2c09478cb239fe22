"""Class maps and split lists, as people write them."""

from pathlib import Path

import numpy as np
import pytest
from mmengine.config import Config

from mmuda_plugin.engine.class_map import read_class_map
from mmuda_plugin.engine.split_list import pick_split
from mmuda_plugin.engine.starters import Starter, draft_class_map
from mmuda_plugin.errors import InputError

KITTI = """
name: "kitti"
labels: {0 : "unlabeled", 10: "car", 13: "bus", 20: "other-vehicle", 52: "wall", 252: "moving-car"}
color_map: {0: [0, 0, 0], 10: [245, 150, 100], 13: [250, 80, 100], 20: [255, 0, 0]}
content: {0: 0.01}
learning_map: {0: 0, 10: 1, 13: 2, 20: 2, 52: 0, 252: 1}
learning_map_inv: {0: 0, 1: 10, 2: 20}
learning_ignore: {0: True, 1: False, 2: False}
split: {train: [0, 08]}
"""


@pytest.fixture
def saved(tmp_path):
    def save(text, name='classes.yaml'):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def test_semantic_kitti_file(saved):
    found = read_class_map(saved(KITTI))
    assert found.metainfo == dict(
        classes=['car', 'other-vehicle'], palette=[(100, 150, 245), (0, 0, 255)], label_ids=[10, 20]
    )
    assert found.from_ids(np.array([252, 13, 52, 0, 10]), 'f').tolist() == [0, 1, 255, 255, 0]
    with pytest.raises(InputError, match=r'scan has the label ids \[-1, 11, 999\].*classes.yaml'):
        found.from_ids(np.array([10, 999, 11, -1]), 'scan')


def test_synlidar_file_may_reuse_colours(saved):
    text = (
        'labels: {0: unlabeled, 1: a, 2: b}\ncolor_map: {1: [0, 0, 9], 2: [0, 0, 9]}\nmap_2_x: {}'
    )
    found = read_class_map(saved(text))
    assert (found.ids, found.palette, found.colours) == ({0: 255, 1: 0, 2: 1}, ((9, 0, 0),) * 2, {})


@pytest.mark.parametrize(
    'text',
    [
        '0: void\n1: no\n010: "null"\n2: no',
        'no: [1, 2]\nnull: 010\nignore: 0',
        '\ufeffClasses:\r\n  no: {ids: [1, 2]}\r\n  null: 10.0\r\nIgnore: [0]\r\n',
        'names: {0: sky, 1: no, 2: No, 10: null}\nignore: [sky]'.encode('utf-16'),
        '- {name: no, ids: [1, 2]}\n- {name: null, id: 10}\n- {name: unlabelled, id: 0}',
    ],
)
def test_forms_agree(saved, text):
    found = read_class_map(saved(text))
    assert (found.classes, found.label_ids) == (('no', 'null'), (1, 10))
    assert found.ids == {0: 255, 1: 0, 2: 0, 10: 1}


def test_triples_are_colours_only_where_masks_can_be(saved):
    path = saved('a: [1, 2, 3]\nb: [4, 5, 6]\nignore: [7, 8, 9]')
    assert read_class_map(path, colour_masks=False).ids == {
        n + 1: (0, 1, 255)[n // 3] for n in range(9)
    }
    mask = np.array([[[4, 5, 6], [7, 8, 9], [1, 2, 3]]], np.uint8)
    assert read_class_map(path).from_colours(mask, 'm').tolist() == [[1, 255, 0]]
    with pytest.raises(InputError, match='#030201'):
        read_class_map(path).from_colours(mask[..., ::-1], 'm')


def test_second_map_takes_the_order_of_the_first(saved):
    first = saved('[road, car, bus]')
    found = read_class_map(first, saved('Car: 5\nbus: []\nroad: [0, 7]', 'other.yaml'))
    assert (found.classes, found.ids) == (('road', 'car', 'bus'), {5: 1, 0: 0, 7: 0})
    assert found.label_ids == (0, 5, 1)
    with pytest.raises(InputError, match=r"only one has \['bus', 'van'\]"):
        read_class_map(first, saved('[road, car, van]', 'other.yaml'))


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('a: 1\nb: 2\na: 3', 'line 3: a is there twice'),
        ('1: a\n01: b', '1 stands for each of'),
        ('a: #ff0000\nb: #00ff00', 'in quotes'),
        ('a:1\nb:2', 'with the space'),
        ('classes:\n\ta: 1', 'indent with plain spaces'),
        ('classes: [a, b]\nignroe: 0', 'nothing reads'),
        ('a: 1\nb: 2\nignore: c', 'no class'),
        ('a: 1.5\nb: 2', 'not an id'),
        ('a: &x [1]\nb: *x', 'alias'),
        ('format_version: 2\nclasses: [a, b]', 'Upgrade'),
        (KITTI.replace('2: 20}', '2: 52}'), 'learning_map_inv sends 2 to 52'),
        (str(list(map('c{}'.format, range(300)))), '300 classes'),
        (b'a: 1\nstra\xdfe: 2', 'UTF-8'),
        ('', 'no classes'),
    ],
    ids=lambda value: value[:20],
)
def test_faults_name_their_cause(saved, text, message):
    with pytest.raises(InputError, match=rf'classes\.yaml.*{message}'):
        read_class_map(saved(text))


def test_draft_reads_back(saved):
    text, count = draft_class_map([7, 255, 0, -1])
    assert (read_class_map(saved(text)).ids, count) == ({0: 0, 7: 1, 255: 255, -1: 255}, 2)
    # Among its neighbours, as in SemanticKITTI, 255 is a class.
    assert draft_class_map([10, 254, 255])[1] == 3


def test_text_stays_text_in_a_config(saved):
    text = 'C:\\new\'s "{{ fileDirname }}" {{$HOME:x}} {{_base_.model}}\n\u00e9'
    starter = Starter('_base_/default_runtime.py', dict(data=dict(root=text, path=Path(text))))
    cfg = Config.fromfile(saved(starter.config_text(), 'text.py'))
    assert cfg.data == dict(root=text, path=text)


FILES = [
    Path('/data', name) for name in ('00/000007.bin', '00/a b.bin', '08/000007.bin', '08/9.bin')
]


@pytest.mark.parametrize(
    ('text', 'places'),
    [
        ('a b\n08/9\n', [1, 3]),
        ('\ufeffMy scans\r\n\r\n"A B.BIN";x\r\n.\\08\\9.bin\r\n# 00\r\n;;\r\n', [1, 3]),
        ('scan,label\n/old/place/08/000007.bin,x\n00/7 labels/7\n00/7', [0, 2]),
        ('08', [2, 3]),
        ('label,scan\nl/9.label,08/9.bin', [3]),
    ],
)
def test_split_lists(saved, text, places):
    assert pick_split(saved(text, 'list.txt'), FILES, '/data') == [FILES[n] for n in places]


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('000007', 'line 1.*more of its path'),
        ('9\nlost', r"'lost' \(line 2\)"),
        ('000008\n9', 'line 1'),
        ('\n', 'none'),
        ('9'.encode('utf-16'), 'UTF-8'),
    ],
)
def test_split_list_faults(saved, text, message):
    with pytest.raises(InputError, match=message):
        pick_split(saved(text, 'list.txt'), FILES, '/data')


def test_a_heading_may_be_a_folders_name(saved):
    files = [Path('/data', name) for name in ('day/1.png', 'day/2.png', 'night/3.png')]
    assert pick_split(saved('day\n2.png', 'list.txt'), files, '/data') == files[1:2]
    assert pick_split(saved('day\nnight', 'list.txt'), files, '/data') == files
