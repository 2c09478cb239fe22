"""The fused norm and the row product, against torch's own layers in float64."""

import weakref
from copy import deepcopy

import pytest
import torch
from helpers import random_voxels
from mmengine.model.utils import _BatchNormXd
from torch import nn

from mmuda_plugin.sparse import RowLinear, SubmanifoldConv, normalize, sparse_tensor


def assert_close(found, expected, tolerance=2e-5):
    for actual, wanted in zip(found, expected, strict=True):
        atol = tolerance * wanted.abs().max().item()
        torch.testing.assert_close(actual, wanted.to(actual.dtype), rtol=0, atol=atol)


def scrambled(norm):
    for tensor in norm.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.5, 1.5)
    return norm


def assert_matches_torch(norm, shape, with_residual=True, relu=True):
    plain = deepcopy(norm).double()
    rows, residual, upstream = 3 * torch.randn(shape) + 2, *torch.randn(2, *shape)
    inputs = [part.requires_grad_() for part in [rows, residual][: 1 + with_residual]]
    ours, _ = normalize(norm, *inputs, relu=relu)
    expected = plain(rows.double()) + with_residual * residual
    expected = expected.relu() if relu else expected
    found, wanted = (
        [
            out,
            *torch.autograd.grad(out, [*inputs, *layer.parameters()], upstream.to(out)),
            *layer.buffers(),
        ]
        for out, layer in [(ours, norm), (expected, plain)]
    )
    assert_close(found, wanted)
    with torch.no_grad():
        assert torch.equal(normalize(norm, rows.clone(), *inputs[1:], relu=relu)[0], ours)


@pytest.mark.parametrize('shape', [(5, 1), (37, 7), (1001, 48), (9, 600)], ids=str)
@pytest.mark.parametrize('training', [True, False])
@pytest.mark.parametrize('with_residual, relu', [(True, True), (False, True), (False, False)])
def test_values_gradients_and_statistics(shape, training, with_residual, relu):
    norm = scrambled(nn.BatchNorm1d(shape[1], eps=1e-3, momentum=0.3)).train(training)
    assert_matches_torch(norm, shape, with_residual, relu)


@pytest.mark.parametrize(
    'norm',
    [
        nn.BatchNorm1d(6, affine=False),
        nn.BatchNorm1d(6, momentum=None),
        nn.BatchNorm1d(6, track_running_stats=False),
        nn.SyncBatchNorm(6).eval(),
        _BatchNormXd(6),
        nn.LayerNorm(6),
        nn.GroupNorm(2, 6),
    ],
    ids=str,
)
def test_other_layers_keep_their_meaning(norm):
    assert_matches_torch(scrambled(norm), (50, 6))


def test_hooks_on_the_layer_fire():
    norm = nn.BatchNorm1d(3)
    norm.register_forward_hook(lambda module, inputs, output: output * 0 + 7)
    assert normalize(norm, torch.randn(4, 3))[0].unique().tolist() == [7]


def test_relu_does_not_hide_nan():
    rows = torch.tensor([[float('nan')], [-1]])
    out, _ = normalize(nn.BatchNorm1d(1).eval(), rows)
    assert out.isnan().tolist() == [[True], [False]]


def test_a_large_mean_does_not_swamp_the_variance():
    rows, norm = torch.randn(5000, 4) + 1000, nn.BatchNorm1d(4, momentum=1.0)
    normalize(norm, rows)
    assert_close([norm.running_var], [rows.double().var(0)])


def test_threads_agree_and_repeat():
    rows, upstream = torch.randn(3000, 20, requires_grad=True), torch.randn(3000, 20)
    results, threads = [], torch.get_num_threads()
    for count in 1, 2, 2, threads:
        torch.set_num_threads(count)
        norm = nn.BatchNorm1d(20)
        out, _ = normalize(norm, rows)
        results.append([out, *torch.autograd.grad(out, [rows, *norm.parameters()], upstream)])
    assert_close(results[1], results[0])
    assert all(map(torch.equal, results[1], results[2]))


@pytest.mark.parametrize('changed', [False, True])
def test_the_next_convolution_keeps_only_a_recipe_that_holds(monkeypatch, changed):
    monkeypatch.setattr('mmuda_plugin.sparse.norm.RECIPE_SIZE', 0)
    conv, rows = SubmanifoldConv(5, 4), torch.randn(400, 5, requires_grad=True)
    x = sparse_tensor(rows, random_voxels(0)).normalized(nn.BatchNorm1d(5))
    if changed:
        x.features.mul_(2)
    plain, out = conv(x.replace_feature(x.features.detach().clone())), conv(x)
    features = weakref.ref(x.features)
    del x
    assert (features() is not None) == changed
    found, expected = (torch.autograd.grad(y.features.sum(), conv.weight) for y in (out, plain))
    assert torch.equal(*found, *expected)


@pytest.mark.parametrize('rows, bias', [(1, True), (512, False), (1300, True)])
def test_row_linear(rows, bias):
    layer, x = RowLinear(21, 50, bias), torch.randn(rows, 21, requires_grad=True)
    upstream, inputs = torch.randn(rows, 50), [x, *layer.parameters()]
    outputs = layer(x), nn.Linear.forward(layer, x)
    assert_close(*([out, *torch.autograd.grad(out, inputs, upstream)] for out in outputs))
