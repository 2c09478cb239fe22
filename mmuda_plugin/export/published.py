"""The key layouts of the checkpoints of DAFormer, HRDA, MIC and SegFormer's MiT."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor

from ..errors import WeightsError

State = dict[str, Tensor]

# The parts of a stage, and of one of its blocks, under the original's names and under mmseg's.
_STAGE = {'patch_embed.proj': '0.projection', 'patch_embed.norm': '0.norm', 'norm': '2'}
_BLOCK = {
    **{name: name for name in ('norm1', 'norm2', 'attn.sr', 'attn.norm')},
    'attn.proj': 'attn.attn.out_proj',
    'mlp.fc1': 'ffn.layers.0',
    'mlp.dwconv.dwconv': 'ffn.layers.1',
    'mlp.fc2': 'ffn.layers.4',
}
_STAGE_KEY = re.compile(r'(patch_embed|norm)([1-4])((?:\.\w+)?)\.(weight|bias)')
_BLOCK_KEY = re.compile(r'block([1-4])\.(\d+)\.([\w.]+)\.(weight|bias)')


def under(prefix: str, state: Mapping[str, Tensor]) -> State:
    """The tensors whose keys start with ``prefix``, without it."""
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def network(saved: Mapping) -> State:
    """The trained network's tensors, without the teacher, the ImageNet copy and their prefixes."""
    nested = [saved[key] for key in ('state_dict', 'model') if isinstance(saved.get(key), Mapping)]
    state = {
        str(key).removeprefix('module.'): value
        for key, value in (nested[0] if nested else saved).items()
        if isinstance(value, Tensor)
    }
    return under('model.', state) or state


def is_original_mit(state: State) -> bool:
    return 'patch_embed1.proj.weight' in state


def mit_keys(state: State) -> State:
    """An original MiT's tensors in mmseg's layout. Unknown keys stay, for the load to refuse."""
    renamed = {}
    for key, value in state.items():
        if key.startswith('head.'):  # ImageNet's classifier
            continue
        if (found := _STAGE_KEY.fullmatch(key)) and (part := _STAGE.get(found[1] + found[3])):
            key = f'layers.{int(found[2]) - 1}.{part}.{found[4]}'
        elif found := _BLOCK_KEY.fullmatch(key):
            stage, index, name, kind = found.groups()
            block = f'layers.{int(stage) - 1}.1.{index}'
            if name == 'attn.kv':
                continue
            if name == 'attn.q':
                pair = state.get(other := key.replace('.q.', '.kv.'))
                if pair is None or pair.shape[1:] != value.shape[1:]:
                    raise WeightsError(f'It has {key}, but no {other} to go with it.')
                key, value = f'{block}.attn.attn.in_proj_{kind}', torch.cat([value, pair])
            elif name in _BLOCK:
                key = f'{block}.{_BLOCK[name]}.{kind}'
                # mmseg's MLP has 1x1 convolutions where the original has linear layers.
                if name.startswith('mlp.fc') and kind == 'weight':
                    value = value[..., None, None]
        renamed[key] = value
    return renamed


def mit_size(state: State) -> dict:
    """The arguments that tell B0 from B5, for tensors in mmseg's layout."""
    blocks = [{key.partition('.')[0] for key in under(f'layers.{i}.1.', state)} for i in range(4)]
    width = len(state['layers.0.0.projection.weight'])
    return dict(embed_dims=width, num_layers=[len(names) for names in blocks])
