import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from mmengine.logging import HistoryBuffer
from mmengine.runner.checkpoint import CheckpointLoader

from mmuda_plugin.errors import InputError

needs_safe_loader = pytest.mark.skipif(torch.__version__ < '2.6', reason='needs torch 2.6')


def python(code):
    return subprocess.run([sys.executable, '-c', code], capture_output=True, text=True)


def test_import_and_help_are_light():
    code = 'import sys, mmuda_plugin.cli; print({"torch", "mmengine", "numba"} & {*sys.modules})'
    assert python(code).stdout.strip() == 'set()'


def test_no_mmcv_gives_the_install_line():
    code = 'import sys; sys.modules["mmcv"] = None; import mmuda_plugin.cli as c; c.main(["demo"])'
    assert python(code).stderr.strip().endswith('Run: pip install mmcv-lite==2.1.0')


def test_missing_operator_raises_only_when_called():
    from mmcv import _ext
    from mmcv.ops import nms

    if hasattr(_ext, '__file__'):
        pytest.skip('needs mmcv-lite')
    with pytest.raises(RuntimeError, match='mim install mmcv'):
        nms(torch.ones(1, 4), torch.ones(1), 0.5)


@needs_safe_loader
def test_mmengine_checkpoint_opens_without_its_config(tmp_path):
    saved = dict(meta=dict(iter=np.int64(3), config='raise'), log=HistoryBuffer([1.0, 3.0], [1, 1]))
    torch.save(saved, tmp_path / 'a.pth')
    loaded = CheckpointLoader.load_checkpoint(str(tmp_path / 'a.pth'))
    assert loaded['meta'] == {'iter': 3} and loaded['log'].statistics('mean') == 2


class Call:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@needs_safe_loader
def test_checkpoint_runs_no_code(tmp_path):
    marker = tmp_path / 'ran'
    for call in Call(os.mkdir, (str(marker),)), Call(getattr, (HistoryBuffer, '__init__')):
        torch.save({'state_dict': call}, tmp_path / 'a.pth')
        with pytest.raises(InputError, match='could run code'):
            CheckpointLoader.load_checkpoint(str(tmp_path / 'a.pth'))
    assert not marker.exists()


@needs_safe_loader
@pytest.mark.parametrize('kept', [0, 10, 500])
def test_truncated_checkpoint(tmp_path, kept):
    torch.save({'a': torch.zeros(999)}, tmp_path / 'a.pth')
    os.truncate(tmp_path / 'a.pth', kept)
    with pytest.raises(InputError, match=r'a\.pth is cut short'):
        CheckpointLoader.load_checkpoint(str(tmp_path / 'a.pth'))
