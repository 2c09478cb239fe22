"""The state dicts here are written from the authors' layouts, without any of our networks."""

from argparse import Namespace

import pytest
import torch
import torch.nn.functional as F
from helpers import Call
from mmengine.registry import MODELS, init_default_scope

from mmuda_plugin.cli import main
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.engine.trained import load_student
from mmuda_plugin.errors import InputError
from mmuda_plugin.export import convert

HEADS, RATIOS, DEPTHS = (1, 2, 5, 8), (8, 4, 2, 1), (1, 2, 1, 1)
WIDTHS = [4 * heads for heads in HEADS]


def layer(name, *shape, bias=True):
    weight = torch.randn(shape) / torch.Size(shape[1:]).numel() ** 0.5
    return {f'{name}.weight': weight} | ({f'{name}.bias': torch.randn(shape[0])} if bias else {})


def prefixed(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def original_mit():
    state = {}
    for s, (before, width) in enumerate(zip([3, *WIDTHS], WIDTHS, strict=False), 1):
        kernel, ratio = 7 if s == 1 else 3, RATIOS[s - 1]
        state |= layer(f'patch_embed{s}.proj', width, before, kernel, kernel)
        state |= layer(f'patch_embed{s}.norm', width) | layer(f'norm{s}', width)
        for j in range(DEPTHS[s - 1]):
            block = layer('norm1', width) | layer('norm2', width)
            block |= layer('attn.q', width, width) | layer('attn.kv', 2 * width, width)
            block |= layer('attn.proj', width, width) | layer('mlp.fc1', 4 * width, width)
            block |= layer('mlp.dwconv.dwconv', 4 * width, 1, 3, 3)
            block |= layer('mlp.fc2', width, 4 * width)
            if ratio > 1:
                block |= layer('attn.sr', width, width, ratio, ratio) | layer('attn.norm', width)
            state |= prefixed(f'block{s}.{j}.', block)
    return state


def run_mit(state, maps):
    """SegFormer's equations on (B, H, W, C) tokens, reading the original's keys."""

    def pair(name):
        return state[f'{name}.weight'], state[f'{name}.bias']

    def norm(name, x, eps=1e-6):
        return F.layer_norm(x, x.shape[-1:], *pair(name), eps)

    def conv(name, x, **options):
        return F.conv2d(x.movedim(3, 1), *pair(name), **options).movedim(1, 3)

    x, pyramid = maps.movedim(1, 3), []
    for s, (heads, ratio) in enumerate(zip(HEADS, RATIOS, strict=True), 1):
        x = conv(f'patch_embed{s}.proj', x, stride=4 if s == 1 else 2, padding=3 if s == 1 else 1)
        x = norm(f'patch_embed{s}.norm', x, 1e-5)
        for b in [f'block{s}.{j}' for j in range(DEPTHS[s - 1])]:
            y = z = norm(f'{b}.norm1', x)
            if ratio > 1:
                z = norm(f'{b}.attn.norm', conv(f'{b}.attn.sr', y, stride=ratio), 1e-5)
            q = F.linear(y, *pair(f'{b}.attn.q')).reshape(-1, heads, 4)
            k, v = F.linear(z, *pair(f'{b}.attn.kv')).reshape(-1, 2, heads, 4).unbind(1)
            weights = (torch.einsum('nhc,mhc->nhm', q, k) / 2).softmax(2)
            attended = torch.einsum('nhm,mhc->nhc', weights, v).reshape(x.shape)
            x = x + F.linear(attended, *pair(f'{b}.attn.proj'))
            y = F.linear(norm(f'{b}.norm2', x), *pair(f'{b}.mlp.fc1'))
            y = conv(f'{b}.mlp.dwconv.dwconv', y, padding=1, groups=y.shape[3])
            x = x + F.linear(F.gelu(y), *pair(f'{b}.mlp.fc2'))
        x = norm(f'norm{s}', x)
        pyramid.append(x.movedim(3, 1))
    return pyramid


def unit(name, *shape):
    statistics = dict(running_mean=torch.randn(shape[0]), running_var=torch.rand(shape[0]) + 0.5)
    statistics['num_batches_tracked'] = torch.tensor(40_000)
    norm = layer(f'{name}.bn', shape[0]) | prefixed(f'{name}.bn.', statistics)
    return layer(f'{name}.conv', *shape, bias=False) | norm


def original_head(aspp=True):
    state = layer('conv_seg', 19, 256, 1, 1)
    for level, width in enumerate(WIDTHS):
        state |= layer(f'embed_layers.{level}.proj', 256, width)
    if not aspp:
        return state | unit('fuse_layer', 256, 1024, 1, 1)
    for n in 1, 2, 3:
        state |= unit(f'fuse_layer.aspp_modules.{n}.depthwise_conv', 1024, 1, 3, 3)
        state |= unit(f'fuse_layer.aspp_modules.{n}.pointwise_conv', 256, 1024, 1, 1)
    state |= unit('fuse_layer.aspp_modules.0', 256, 1024, 1, 1)
    return state | unit('fuse_layer.bottleneck', 256, 1024, 3, 3)


def run_head(state, pyramid):
    def run(name, x, **options):
        x = F.conv2d(x, state[f'{name}.conv.weight'], **options)
        parts = 'running_mean', 'running_var', 'weight', 'bias'
        return F.batch_norm(x, *(state[f'{name}.bn.{part}'] for part in parts)).relu()

    levels = []
    for i, x in enumerate(pyramid):
        x = F.linear(
            x.movedim(1, 3), *(state[f'embed_layers.{i}.proj.{p}'] for p in ('weight', 'bias'))
        )
        levels.append(F.interpolate(x.movedim(3, 1), pyramid[0].shape[2:], mode='bilinear'))
    x, aspp = torch.cat(levels, 1), 'fuse_layer.aspp_modules'
    branches = [run(f'{aspp}.0', x)]
    for n, rate in enumerate((6, 12, 18), 1):
        wide = run(f'{aspp}.{n}.depthwise_conv', x, padding=rate, dilation=rate, groups=1024)
        branches.append(run(f'{aspp}.{n}.pointwise_conv', wide))
    x = run('fuse_layer.bottleneck', torch.cat(branches, 1), padding=1)
    return F.conv2d(x, state['conv_seg.weight'], state['conv_seg.bias'])


def close(first, second):
    torch.testing.assert_close(first, second, atol=2e-4, rtol=1e-4)


@pytest.fixture
def published(tmp_path):
    def save(content):
        # The format of the torch releases of 2020.
        torch.save(content, tmp_path / 'latest.pth', _use_new_zipfile_serialization=False)
        return str(tmp_path / 'latest.pth')

    return save


@pytest.mark.parametrize('container', [None, 'state_dict', 'model'])
def test_mit_becomes_a_pretrained_encoder(container, published, tmp_path):
    state, image = original_mit() | layer('head', 1000, 32), torch.randn(1, 3, 64, 96)
    main(['convert', published({container: state} if container else state), '--out', str(tmp_path)])
    init_default_scope('mmseg')
    start = dict(type='Pretrained', checkpoint=str(tmp_path / 'backbone.pth'))
    encoder = MODELS.build(dict(type='MiT', embed_dims=4, num_layers=DEPTHS, init_cfg=start))
    encoder.init_weights()
    close(encoder.eval()(image), run_mit(state, image))


def test_daformer_computes_as_the_original(published, tmp_path):
    mit, head, image = original_mit(), original_head(), torch.randn(1, 3, 64, 96)
    network = prefixed('backbone.', mit) | prefixed('decode_head.', head)
    # As saved during training on several GPUs. The teacher comes last, and must not win.
    state = prefixed('module.model.', network)
    for name in 'ema_model', 'imnet_model':
        state |= prefixed(f'module.{name}.backbone.', original_mit())
    meta = dict(config=f'open({str(tmp_path / "ran")!r}, "w")', iter=40_000, hook_msgs={})
    path = published(dict(state_dict=state, meta=meta, optimizer=dict(state={})))
    assert 'DAFormer layout' in convert(path, tmp_path / 'out')
    student, meta = load_student(load_config(tmp_path / 'out/config.py'), tmp_path / 'out')
    close(student(image), run_head(head, run_mit(mit, image)))
    assert meta['dataset_meta']['label_ids'][:3] == [7, 8, 11]
    assert not (tmp_path / 'ran').exists()


def test_hrda_and_mic_keep_both_heads(published, tmp_path):
    mit, head, attention = original_mit(), original_head(), original_head(aspp=False)
    heads = prefixed('head.', head) | prefixed('scale_attention.', attention)
    state = prefixed('model.backbone.', mit) | prefixed('model.decode_head.', heads)
    assert 'HRDA layout' in convert(published(dict(state_dict=state)), tmp_path / 'out')
    cfg = load_config(tmp_path / 'out/config.py')
    student, _ = load_student(cfg, tmp_path / 'out')
    own = student.decode_head.state_dict()
    assert own.keys() == heads.keys() and all(torch.equal(own[key], heads[key]) for key in own)
    assert cfg.model.test_cfg.mode == 'slide' and cfg.test_pipeline[1].scale == (2048, 1024)


def test_a_given_config_and_the_deeplab_head(published, tmp_path):
    state, image = prefixed('backbone.', mit := original_mit()), torch.randn(1, 3, 64, 96)
    branches = [layer('conv', 19, 32, 3, 3) for _ in range(4)]
    for n, branch in enumerate(branches):
        state |= prefixed(f'decode_head.aspp_modules.{n}.', branch)
    (config := tmp_path / 'mine.py').write_text(
        "_base_ = 'mmuda_plugin::dacs/dacs_r101_synthia2cityscapes.py'\n"
        f"mit = dict(_delete_=True, type='MiT', embed_dims=4, num_layers={DEPTHS})\n"
        'model = dict(student=dict(backbone=mit, decode_head=dict(in_channels=32)))\n'
    )
    out = tmp_path / 'out'
    main(['convert', published(dict(state_dict=state)), '--config', str(config), '--out', str(out)])
    student, _ = load_student(cfg := load_config(out / 'config.py'), out)
    last = run_mit(mit, image)[-1]
    expected = sum(
        F.conv2d(last, *branch.values(), padding=rate, dilation=rate)
        for branch, rate in zip(branches, (6, 12, 18, 24), strict=True)
    )
    close(student(image), expected)
    assert cfg.test_evaluator.protocol == 'synthia-16-of-19'


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'block2.1.attn.kv.bias': None}, r'no block2\.1\.attn\.kv\.bias'),
        ({'block2.1.attn.q.bias': None}, 'in_proj_bias'),
        ({'norm4.bias': None}, r'first: layers\.3\.2\.bias'),
        ({'block1.0.gamma': torch.ones(4)}, r'first: block1\.0\.gamma'),
        ({'block1.0.mlp.fc1.bias': torch.ones(3)}, r'ffn\.layers\.0\.bias'),
        ({'patch_embed1.proj.weight': None}, 'not those of DAFormer'),
        ({'args': Namespace()}, 'could run code'),
    ],
)
def test_an_encoder_must_fit_whole(change, message, published, tmp_path):
    state = {key: value for key, value in (original_mit() | change).items() if value is not None}
    with pytest.raises(InputError, match=rf'latest\.pth.*{message}'):
        convert(published(state), tmp_path / 'out')
    assert not (tmp_path / 'out').exists()


def test_a_segmentor_must_fit_whole(published, tmp_path):
    state = prefixed('backbone.', original_mit()) | prefixed('decode_head.', original_head())
    faults = {
        r'conv_seg\.weight is \(16.*--config': (layer('decode_head.conv_seg', 16, 256, 1, 1), {}),
        '2 not in the model': (layer('decode_head.fuse_layer.image_pool.1.conv', 4, 4), {}),
        r"checkpoint's are \['a'": ({}, dict(CLASSES=tuple('abcdefghijklmnopqrs'))),
        'could run code': ({}, dict(hook=Call(open, (str(tmp_path / 'ran'), 'w')))),
    }
    for message, (change, meta) in faults.items():
        with pytest.raises(InputError, match=message):
            convert(published(dict(state_dict=state | change, meta=meta)), tmp_path / 'out')
    assert [path.name for path in tmp_path.iterdir()] == ['latest.pth']
