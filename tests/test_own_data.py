"""docs/own-data.md, followed word for word in a folder outside the checkout."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from image_helpers import save, scene
from PIL import Image
from scan_folders import write_scan

from mmuda_plugin.cli import main
from mmuda_plugin.simulate import Lidar, make_street, scan

PAGE = (ROOT / 'docs' / 'own-data.md').read_text()
IDS = np.array([0, 10, 40, 44, 50], np.uint8)


def write_scans():
    street, rng = make_street(0), np.random.default_rng(0)
    for number, pose in enumerate(street.poses[:2]):
        points = scan(street, Lidar.uniform(16, columns=120), pose, rng).points
        write_scan(Path(f'source/scans/{number}.pcd'), points)
        Path('source/labels').mkdir(exist_ok=True)
        IDS[rng.integers(5, size=len(points))].astype('<u4').tofile(f'source/labels/{number}.label')
        points = scan(street, Lidar.uniform(32, columns=120), pose, rng).points
        write_scan(Path(f'target/{number}.laz'), points)
    return lambda folder: np.fromfile(f'{folder}/labels/1.label', '<u4'), (len(points),)


def write_images():
    for number in range(2):
        image, classes, _ = scene(number)
        save(Path(f'source/images/{number}.jpg'), image)
        save(Path(f'source/masks/{number}.png'), Image.fromarray(IDS[classes % 5]))
        save(Path(f'target/{number}.jpg'), image // 2)
    return lambda folder: np.asarray(Image.open(f'{folder}/labels/1.png')), classes.shape


@pytest.mark.parametrize('modality, write', [('lidar', write_scans), ('image', write_images)])
def test_from_two_folders_to_an_exported_model(modality, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read, shape = write()
    Path('source/classes.yaml').write_text(re.search(r'```yaml\n(.*?)```', PAGE, re.S)[1])
    # The run is short, on any device, and downloads nothing.
    short = ['train_cfg.max_iters=2', 'model.student.backbone.init_cfg=None', 'log_level=ERROR']
    more = {'init': ['--small'], 'train': ['--cfg-options', *short]}
    lines = re.findall(r'^mmuda (.*)', PAGE.replace('my_lidar', f'my_{modality}'), re.M)
    commands = [shlex.split(line, comments=True) for line in lines]
    commands = [words for words in commands if words[0] != 'init' or words[1] == modality]
    assert [words[0] for words in commands] == ['init', 'check', 'train', 'predict', 'export']
    for words in commands:
        main(words + more.get(words[0], []))

    work_dir = Path('work_dirs', f'my_{modality}')
    assert list(json.loads((work_dir / 'metrics.json').read_text())) == ['label_free', 'share']
    assert len(list(work_dir.glob('best_label_free_iter_*.pth'))) == 1
    labels = read('predictions')
    assert labels.shape == shape and set(labels.flat) <= {10, 40, 50}
    Path('source').rename('gone')
    main(['predict', 'exported/config.py', 'exported', 'target', '--out', 'again'])
    assert np.array_equal(read('again'), labels)
