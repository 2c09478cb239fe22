"""The faster routes through MiT and DAFormer's head, against torch's and mmseg's own."""

from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope
from mmseg.models import MixVisionTransformer
from torch import nn

from mmuda_plugin.image.models import DAFormerHead, MiT, convolution, winograd

DEVICES = pytest.mark.parametrize('device', ['cpu', pytest.param('cuda', marks=pytest.mark.cuda)])


@pytest.fixture(autouse=True)
def small_layers_count_as_large(clean_state, monkeypatch):
    init_default_scope('mmseg')
    monkeypatch.setattr(convolution, '_CHANNELS', 1)
    monkeypatch.setattr(convolution, '_PIXELS', 1)
    monkeypatch.setattr(winograd, '_TILES', 14)
    monkeypatch.setattr(torch.backends.cudnn, 'allow_tf32', False)


def results(run, module, *inputs):
    """The outputs, the gradients of a random projection of them, and the module's buffers."""
    torch.manual_seed(1)
    outputs = run(*inputs)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    total = sum((part * torch.randn(part.shape).to(part)).sum() for part in outputs)
    # A graph may be walked twice, as DAFormer's authors do.
    torch.autograd.grad(total, inputs, retain_graph=True)
    gradients = torch.autograd.grad(total, [*inputs, *module.parameters()])
    return [*outputs, *gradients, *module.buffers()]


def assert_agree(found, expected):
    for ours, plain in zip(found, expected, strict=True):
        assert ours.shape == plain.shape
        assert (ours - plain).double().norm() <= 1e-4 * plain.double().norm() + 1e-4


def saved_bytes(run):
    storages = {}

    def note(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        run()
    return sum(storage.nbytes() for storage in storages.values())


@pytest.mark.parametrize('layout', [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize('size', [(8, 12), (7, 10), (1, 1)])
@pytest.mark.parametrize(
    ('options', 'route'),
    [
        (dict(padding=1), 'Winograd'),
        (dict(padding=2, dilation=2, groups=6), 'Depthwise'),
        (dict(padding=9, dilation=9, groups=6), 'Depthwise'),
        (dict(padding=2, dilation=2), 'Convolution'),
        (dict(padding=1, groups=2), 'Convolution'),
        (dict(padding=1, stride=2), 'Convolution'),
        (dict(padding=2), 'Convolution'),
        (dict(padding=1, bias=True), 'Convolution'),
        (dict(padding=(2, 3), dilation=(2, 3), groups=6), 'Convolution'),
    ],
)
def test_convolve_is_torchs_in_double_precision(options, route, size, layout):
    conv = nn.Conv2d(6, 4 if route == 'Winograd' else 6, 3, **{'bias': False} | options)
    maps = torch.randn(3, 6, *size).contiguous(memory_format=layout).requires_grad_()
    assert route in convolution.convolve(conv, maps).grad_fn.name()
    exact = deepcopy(conv).double()
    expected = results(exact, exact, maps.double())
    assert_agree(results(lambda x: convolution.convolve(conv, x), conv, maps), expected)


def test_convolve_follows_autocast():
    conv = nn.Conv2d(4, 4, 3, padding=1, bias=False)
    with torch.autocast('cpu', torch.bfloat16):
        assert convolution.convolve(conv, torch.randn(1, 4, 8, 8)).dtype == torch.bfloat16


def encoders(**options):
    options = dict(embed_dims=4, num_layers=[1, 1, 2, 1], num_heads=[1, 2, 5, 8]) | options
    ours, stock = MiT(**options), MixVisionTransformer(**{'drop_path_rate': 0.1} | options)
    for weight in ours.parameters():
        nn.init.normal_(weight, std=0.3)
    stock.load_state_dict(ours.state_dict(), strict=True)
    for own, other in zip(ours.modules(), stock.modules(), strict=True):
        if isinstance(own, nn.LayerNorm):
            other.eps = own.eps
    return ours, stock


@DEVICES
@pytest.mark.parametrize('training', [False, True])
@pytest.mark.parametrize(
    'options', [dict(drop_path_rate=0.6), dict(qkv_bias=False, with_cp=True, out_indices=(3, 1))]
)
def test_mit_is_mmsegs_with_the_same_random_draws(options, training, device):
    ours, stock = (encoder.to(device).train(training) for encoder in encoders(**options))
    # mmseg's own way of checkpointing refuses autograd.grad.
    for stage in stock.layers:
        for block in stage[1]:
            block.with_cp = False
    images = torch.randn(3, 3, 70, 100, device=device, requires_grad=True)
    assert_agree(results(ours, ours, images), results(stock, stock, images))


def test_mit_repeats_its_dropout_in_the_backward_pass(monkeypatch):
    ours, _ = encoders(drop_rate=0.5, attn_drop_rate=0.5)
    images = torch.randn(2, 3, 64, 64, requires_grad=True)
    found = results(ours, ours, images)
    monkeypatch.setattr('mmuda_plugin.image.models.mit.recomputed', lambda run, x, *_, **__: run(x))
    assert_agree(found, results(ours, ours, images))


def test_mit_saves_under_two_thirds_of_mmsegs_activations():
    ours, stock = encoders(embed_dims=8)
    images = torch.randn(1, 3, 192, 192)
    assert saved_bytes(lambda: ours(images)) < 2 / 3 * saved_bytes(lambda: stock(images))


def plain_head(head, *levels):
    embedded = [
        F.interpolate(layer.proj(x.movedim(1, -1)).movedim(-1, 1), (12, 10), mode='bilinear')
        for layer, x in zip(head.embed_layers, levels, strict=True)
    ]
    branches = head.fuse_layer.aspp_modules(torch.cat(embedded, 1))
    return head.cls_seg(head.fuse_layer.bottleneck(torch.cat(branches, 1)))


@DEVICES
@pytest.mark.parametrize(
    'norm', [dict(type='BN'), dict(type='SyncBN'), dict(type='GN', num_groups=2)]
)
def test_head_is_its_stock_modules_and_counts_each_batch_once(norm, device):
    options = dict(embed_channels=4, channels=6, dilations=(1, 2, 5), num_classes=3, norm_cfg=norm)
    head = revert_sync_batchnorm(DAFormerHead(in_channels=[3, 5], **options)).to(device)
    stock = deepcopy(head)
    shapes = (2, 3, 12, 10), (2, 5, 6, 5)
    levels = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    # Two passes in one graph, as HRDA makes.
    found = results(lambda *x: [head(x), head([2 * part for part in x])], head, *levels)
    expected = results(
        lambda *x: [plain_head(stock, *x), plain_head(stock, *(2 * part for part in x))],
        stock,
        *levels,
    )
    assert_agree(found, expected)


def test_a_head_with_another_kind_of_convolution_uses_it():
    options = dict(embed_channels=4, channels=6, num_classes=3, conv_cfg=dict(type='ConvWS'))
    head = DAFormerHead(in_channels=[3, 5], dilations=(1, 2), **options).eval()
    levels = torch.randn(2, 3, 12, 10), torch.randn(2, 5, 6, 5)
    assert_agree([head(levels)], [plain_head(head, *levels)])
