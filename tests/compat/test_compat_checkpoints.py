"""Checkpoints are read as data."""

import functools
import http.server
import os
import pickle
import tarfile
import threading

import numpy as np
import pytest
import torch
from helpers import Call
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer
from mmengine.optim import OptimWrapper
from mmengine.registry import PARAM_SCHEDULERS
from mmengine.runner.checkpoint import CheckpointLoader

from mmuda_plugin.engine.spelling import constructor_arguments
from mmuda_plugin.errors import InputError


def load(path):
    return CheckpointLoader.load_checkpoint(str(path))


@pytest.mark.parametrize('as_zip', [True, False])
def test_mmengine_checkpoint_opens_without_its_config(tmp_path, as_zip):
    meta = dict(iter=np.int64(3), names=np.array(['car']), cfg=ConfigDict(a=dict(b={1})))
    weights = torch.nn.BatchNorm1d(2).half().state_dict(keep_vars=True)
    saved = dict(meta=dict(meta, config='raise'), log=HistoryBuffer([1.0, 3.0], [1, 1]), w=weights)
    torch.save(saved, tmp_path / 'a.pth', _use_new_zipfile_serialization=as_zip)
    loaded = load(tmp_path / 'a.pth')
    assert loaded['meta'] == meta and loaded['log'].statistics('mean') == 2
    torch.testing.assert_close(loaded['w'], weights)
    assert loaded['w']._metadata == weights._metadata


@pytest.mark.parametrize('as_zip', [True, False])
def test_checkpoint_runs_no_code(tmp_path, as_zip):
    marker = tmp_path / 'ran'
    for call in (
        Call(os.mkdir, (str(marker),)),
        Call(eval, (f'open({str(marker)!r}, "w")',)),
        Call(getattr, (HistoryBuffer, '__init__')),
        Call(np.ndarray, (1, 'O', bytes(8))),
        np.array([None]),
    ):
        torch.save({'state_dict': call}, tmp_path / 'a.pth', _use_new_zipfile_serialization=as_zip)
        with pytest.raises(InputError, match='could run code'):
            load(tmp_path / 'a.pth')
    assert not marker.exists()


def test_other_containers_are_refused(tmp_path):
    marker = tmp_path / 'ran'
    (tmp_path / 'pickle').write_bytes(pickle.dumps(Call(os.mkdir, (str(marker),))))
    with tarfile.open(tmp_path / 'tar', 'w') as archive:
        archive.add(tmp_path / 'pickle', 'storages')
    torch.jit.save(torch.jit.trace(torch.nn.ReLU(), torch.ones(1)), tmp_path / 'script')
    for name in 'pickle', 'tar', 'script':
        with pytest.raises(InputError, match=f'{name} is cut short, is not a checkpoint'):
            load(tmp_path / name)
    assert not marker.exists()


def test_download_is_read_as_data(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'home'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    torch.save({'a': torch.ones(2)}, tmp_path / 'good.pth')
    torch.save({'a': Call(os.mkdir, (str(tmp_path / 'ran'),))}, tmp_path / 'bad.pth')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        assert load(f'http://127.0.0.1:{server.server_port}/good.pth')['a'].tolist() == [1, 1]
        with pytest.raises(InputError, match='could run code'):
            load(f'http://127.0.0.1:{server.server_port}/bad.pth')
        server.shutdown()
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('kept', [0, 10, 500])
def test_truncated_checkpoint(tmp_path, kept):
    torch.save({'a': torch.zeros(999)}, tmp_path / 'a.pth')
    os.truncate(tmp_path / 'a.pth', kept)
    with pytest.raises(InputError, match=r'a\.pth is cut short'):
        load(tmp_path / 'a.pth')


def test_state_of_every_scheduler_opens(tmp_path):
    needed = dict(
        step_size=2, milestones=[2], gamma=0.5, T_max=4, eta_max=1, eta_min=0, periods=[4], end=9
    )
    for name, kind in PARAM_SCHEDULERS.module_dict.items():
        optimizer = OptimWrapper(torch.optim.SGD([torch.zeros(1)], lr=0.1, momentum=0.9))
        arguments = needed | {'param_name': 'lr'} if name.endswith('Scheduler') else needed
        taken = constructor_arguments(kind) & arguments.keys()
        state = kind(optimizer, **{key: arguments[key] for key in taken}).state_dict()
        torch.save(state, tmp_path / 'a.pth')
        assert load(tmp_path / 'a.pth').keys() == state.keys(), name
