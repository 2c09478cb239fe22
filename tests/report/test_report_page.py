import io
import json
import shutil
from base64 import b64decode
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
from helpers import SOURCE_ONLY, tiny_config
from image_configs import reduced
from PIL import Image

from mmuda_plugin import cli, pictures
from mmuda_plugin.engine import runs
from mmuda_plugin.report.logs import read_curves
from mmuda_plugin.report.runs import find_runs

ODD = '<img src=x> & "$x$"'


class Page(HTMLParser):
    """The page as an element tree. Tags that do not pair up fail."""

    def __init__(self, path):
        super().__init__()
        self.tree, self.open = TreeBuilder(), []
        self.feed(path.read_text())
        self.root = self.tree.close()
        self.text = ' '.join(''.join(self.root.find('body').itertext()).split())

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        self.tree.end(tag) if tag in ('meta', 'img', 'br') else self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag
        self.tree.end(tag)

    def handle_data(self, data):
        self.tree.data(data) if self.open else None

    def tables(self, label):
        return [
            [[''.join(cell.itertext()).strip() for cell in row] for row in box.iter('tr')]
            for box in self.root.iter('div')
            if box.get('aria-label', '').startswith(label)
        ]

    def images(self, alt):
        return [image for image in self.root.iter('img') if image.get('alt').startswith(alt)]


@pytest.fixture(autouse=True)
def few_features(monkeypatch):
    monkeypatch.setattr('mmuda_plugin.report.probe.FEATURES_PER_DOMAIN', 20)


@pytest.fixture(scope='module')
def trained(simulated, image_data, tmp_path_factory):
    root = tmp_path_factory.mktemp('runs')
    lidar, image = root / 'lidar' / 'run', root / 'run'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmengine.config.config.FormatCode', lambda text, **_: (text, False))
        runs.train(tiny_config(simulated, lidar, {'default_hooks.logger.interval': 1}, SOURCE_ONLY))
        runs.train(reduced('source-only_r101_gta2cityscapes', image_data, image))
    return SimpleNamespace(root=root, lidar=lidar, image=image)


def report(tmp_path, *arguments):
    cli.main(['report', *map(str, arguments), '--out', str(tmp_path / 'report.html')])
    return Page(tmp_path / 'report.html')


def test_both_modalities_give_the_scores_of_their_validation(trained, tmp_path):
    page = report(tmp_path, trained.lidar, trained.image, '--maps', 1)
    for folder, table in zip((trained.lidar, trained.image), page.tables('IoU'), strict=True):
        saved, shown = (
            json.loads((folder / 'metrics.json').read_text()),
            dict(zip(*table, strict=True)),
        )
        assert shown['Run'] == f'{folder.parent.name}/run'
        for name, iou in (saved['IoU'] | {'mIoU': saved['mIoU']}).items():
            assert shown[name] == ('\N{EN DASH}' if iou is None else f'{iou:.1f}')
    assert page.text.count('.pth, on the whole validation set') == 2
    for table in page.tables('Confusion'):
        sums = [sum(int(cell or 0) for cell in row[1:]) for row in table[1:] if len(row) > 2]
        assert sums and np.allclose(sums, 100, atol=5)
    assert len(page.images('t-SNE')) == 4 and not page.root.findall('.//ul[@class="notes"]')

    errors = page.images('The errors')[1]
    pixels = np.asarray(Image.open(io.BytesIO(b64decode(errors.get('src').partition(',')[2]))))
    right, wrong = ((pixels == colour).all(2).sum() for colour in pictures.ERROR_KEYS.values())
    assert errors.get('alt').endswith(f': {wrong / (right + wrong):.1%} wrong')
    assert all(image.get('src').startswith('data:') for image in page.root.iter('img'))
    assert not page.root.findall('.//script') + page.root.findall('.//link')


def test_an_unscored_checkpoint_of_an_unfinished_run_is_scored_on_the_sample(trained, tmp_path):
    run = shutil.copytree(trained.lidar, tmp_path / 'run')
    (run / 'iter_2.pth').rename(run / 'best_label_free_iter_1.pth')
    for path in run.glob('best_*_2.pth'):
        path.unlink()
    (log,) = run.glob('*/vis_data/scalars.json')
    log.write_text('{"loss": 3, "step": 1}\n{"label_free": 0.625, "step": 1}\n{"loss": 2, "st')
    page = report(tmp_path, run, '--maps', 0)
    ((_, row),) = page.tables('Runs')
    score = json.loads((run / 'metrics.json').read_text())['mIoU']
    assert row[1:5] == ['1 of 2, unfinished', 'best_label_free_iter_1.pth', '0.625', f'{score:.1f}']
    assert row[-1] == 'best_label_free_iter_1.pth, on all 2 files'
    assert page.images('Label-free score by iteration: run ends at 0.625')


