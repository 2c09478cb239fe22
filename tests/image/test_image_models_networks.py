"""The heads, MiT, the model configs and DAFormer's parameter groups."""

from copy import deepcopy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from helpers import CONFIGS
from mmengine import Config
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, init_default_scope
from torch import nn

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.models import DAFormerHead, DeepLabV2Head, MiT, ProDAHead
from mmuda_plugin.image.outputs import segment_images


@pytest.fixture(autouse=True)
def mmseg_scope(clean_state):
    init_default_scope('mmseg')


def model_config(name):
    return Config.fromfile(CONFIGS / '_base_' / 'models' / f'{name}.py').model


@pytest.fixture
def on_meta(monkeypatch):
    """Builds a shipped model without memory. MiT reads its drop path rates from a tensor."""
    monkeypatch.setattr(torch, 'linspace', partial(torch.linspace, device='cpu'))

    def build(name):
        with torch.device('meta'):
            return MODELS.build(model_config(name))

    return build


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def unit(name, *shape):
    return {
        f'{name}.conv.weight': shape,
        f'{name}.bn.weight': shape[:1],
        f'{name}.bn.bias': shape[:1],
    }


def test_hrda_has_the_published_sizes_and_keys(on_meta):
    model = on_meta('hrda_mit-b5')
    heads = model.decode_head
    assert [count(part) for part in (model.backbone, heads.head, heads.scale_attention, model)] == [
        81_443_008,
        3_712_275,
        530_707,
        85_685_990,
    ]
    expected = unit('head.fuse_layer.aspp_modules.0', 256, 1024, 1, 1)
    expected |= unit('head.fuse_layer.bottleneck', 256, 1024, 3, 3)
    expected |= unit('scale_attention.fuse_layer', 256, 1024, 1, 1)
    for branch in 1, 2, 3:
        expected |= unit(f'head.fuse_layer.aspp_modules.{branch}.depthwise_conv', 1024, 1, 3, 3)
        expected |= unit(f'head.fuse_layer.aspp_modules.{branch}.pointwise_conv', 256, 1024, 1, 1)
    for head in 'head', 'scale_attention':
        expected |= {f'{head}.conv_seg.weight': (19, 256, 1, 1), f'{head}.conv_seg.bias': (19,)}
        for level, width in enumerate([64, 128, 320, 512]):
            expected[f'{head}.embed_layers.{level}.proj.weight'] = (256, width)
            expected[f'{head}.embed_layers.{level}.proj.bias'] = (256,)
    assert {name: value.shape for name, value in heads.named_parameters()} == expected


PRODA_HEAD = (
    2048 * 256 * (1 + 4 * 9)  # five branches,
    + 5 * 3 * 256  # with their biases and norms
    + (2 * 1280 * 80 + 80 + 1280)  # squeeze and excite
    + (1280 * 256 * 9 + 3 * 256)
    + 256 * 19
)


