import os
from pathlib import Path

import pytest
import torch
from helpers import KITTI
from hypothesis import settings
from image_folders import write_adverse
from image_helpers import write_image_data
from mmengine.logging import MessageHub
from mmengine.registry import init_default_scope

import mmuda_plugin
from mmuda_plugin.simulate import Lidar, write_scans

mmuda_plugin.register_all_modules()
if not torch.cuda.is_available():
    os.environ['TRITON_INTERPRET'] = '1'
settings.register_profile('quick', max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile('quick')


@pytest.fixture(scope='session', autouse=True)
def private_cache(tmp_path_factory):
    os.environ['XDG_CACHE_HOME'] = str(tmp_path_factory.mktemp('cache'))


@pytest.fixture(autouse=True)
def unformatted_configs(monkeypatch):
    """A Runner formats its config with yapf four times, which takes longer than a tiny run."""
    monkeypatch.setattr('mmengine.config.config.FormatCode', lambda text, **_: (text, False))


@pytest.fixture(autouse=True)
def clean_state():
    """The scope and the message hub are global, and follow the latest Runner."""
    init_default_scope('mmdet3d')
    MessageHub.get_current_instance().pop_info('loop_stage')
    torch.manual_seed(0)


@pytest.fixture(scope='session')
def simulated(tmp_path_factory) -> Path:
    """Small scans of the three data sets, in their own layouts."""
    root = tmp_path_factory.mktemp('data')
    for seed, (layout, beams, sequences) in enumerate(
        [
            ('synlidar', 64, ['00', '01']),
            ('semantickitti', 64, ['00', '08']),
            ('semanticposs', 40, ['00', '03']),
        ]
    ):
        lidar = Lidar.uniform(beams, columns=40)
        write_scans(root / layout, lidar, layout=layout, sequences=sequences, frames=2, seed=seed)
    return root


@pytest.fixture
def kitti() -> Path:
    if not KITTI.is_dir():
        pytest.skip('needs real scans in data/semantickitti')
    return KITTI


@pytest.fixture
def spconv_cpu(monkeypatch):
    """spconv's CPU build. Its backward asks for a CUDA stream, and threads give it wrong rows."""
    library = pytest.importorskip('spconv.pytorch')
    monkeypatch.setattr(library.ops, 'get_current_stream', lambda: 0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield library
    torch.set_num_threads(threads)


@pytest.fixture(scope='session')
def image_data(tmp_path_factory) -> Path:
    """Tiny image data sets, in their own layouts."""
    return write_adverse(write_image_data(tmp_path_factory.mktemp('images')))


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda') and not torch.cuda.is_available():
        pytest.skip('needs a GPU')
