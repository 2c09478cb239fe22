from itertools import islice
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmuda_plugin.engine import PairSampler, WarmupPolyLR


def draws(count, rank=0, world_size=1, seed=0, start=0, batch_size=1, **sizes):
    pair = SimpleNamespace(domains={name: range(size) for name, size in sizes.items()})
    sampler = PairSampler(pair, seed)
    sampler.rank, sampler.world_size = rank, world_size
    sampler.start, sampler.batch_size = start, batch_size
    return list(islice(sampler, count))


def test_each_domain_is_gone_through_whole():
    pairs = draws(15, source=5, target=3)
    for name, size in ('source', 5), ('target', 3):
        for start in range(0, 15, size):
            assert {pair[name].sample for pair in pairs[start : start + size]} == set(range(size))
    assert len({draw.seed for pair in pairs for draw in pair.values()}) == 30


def test_source_draws_follow_the_seed_alone():
    alone = draws(9, source=5)
    assert [{'source': pair['source']} for pair in draws(9, source=5, target=3)] == alone
    assert draws(9, seed=1, source=5) != alone


def test_ranks_share_one_stream():
    whole = draws(8, source=5, target=3)
    assert draws(4, rank=1, world_size=2, source=5, target=3) == whole[1::2]
    in_pairs = draws(4, rank=1, world_size=2, batch_size=2, source=5, target=3)
    assert in_pairs == whole[2:4] + whole[6:]


@given(st.integers(0, 40), st.integers(1, 9), st.integers(1, 9))
def test_any_start_is_the_same_stream(start, source, target):
    sizes = dict(source=source, target=target)
    assert draws(12, start=start, **sizes) == draws(start + 12, **sizes)[start:]


def test_schedule():
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=2.0)
    schedule, rates = WarmupPolyLR(optimizer, end=100, warmup=0.05, power=0.9), []
    for _ in range(100):
        rates.append(optimizer.param_groups[0]['lr'])
        optimizer.step()
        schedule.step()
    assert [rates[0], rates[3]] == pytest.approx([0.4, 1.6 * 0.97**0.9])
    assert [rates[50], rates[99]] == pytest.approx([2 * 0.5**0.9, 2 * 0.01**0.9])
