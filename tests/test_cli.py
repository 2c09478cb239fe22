import json
import subprocess
import sys

import pytest
from helpers import CVKD, NARROW, ROOT
from matplotlib.image import imread

from mmuda_plugin.cli import main
from mmuda_plugin.simulate import Lidar, presets


def tool(name, *arguments):
    command = [sys.executable, ROOT / 'tools' / f'{name}.py', *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def arguments(source, target, work_dir):
    options = [f'{key}={value}' for key, value in NARROW.items()] + ['train_cfg.max_iters=2']
    folders = ['--source-root', source, '--target-root', target, '--work-dir', work_dir]
    return [*map(str, folders), '--cfg-options', *options]


def test_train_then_test(simulated, tmp_path):
    flags = arguments(simulated / 'synlidar', simulated / 'semantickitti', tmp_path)
    trained = tool('train', CVKD, '--seed', '3', '--resume', *flags)
    assert trained.returncode == 0, trained.stderr
    assert 'engine: ' in trained.stdout and 'traffic-sign |' in trained.stdout
    scores = json.loads((tmp_path / 'metrics.json').read_text())
    (tmp_path / 'metrics.json').unlink()
    main(['test', str(CVKD), str(tmp_path / 'iter_2.pth'), *flags])
    assert json.loads((tmp_path / 'metrics.json').read_text()) == scores


def test_help_does_not_invite_mims_gpu_flag():
    text = tool('train', '-h').stdout
    assert '--launcher' in text and '--gpus' not in text


def test_help_imports_nothing_heavy():
    command = [sys.executable, '-X', 'importtime', '-m', 'mmuda_plugin', 'run', '--help']
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert '--seeds' in done.stdout
    assert not {'torch', 'numpy', 'mmengine'} & set(done.stderr.split())


def test_a_workers_error_is_one_line(simulated, tmp_path):
    # SemanticKITTI's label ids are not SynLiDAR's. Unchecked, that shows once a worker reads them.
    flags = arguments(simulated / 'semantickitti', simulated / 'semantickitti', tmp_path)
    flags.append('train_dataloader.dataset.source.check_files=False')
    with pytest.raises(SystemExit, match=r'^error: \S+\.label has the label ids [^\n]*$'):
        main(['train', str(CVKD), *flags])


def test_demo_can_be_repeated(tmp_path, monkeypatch, capsys):
    for name, beams in ('sim16', 16), ('sim64', 64):
        small = presets.PRESETS[name]._replace(lidar=Lidar.uniform(beams, columns=90), frames=1)
        monkeypatch.setitem(presets.PRESETS, name, small)
    for simulates in True, False:
        main(['demo', '--work-dir', str(tmp_path), '--iterations', '2'])
        printed = capsys.readouterr()
        assert ('Simulating' in printed.err) == simulates
        assert ('CVKD-UDA: already trained' in printed.err) != simulates
        for method in 'source-only', 'cvkd':
            score = json.loads((tmp_path / method / 'metrics.json').read_text())['mIoU']
            assert f'{score:.1f}' in printed.out
    assert imread(tmp_path / 'predictions.png').std() > 0


def test_image_demo_can_be_repeated(tmp_path, monkeypatch, capsys):
    for name in 'demo-day', 'demo-dusk':
        preset = presets.PRESETS[name]
        small = preset._replace(streets=dict.fromkeys(preset.streets, 1), frames=2)
        monkeypatch.setitem(presets.PRESETS, name, small)
    for iterations in '2', '1':
        main(['demo', 'image', '--work-dir', str(tmp_path), '--iterations', iterations])
        score = json.loads((tmp_path / 'ganda' / 'metrics.json').read_text())['mIoU']
        assert f'GANDA stage 2   {score:5.1f}' in capsys.readouterr().out
    assert all(imread(tmp_path / f'{name}.png').std() > 0 for name in ('predictions', 'geometry'))


def test_simulate_leaves_other_data_alone(tmp_path):
    (tmp_path / 'notes.txt').write_text('mine')
    with pytest.raises(SystemExit, match='already holds other data'):
        main(['simulate', 'sim16', '--out', str(tmp_path)])
    assert [path.name for path in tmp_path.iterdir()] == ['notes.txt']
