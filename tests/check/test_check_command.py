"""``mmuda check`` on tiny data sets, sound and spoilt."""

import json
import shlex
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import CONFIGS, NARROW, QUICK
from image_helpers import SKY, VOID, save, scene
from mmengine.config import Config
from mmengine.registry import DATASETS, MODELS
from PIL import Image

from mmuda_plugin import cli, pictures
from mmuda_plugin.check import findings
from mmuda_plugin.check.charts import class_chart
from mmuda_plugin.check.scan_advice import suggest_translator
from mmuda_plugin.check.scan_figures import Domain
from mmuda_plugin.engine.config import load_config, parse_options
from mmuda_plugin.simulate import Lidar, write_scans

RECIPE = CONFIGS / 'recommended' / 'recommended_minkunet34_synlidar2semantickitti.py'
PAIR = 'train_dataloader.dataset'


@pytest.fixture
def undrawn(monkeypatch):
    """Rendering takes most of a tiny check's time."""
    monkeypatch.setattr(findings, 'encode', lambda figure: b'')


@pytest.fixture
def check(tmp_path, capsys):
    def run(config, *flags):
        error, out = None, tmp_path / 'out'
        try:
            cli.main(['check', str(config), '--out', str(out), *flags])
        except SystemExit as stop:
            error = stop.code
        summary = json.loads((out / 'summary.json').read_text())
        text, warnings = capsys.readouterr().out, '\n'.join(summary['warnings'])
        return SimpleNamespace(error=error, text=text, summary=summary, warnings=warnings, out=out)

    return run


def write_config(path, base, **settings):
    lines = [f'{key} = {value!r}\n' for key, value in {'_base_': str(base), **settings}.items()]
    path.write_text(''.join(lines))
    return path


def loaders(source, target, validation, **pair):
    scored = dict(dataset=validation)
    return dict(
        train_dataloader=dict(dataset=dict(source=source, target=target, **pair)),
        val_dataloader=scored,
        test_dataloader=scored,
    )


def scan_config(root, **pair):
    source, target = (dict(data_root=str(root / name)) for name in ('synlidar', 'semantickitti'))
    return write_config(root / 'scans.py', RECIPE, **loaders(source, target, target, **pair))


def points(path):
    return np.fromfile(path, '<f4').reshape(-1, 4)


@pytest.fixture(scope='module')
def sensors(tmp_path_factory):
    """A dense source, and a sparse target that is mounted higher and looks further up."""
    root = tmp_path_factory.mktemp('sensors')
    source = Lidar.uniform(64, columns=120)
    target = Lidar.uniform(16, (-16, 14), columns=120, height=2.4)
    write_scans(root / 'synlidar', source, layout='synlidar', sequences=['00'], frames=3, seed=1)
    names = dict(layout='semantickitti', sequences=['00', '08'])
    write_scans(root / 'semantickitti', target, **names, frames=2, seed=2)
    return root


@pytest.fixture
def scans(sensors, tmp_path):
    return shutil.copytree(sensors, tmp_path / 'data')


def test_scans_are_compared_without_the_targets_labels(scans, check):
    for path in (scans / 'semantickitti').rglob('00/labels/*'):
        path.write_text('never opened')
    result = check(scan_config(scans))
    summary = result.summary
    assert result.error is None
    assert [part['files'] for part in summary['data_sets'].values()] == [3, 2, 2]
    assert [each['beams'] for each in summary['domains'].values()] == [64, 16]
    assert (summary['denser'], summary['translator']) == ('source', True)
    assert list(summary['class_shares']) == ['source']
    clouds = [points(path)[:, :3] for path in (scans / 'synlidar').rglob('*.bin')]
    cells = [len(np.unique(np.floor(cloud / np.float64(0.2)), axis=0)) for cloud in clouds]
    assert summary['domains']['source']['voxels']['0.2'] == pytest.approx(np.mean(cells))
    for words in "LaserMix's inclination is -25 to 3", 'over the ground', 'has no label of':
        assert words in result.warnings
    assert len(summary['files']) == 5
    for name in summary['files']:
        assert np.array(Image.open(result.out / name)).std() > 10