def test_moved_data_is_named_and_found_again_without_labels(trained, simulated, tmp_path):
    run = shutil.copytree(trained.lidar, tmp_path / 'run')
    for config in run.glob('*/vis_data/config.py'):
        config.write_text(config.read_text().replace(str(simulated), str(tmp_path / 'gone')))
    page = report(tmp_path, run)
    assert f'not at {tmp_path}/gone/semantickitti. Give its place with --target-root' in page.text
    assert page.tables('IoU') and page.images('Total loss') and not page.images('The classes')

    blind = shutil.ignore_patterns('labels')
    target = shutil.copytree(simulated / 'semantickitti', tmp_path / 'target', ignore=blind)
    page = report(tmp_path, run, '--target-root', target)
    assert len(page.images('The classes')) == 2
    assert not page.images('The errors') and not page.tables('Confusion')
    assert 'the target has its predicted classes' in page.text and '--source-root' in page.text


def test_names_stay_text(tmp_path):
    (run := tmp_path / ODD).mkdir()
    write_part(run, 1, [{'mIoU': 5, f'IoU.{ODD}': 5, 'loss': 1, f'{ODD}.loss': 1, 'step': 1}])
    page = report(tmp_path, run)
    assert page.tables('IoU') == [[['Run', 'mIoU', ODD], [ODD, '5.0', '5.0']]]
    assert all(image.get('src').startswith('data:') for image in page.root.iter('img'))
    assert page.images(f'{ODD}.loss by iteration') and 'has no checkpoint' in page.text


def test_the_page_does_not_show_where_its_user_works(tmp_path, monkeypatch):
    (run := tmp_path / 'project' / 'run').mkdir(parents=True)
    monkeypatch.chdir(run.parent)
    monkeypatch.setenv('HOME', str(tmp_path))
    dataset = dict(type='ImageFolder', data_root='field', classes=str(tmp_path / 'classes.yaml'))
    write_part(run, 1, [dict(loss=1, step=1)], f'val_dataloader = dict(dataset={dataset})')
    assert 'classes=~/classes.yaml' in report(tmp_path, run).text
    assert str(tmp_path) not in (tmp_path / 'report.html').read_text()


def write_part(work_dir, number, records, config=''):
    (folder := work_dir / f'20260101_00000{number}' / 'vis_data').mkdir(parents=True)
    (folder / 'config.py').write_text(config)
    if records:
        (folder / 'scalars.json').write_text(''.join(json.dumps(row) + '\n' for row in records))


def test_curves_follow_the_history_of_the_latest_weights(tmp_path):
    def losses(value, *steps):
        return [dict(loss=value, step=step) for step in steps]

    write_part(tmp_path, 1, losses(1, 5, 500))
    write_part(tmp_path, 2, [*losses(2, 10, 20, 30), dict(mIoU=9, step=25)])
    write_part(tmp_path, 3, losses(3, 30, 40), "resume = True\nload_from = 'old/iter_20.pth'")
    write_part(tmp_path, 4, [], "load_from = 'iter_40.pth'")
    assert read_curves(tmp_path) == {'loss': {10: 2, 20: 2, 30: 3, 40: 3}}


def test_a_folder_of_stages_gives_short_distinct_names(tmp_path):
    stages = 'a/seed0-0123456789', 'a/seed1-0123456789', 'a/seed1-abcdef0123', 'b/seed0-0123456789'
    for stage in stages:
        write_part(tmp_path / stage, 1, [])
    found = find_runs([tmp_path, tmp_path / 'b'])
    assert [run.name for run in found] == ['a/seed0', *stages[1:3], 'b']


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['absent'], 'absent is not a folder'),
        (['.'], 'holds no run'),
        (['.', '--out', 'script.py'], 'script.py exists, and is not a report'),
        (['.', '--out', 'script.py/report.html'], 'cannot be written'),
        (['.', '--samples', '-1'], '--samples must be'),
        (['.', '--target-root', 'absent'], '--target-root absent is not a folder'),
    ],
)
def test_bad_input_is_refused(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'script.py').write_text('raise SystemExit')
    (tmp_path / 'weights.pth').touch()
    with pytest.raises(SystemExit, match=message):
        cli.main(['report', *arguments])
    assert (tmp_path / 'script.py').read_text() == 'raise SystemExit'
