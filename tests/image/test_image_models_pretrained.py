"""Pretrained weights: the hf:// scheme, and loads that fit too little."""

from urllib.error import URLError

import huggingface_hub
import pytest
import torch
from mmengine.registry import MODELS
from mmengine.runner import checkpoint, load_checkpoint
from safetensors.torch import save_file

import mmuda_plugin.image.models  # noqa: F401
from mmuda_plugin.errors import InputError

RESNET = dict(type='mmseg.ResNet', depth=18, stem_channels=4, base_channels=4)
MIT = dict(type='mmseg.MixVisionTransformer', embed_dims=4, num_layers=[1, 1, 1, 1])
SWIN = dict(type='mmseg.SwinTransformer', embed_dims=6, depths=(1, 1, 1, 1))
NETWORKS = pytest.mark.parametrize('network', [RESNET, MIT, SWIN], ids=['resnet', 'mit', 'swin'])


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Puts a network's random weights on a mock hub, as hf://owner/name."""

    def download(repository, file):
        if repository != 'owner/name':
            raise OSError('404 Client Error.\n\nRepository Not Found')
        return str(tmp_path / file)

    def publish(network, prefix='', file='model.safetensors'):
        state = {
            key: torch.rand_like(value) if value.is_floating_point() else value.contiguous()
            for key, value in MODELS.build(network).state_dict().items()
        }
        save_file({prefix + key: value for key, value in state.items()}, tmp_path / file)
        return state

    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', download)
    return publish


def pretrained(network, checkpoint='hf://owner/name', **options):
    init_cfg = dict(type='Pretrained', checkpoint=checkpoint, **options)
    module = MODELS.build(network | dict(init_cfg=init_cfg))
    module.init_weights()
    return module


def holds(module, state):
    return all(torch.equal(value, state[key]) for key, value in module.state_dict().items())


@NETWORKS
def test_weights_come_from_the_hub(network, publish):
    state = publish(network)
    assert holds(pretrained(network), state)


def test_a_named_file_loads_as_load_from_does(publish):
    state, module = publish(RESNET, file='other.safetensors'), MODELS.build(RESNET)
    load_checkpoint(module, 'hf://owner/name/other.safetensors')
    assert holds(module, state)


def test_fewer_stages_than_the_checkpoint_are_fine(publish):
    state = publish(RESNET)
    short = dict(num_stages=2, strides=(1, 2), dilations=(1, 1), out_indices=(1,))
    assert holds(pretrained(RESNET | short), state)


@NETWORKS
def test_other_key_names_are_an_error(network, publish):
    publish(network, prefix='encoder.')
    with pytest.raises(InputError, match='hf://owner/name fits only 0 of'):
        pretrained(network)


def test_a_prefix_picks_a_part(publish):
    state = publish(RESNET, prefix='encoder.')
    assert holds(pretrained(RESNET, prefix='encoder.'), state)


@pytest.mark.parametrize(
    ('network', 'change', 'message'),
    [
        (RESNET, dict(depth=34), 'fits only 60 of the 108'),
        (MIT, dict(embed_dims=8), 'fits only 0 of'),
        (SWIN, dict(embed_dims=12), 'another size'),
    ],
)
def test_another_size_is_an_error(network, change, message, publish):
    publish(network)
    with pytest.raises(InputError, match=message):
        pretrained(network | change)


@pytest.mark.parametrize(
    ('name', 'message'),
    [
        ('hf://resnet18', 'Write hf://OWNER/NAME'),
        ('hf://owner/name/model.bin', 'FILE.safetensors'),
        ('hf://owner/typo', 'Could not download .* hf://owner/typo: 404 Client Error. Check'),
        ('hf://owner/name', 'is damaged'),
    ],
)
def test_hub_faults_are_explained(name, message, publish, tmp_path):
    (tmp_path / 'model.safetensors').write_bytes(b'cut short')
    with pytest.raises(InputError, match=message):
        pretrained(RESNET, name)


def test_a_failed_url_download_is_explained(monkeypatch):
    def offline(*args, **kwargs):
        raise URLError('no route')

    monkeypatch.setattr(checkpoint, 'load_url', offline)
    with pytest.raises(InputError, match='Could not download open-mmlab://resnet18_v1c'):
        pretrained(RESNET, 'open-mmlab://resnet18_v1c')