@pytest.mark.parametrize('pair', [{}, {'translator': None}])
def test_the_suggestions_load_in_both_forms(scans, check, undrawn, pair):
    config = scan_config(scans, **pair)
    result = check(config)
    (pasted := scans / 'pasted.py').write_text(
        result.text.partition('new config:')[2].partition('or add this')[0]
    )
    flags = next(line for line in result.text.splitlines() if line.startswith('--cfg-options'))
    cfg = load_config(pasted, NARROW | QUICK)
    other = load_config(config, NARROW | QUICK | parse_options(shlex.split(flags)[1:]))
    assert (cfg.model, cfg.train_dataloader) == (other.model, other.train_dataloader)

    data, model = DATASETS.build(cfg.train_dataloader.dataset), MODELS.build(cfg.model)
    size = result.summary['voxel_size']
    assert data[0]['source']['inputs']['voxels'].voxel_size == size
    assert model.student.data_preprocessor.voxel_size == size
    assert check(pasted).summary['suggested'] == {}
    assert data.translator.kept_beams.sum() == 16
    assert model.objectives['self_training'].mixer.inclination == [-25, 14]


def test_all_faulty_scans_are_listed_and_the_rest_is_drawn(scans, check, undrawn):
    source, target = scans / 'synlidar' / '00', next(scans.rglob('sequences'))
    for number in range(5):
        shutil.copy(source / 'velodyne' / '000000.bin', source / 'velodyne' / f'a {number}.bin')
    (target / '00' / 'velodyne' / '\x1b[2J\n.bin').write_bytes(b'cut')
    (target / '08' / 'labels' / '000001.label').write_bytes(b'cut short')
    shutil.copy(source / 'velodyne' / '000001.bin', target / '00' / 'velodyne' / 'copy.bin')
    options = 'model.student.decode_head.num_classes=3', f'{PAIR}.voxelize.voxel_size=0.1'
    result = check(scan_config(scans, translator=None), '--cfg-options', *options)
    found = [(problem['where'], problem['count']) for problem in result.summary['problems']]
    assert found == [('source', 5), ('target', 1), ('validation', 1), ('config', 1), ('config', 1)]
    assert '9 problems' in result.error
    listed = (result.out / 'problems.txt').read_text()
    assert all(f'a {number}.' in listed for number in range(5))
    assert 'and 2 more' in result.text and 'a 4.' not in result.text
    assert '\x1b' not in result.text + listed and r'\x1b[2J\n.bin' in result.text
    assert 'source and target sets share 1 scan,' in result.warnings
    assert 'samples.png' in result.summary['files']


def test_intensity_scales_matter_only_as_an_input(scans, check, undrawn):
    for path in (scans / 'semantickitti').rglob('*.bin'):
        (points(path) * np.float32([1, 1, 1, 255])).tofile(path)
    config = scan_config(scans, translator=None)
    assert 'Intensity' not in check(config).warnings
    option = 'model.student.data_preprocessor.features=x,y,intensity'
    assert 'Intensity spans' in check(config, '--cfg-options', option).warnings


def test_nothing_is_suggested_in_a_wrong_unit(scans, check, undrawn):
    for path in (scans / 'semantickitti').rglob('*.bin'):
        (points(path) * 100).tofile(path)
    result = check(scan_config(scans, translator=None))
    assert 'must be in metres' in result.warnings and not result.summary['suggested']


