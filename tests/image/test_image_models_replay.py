"""CUDA graphs against the plain network."""

from copy import deepcopy

import pytest
import torch

from mmuda_plugin import replay
from mmuda_plugin.image.models.mit import MiT


@pytest.mark.cuda
@pytest.mark.skipif(torch.__version__ < '2.6', reason='earlier releases replay nothing')
@pytest.mark.parametrize('amp', [False, True])
def test_replayed_passes_add_up_to_the_plain_ones(amp):
    network = MiT(embed_dims=8, num_layers=[1] * 4, drop_path_rate=0).cuda()
    plain = deepcopy(network)

    def step(model, images):
        """Two passes that are alive together, one of them twice backward, and two on their own."""
        model.zero_grad()
        with torch.autocast('cuda', enabled=amp):
            losses = [sum(out.float().pow(3).sum() for out in model(x)) for x in images[:2]]
        losses[0].backward(retain_graph=True)
        sum(losses).backward()
        with torch.autocast('cuda', enabled=amp):
            last = model(images[2])[1].float().pow(3).sum()
            with torch.no_grad():
                outputs = model(images[3])
        last.backward()
        gradient = torch.cat([w.grad.flatten() for w in model.parameters() if w.grad is not None])
        return *losses, *outputs, gradient

    for _ in range(replay.CALLS_BEFORE + 2):
        images = torch.randn(4, 2, 3, 64, 64, device='cuda')
        with replay.replaying():
            found = step(network, images)
        for actual, expected in zip(found, step(plain, images), strict=True):
            assert (actual - expected).norm() <= 1e-2 * expected.norm()
        with torch.no_grad():
            for own, other in zip(network.parameters(), plain.parameters(), strict=True):
                other.copy_(own.add_(0.01 * torch.randn_like(own)))
    assert sorted(map(len, replay._recorders[network].graphs.values())) == [1, 2]


@pytest.mark.cuda
def test_each_replay_drops_other_paths():
    network = MiT(embed_dims=8, num_layers=[2] * 4, drop_path_rate=0.5).cuda()
    images = torch.randn(8, 3, 64, 64, device='cuda')
    with replay.replaying(), torch.no_grad():
        outputs = [network(images)[-1] for _ in range(replay.CALLS_BEFORE + 2)]
    assert not torch.equal(*outputs[-2:])
