import subprocess
import sys

import pytest
import torch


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
