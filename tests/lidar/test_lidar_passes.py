"""What a GPU needs of a training pass: no waiting for the device, and mixed precision."""

from copy import deepcopy

import pytest
import torch
from helpers import tiny_config
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS
from torch.utils._python_dispatch import TorchDispatchMode

from mmuda_plugin.sparse import SparseConv, engine_name
from mmuda_plugin.sparse.spconv_binding import SpconvPyramid
from mmuda_plugin.uda import Step

# Operators that read a value, or whose output's size depends on values.
WAITING = 'aten._local_scalar_dense', 'aten.nonzero', 'aten.masked_select', 'aten._unique'


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names.add(str(operator))
        return operator(*args, **(kwargs or {}))


@pytest.fixture
def setup(simulated, tmp_path):
    """A CVKD model with adapters on a coarse level and on the finest, and a step's data."""
    places = {'model.objectives.cross_view.adapter_before': ['block2', 'block8']}
    cfg = tiny_config(simulated, tmp_path, places)
    pair = DATASETS.build(cfg.train_dataloader.dataset)
    return MODELS.build(cfg.model), pseudo_collate([pair[0], pair[1]])


def terms(model, data):
    found = model(model.data_preprocessor(data, True)['inputs'], mode='loss')
    return {key: term.float() for key, term in found.items()}


def test_no_operator_waits_for_the_device(setup):
    model, data = setup
    # In float64 everything goes through torch, as it does on a GPU.
    model.double()
    with Operators() as operators:
        sum(terms(model, data).values()).backward()
        model.teacher.update(model.student, model.extensions)
    assert 'aten.index_add_.default' in operators.names
    assert not [name for name in operators.names if name.startswith(WAITING)]


def test_terms_are_the_same_on_spconv(setup, spconv_cpu, monkeypatch):
    model, data = setup
    expected = terms(deepcopy(model), data)
    monkeypatch.setattr(
        'mmuda_plugin.sparse.engines.BuiltinPyramid',
        lambda coords, device: SpconvPyramid(coords, spconv_cpu, device),
    )
    torch.testing.assert_close(terms(model, data), expected, rtol=1e-3, atol=1e-6)


def test_autocast_changes_the_terms_little(setup):
    model, data = setup
    expected = terms(deepcopy(model), data)
    with torch.autocast('cpu', torch.bfloat16):
        found = terms(model, data)
    torch.testing.assert_close(found, expected, rtol=0.05, atol=1e-4)


@pytest.mark.cuda
def test_terms_are_the_same_on_cuda(setup):
    model, data = setup
    expected = terms(deepcopy(model), data)
    found = {key: term.cpu() for key, term in terms(model.cuda(), data).items()}
    torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-5)


@pytest.mark.cuda
def test_cuda_pass_never_synchronises(setup, monkeypatch):
    # The other engines read the size of each level back, so this is on plain torch.
    monkeypatch.setenv('MMUDA_SPARSE_ENGINE', 'torch')
    model, data = setup
    model.cuda()
    torch.cuda.set_sync_debug_mode('error')
    try:
        loss = sum(terms(model, data).values())
        loss.backward()
    finally:
        torch.cuda.set_sync_debug_mode('default')
    assert loss.isfinite()


@pytest.mark.cuda
def test_teacher_runs_in_half_precision(setup):
    if 'plain torch' in engine_name(torch.device('cuda')):
        pytest.skip('needs Triton, or a CUDA build of spconv')
    model, data = setup
    kinds = set()
    for layer in model.cuda().teacher.modules():
        if isinstance(layer, SparseConv):
            layer.register_forward_hook(lambda _, inputs, out: kinds.add(out.features.dtype))
    with torch.autocast('cuda', torch.half):
        Step(model.data_preprocessor(data, True)['inputs'], model).teacher('target')
    assert kinds == {torch.half}