@pytest.mark.parametrize(
    ('name', 'head_size', 'stride', 'width', 'classes'),
    [
        ('deeplabv2_r101', 4 * (2048 * 9 + 1) * 19, 8, 2048, 19),
        ('proda_r101', PRODA_HEAD, 8, 256, 19),
        ('resnet18_light', (448 + 3) * 32 + (96 + 2) * 48 + 49 * 11, 4, 48, 11),
    ],
)
def test_resnet_configs(name, head_size, stride, width, classes, on_meta):
    model = on_meta(name).eval()
    assert count(model.decode_head) == head_size
    output = segment_images(model, torch.empty(2, 3, 64, 96, device='meta'), training=True)
    assert output.features.shape == (2, width, 64 // stride, 96 // stride)
    assert output.logits.shape == (2, classes, 64 // stride, 96 // stride)


def test_daformer_head_embeds_resizes_and_fuses_finest_first():
    head = DAFormerHead(
        in_channels=[3, 5], embed_channels=4, channels=6, fusion='conv', num_classes=3
    ).eval()
    levels = [torch.randn(2, 3, 8, 6), torch.randn(2, 5, 4, 3)]
    fine, coarse = (
        layer.proj(level.movedim(1, -1)).movedim(-1, 1)
        for layer, level in zip(head.embed_layers, levels, strict=True)
    )
    joined = torch.cat([fine, F.interpolate(coarse, (8, 6), mode='bilinear')], 1)
    torch.testing.assert_close(head(levels), head.conv_seg(head.fuse_layer(joined)))


def test_deeplab_head_sums_its_dilations():
    head = DeepLabV2Head(in_channels=64, dilations=(2, 3), num_classes=3)
    head.init_weights()
    assert list(head.state_dict())[:2] == ['aspp_modules.0.conv.weight', 'aspp_modules.0.conv.bias']
    assert head.aspp_modules[1].conv.weight.std().item() == pytest.approx(0.01, rel=0.1)
    for branch in head.aspp_modules:
        nn.init.ones_(branch.conv.weight)
    impulse = torch.zeros(1, 64, 7, 7)
    impulse[0, 0, 3, 3] = 1
    assert head([impulse])[0, 0, 3].tolist() == [1, 1, 0, 2, 0, 1, 1]


def test_proda_features_are_normalised_and_signed():
    head = ProDAHead(in_channels=6, channels=8, groups=2, input_norm=True, num_classes=3)
    head.init_weights()
    head.dropout.eval()
    seen, level = [], torch.randn(2, 6, 5, 5)
    head.conv_seg.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    torch.testing.assert_close(head([level]), head([5 * level + 2]), atol=1e-5, rtol=0)
    groups = seen[0].reshape(4, -1)
    torch.testing.assert_close(groups.mean(1), torch.zeros(4))
    torch.testing.assert_close(groups.square().mean(1), torch.ones(4), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ('head', 'options', 'message'),
    [
        (DAFormerHead, dict(in_channels=[4], fusion='sum'), 'fusion must be one of'),
        (DAFormerHead, dict(in_channels=[4], in_index=[0, 1]), 'differ in length'),
        (DAFormerHead, dict(in_channels=[4, 8]), r'encoder gives \[4\]'),
        (DeepLabV2Head, dict(in_channels=4, dilations=[]), 'dilations is empty'),
        (DeepLabV2Head, dict(in_channels=8), r'expects widths \[8\]'),
        (ProDAHead, dict(in_channels=4, channels=8), 'divisor of channels'),
    ],
)
def test_faulty_heads_are_explained(head, options, message):
    with pytest.raises(InputError, match=message):
        head(num_classes=3, **options)([torch.zeros(1, 4, 2, 2)])


def test_mit_attention_is_the_originals():
    encoder = deepcopy(MiT(embed_dims=4, num_layers=[1, 1, 1, 1])).eval()
    layer = encoder.layers[1][1][0].attn
    # Small enough for the norm's epsilon to matter.
    tokens = torch.randn(2, 64, 8) * 1e-2
    nn.init.zeros_(layer.sr.bias)
    reduced = layer.sr(tokens.mT.reshape(2, 8, 8, 8)).flatten(2).mT
    reduced = F.layer_norm(reduced, [8], eps=1e-5)
    q, k, v = (
        F.linear(x, weight).unflatten(2, (2, 4)).transpose(1, 2)
        for x, weight in zip(
            (tokens, reduced, reduced), layer.attn.in_proj_weight.chunk(3), strict=True
        )
    )
    mixed = ((q @ k.mT / 4**0.5).softmax(-1) @ v).transpose(1, 2).flatten(2)
    torch.testing.assert_close(layer(tokens, (8, 8)), tokens + layer.attn.out_proj(mixed))


def test_mit_epsilons_drop_path_and_fresh_weights():
    encoder = MiT(embed_dims=4, num_layers=[1, 1, 1, 2])
    encoder.init_weights()
    wide = [name for name, norm in encoder.named_modules() if getattr(norm, 'eps', 1e-6) != 1e-6]
    assert set(wide) == {f'layers.{stage}.0.norm' for stage in range(4)} | {
        f'layers.{stage}.1.0.attn.norm' for stage in range(3)
    }
    blocks = [block for stage in encoder.layers for block in stage[1]]
    for part in 'attn', 'ffn':
        rates = [getattr(block, part).dropout_layer.drop_prob for block in blocks]
        assert rates == pytest.approx([0, 0.025, 0.05, 0.075, 0.1])
    assert blocks[-1].attn.attn.in_proj_weight.std().item() == pytest.approx(0.02, rel=0.1)


def test_parameter_groups():
    config = model_config('hrda_mit-b5')
    config.backbone.update(embed_dims=4, num_layers=[1, 1, 1, 1])
    config.decode_head.update(in_channels=[4, 8, 20, 32], embed_channels=4, channels=4)
    student = MODELS.build(config)
    parts = {name: nn.Sequential(nn.Linear(2, 2), nn.GroupNorm(1, 2)) for name in ('depth', 'own')}
    teacher = deepcopy(student).requires_grad_(False)
    model = nn.ModuleDict(dict(student=student, objectives=nn.ModuleDict(parts), teacher=teacher))
    wrapper = Config.fromfile(CONFIGS / '_base_' / 'schedules' / 'adamw_40k.py').optim_wrapper
    wrapper.paramwise_cfg.custom_keys['objectives.own'] = dict(lr_mult=2, decay_mult=3)
    wrapper.constructor = 'NormAwareConstructor'
    groups = build_optim_wrapper(model, wrapper).optimizer.param_groups
    found = {id(p): (g['lr'], g['weight_decay']) for g in groups for p in g['params']}
    assert len(groups) == 5
    for name, parameter in model.named_parameters():
        kind = type(model.get_submodule(name.rpartition('.')[0])).__name__
        rate = 6e-5 if name.startswith('student.backbone.') else 6e-4
        expected = (rate, 0 if 'Norm' in kind else 0.01)
        if name.startswith('teacher.'):
            assert id(parameter) not in found
        else:
            own = name.startswith('objectives.own.')
            assert found[id(parameter)] == pytest.approx((1.2e-4, 0.03) if own else expected), name