@pytest.fixture
def images(tmp_path):
    """Folders of images, of which the target's are darker, smaller and grey."""
    for number in range(5):
        image, classes, _ = scene(number)
        save(tmp_path / 'source' / 'images' / f'{number}.png', image)
        ids = np.where(classes == VOID, 255, classes == SKY).astype(np.uint8)
        save(tmp_path / 'source' / 'masks' / f'{number}.png', ids)
        grey = cv2.cvtColor(scene(10 + number)[0], cv2.COLOR_BGR2GRAY)
        save(tmp_path / 'target' / f'{number}.png', grey[:64] // 3)
    (tmp_path / 'classes.yaml').write_text('0: rest\n1: sky\n2: $\\nosuch$\n255: ignore\n')
    crop = [dict(type='RandomCropView', size=(64, 64))]
    folder = dict(_delete_=True, type='ImageFolder', classes=str(tmp_path / 'classes.yaml'))
    source, target = (
        dict(folder, data_root=str(tmp_path / name), pipeline=crop) for name in ('source', 'target')
    )
    return write_config(
        tmp_path / 'images.py',
        CONFIGS / 'small' / 'dacs_day2dusk.py',
        model=dict(student=dict(decode_head=dict(num_classes=3))),
        **loaders(source, target, dict(target, pipeline=[]), rare_classes=dict(min_pixels=10)),
    )


def test_images_are_compared(images, check):
    result = check(images)
    assert result.error is None
    classes = np.array([scene(number)[1] for number in range(5)])
    sky = np.mean(classes[classes != VOID] == SKY)
    shares = {'rest': 1 - sky, 'sky': sky, r'$\nosuch$': 0}
    assert result.summary['class_shares'] == {'source': pytest.approx(shares)}
    source, target = result.summary['domains'].values()
    assert (source['sizes'], target['sizes']) == ({'128x96': 5}, {'128x64': 5})
    colour = np.mean([scene(number)[0] for number in range(5)], (0, 1, 2))[::-1]
    assert source['mean_rgb'] == pytest.approx(colour, abs=0.01)
    for words in r'no label of $\nosuch$', 'half as bright', "target's images are grey":
        assert words in result.warnings
    assert result.summary['files'] == ['classes.png', 'sizes.png', 'colours.png', 'samples.png']


def test_missing_masks_hide_no_other_fault(images, check, undrawn):
    root = images.parent
    for name in '0.png', '3.png':
        (root / 'source' / 'masks' / name).unlink()
    save(root / 'source' / 'masks' / '1.png', np.full((96, 128), 77, np.uint8))
    # Damage inside the compressed data, which no header shows.
    content = bytearray((root / 'target' / '2.png').read_bytes())
    content[200:900] = bytes(700)
    (root / 'target' / '2.png').write_bytes(content)
    result = check(images)
    found = [(problem['where'], problem['count']) for problem in result.summary['problems']]
    assert found == [('source', 2), ('source', 1), ('target', 1)]
    assert result.error and 'samples.png' in result.summary['files']


def test_only_an_earlier_checks_files_are_replaced(images, check, undrawn, tmp_path):
    lost = check(images, '--source-root', str(tmp_path / 'nowhere'))
    assert 'nowhere' in (lost.out / 'problems.txt').read_text()
    assert 'colours.png' in lost.summary['files']
    (lost.out / 'classes.png').write_text('mine')
    assert 'not from an earlier check' in check(images).error
    assert (lost.out / 'classes.png').read_text() == 'mine'
    (lost.out / 'classes.png').unlink()
    assert check(images).error is None
    assert not (lost.out / 'problems.txt').exists()


def test_target_labels_are_read_on_request(images, check, undrawn):
    result = check(images, '--target-labels', '--target-root', str(images.parent / 'source'))
    assert result.summary['class_shares']['target'] == result.summary['class_shares']['source']
    assert 'source and target sets share 5 images' in result.warnings


def test_names_are_no_formulas():
    figure = class_chart(['$x^2$', 'two\nlines'], {'source': np.array([1.0, 0.0])})
    pictures.render(figure)
    names = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert names == [r'\$x^2\$', r'two\nlines']


def test_a_scan_folder_is_told_its_beams(scans, check, undrawn):
    """The source is the 16-beam sensor here, whose count a ScanFolder does not know."""
    for name, root in ('source', 'semantickitti'), ('target', 'synlidar'):
        (scans / name).mkdir()
        for number, path in enumerate(sorted((scans / root).rglob('*.bin'))):
            cloud = points(path)
            np.save(scans / name / f'{number}.npy', np.c_[cloud, cloud[:, 2] > -1])
    (scans / 'source' / '1.npy').write_bytes(b'cut')
    (scans / 'classes.yaml').write_text('0: ground\n1: rest\n')
    folder = dict(_delete_=True, type='ScanFolder', classes=str(scans / 'classes.yaml'))
    folder['columns'] = ['x', 'y', 'z', 'intensity', 'label']
    source, target = (dict(folder, data_root=str(scans / name)) for name in ('source', 'target'))
    settings = loaders(source | {'max_scans': 4}, target, target | {'labelled': False})
    model = dict(student=dict(decode_head=dict(num_classes=2)))
    config = write_config(scans / 'folders.py', RECIPE, model=model, **settings)
    tables = [f'{PAIR}.translator.{name}_table=None' for name in ('source', 'target')]
    summary = check(config, '--cfg-options', *tables).summary
    assert [problem['where'] for problem in summary['problems']] == ['source']
    assert (summary['denser'], summary['suggested'][f'{PAIR}.source.beams']) == ('target', 16)
    assert 'samples.png' in summary['files']


@pytest.mark.parametrize('seen', [(16, None), (None, 16)])
def test_one_count_of_beams_alone_is_not_suggested(seen):
    """The translator would drop or add beams to match the other folder's default of 64."""
    folder = dict(type='ScanFolder')
    pair = dict(source=folder, target=folder, translator=dict(fill=True))
    domains = {
        name: Domain(1, 9, {0.1: np.ones(11)}, np.ones(1), SimpleNamespace(beams=beams), 64)
        for name, beams in zip(('source', 'target'), seen, strict=True)
    }
    found, cfg = findings.Findings(), Config(dict(train_dataloader=dict(dataset=pair)))
    suggest_translator(found, cfg, domains, 0.1, dict.fromkeys(domains))
    assert not (found.settings or found.warnings)
