"""Training samples that pair the two domains, and depend only on the seed and the position."""

import itertools
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from mmengine.dist import get_dist_info, sync_random_seed
from mmengine.registry import DATA_SAMPLERS, DATASETS
from torch.utils.data import Dataset, Sampler

from ..errors import InputError
from .seeding import seeded


class Draw(NamedTuple):
    """A sample of one domain, and the seed of its augmentation."""

    sample: int
    seed: int


class DomainPair(Dataset):
    """A labelled source and, optionally, a target whose labels are never opened.

    An item is ``dict(source=..., target=...)``. Each side is a data set that takes ``labelled``.
    """

    def __init__(self, *, source: dict, target: dict | None = None) -> None:
        self.domains = {'source': DATASETS.build({**source, 'labelled': True})}
        if target is not None:
            self.domains['target'] = DATASETS.build({**target, 'labelled': False})
        classes = [list(domain.metainfo['classes']) for domain in self.domains.values()]
        if classes[0] != classes[-1]:
            raise InputError(
                f'The source has the classes {classes[0]}, but the target has {classes[-1]}. '
                'Give both data sets the same `classes`.'
            )

    @property
    def metainfo(self) -> dict:
        return self.domains['source'].metainfo

    def __len__(self) -> int:
        return len(self.domains['source'])

    def __getitem__(self, draws: dict[str, Draw] | int) -> dict[str, Any]:
        """Take a :class:`PairSampler`'s draws, or a source index, whose partner is random."""
        if not isinstance(draws, dict):
            return {
                name: self.sample(name, draws if name == 'source' else random.randrange(len(data)))
                for name, data in self.domains.items()
            }
        pair = {}
        for name, draw in draws.items():
            with seeded(draw.seed):
                pair[name] = self.sample(name, draw.sample)
        return pair

    def sample(self, domain: str, index: int) -> Any:
        """One augmented sample of ``domain``."""
        return self.domains[domain][index]


@DATA_SAMPLERS.register_module()
class PairSampler(Sampler):
    """Shuffles each domain on its own, for ever, and deals the pairs out to the ranks in batches.

    With one seed, all methods see the same source samples, for any number of loader workers. Two
    ranks see the batches that one process would see in two iterations.

    Attributes:
        start: How many pairs the run has used before, on all ranks together.
        batch_size: How many pairs in a row go to one rank.
    """

    def __init__(self, dataset: DomainPair, seed: int | None = None) -> None:
        self.sizes = {name: len(domain) for name, domain in dataset.domains.items()}
        self.seed = sync_random_seed() if seed is None else seed
        self.rank, self.world_size = get_dist_info()
        self.start, self.batch_size = 0, 1

    def __len__(self) -> int:
        return self.sizes['source']

    def __iter__(self) -> Iterator[dict[str, Draw]]:
        streams = [self._draws(number, size) for number, size in enumerate(self.sizes.values())]
        for position, draws in enumerate(zip(*streams, strict=True)):
            if position // self.batch_size % self.world_size == self.rank:
                yield dict(zip(self.sizes, draws, strict=True))

    def _draws(self, stream: int, size: int) -> Iterator[Draw]:
        first, used = divmod(self.start, size)
        for epoch in itertools.count(first):
            rng = np.random.default_rng([self.seed, stream, epoch])
            order, seeds = rng.permutation(size), rng.integers(2**32, size=size)
            yield from map(Draw, order[used:].tolist(), seeds[used:].tolist())
            used = 0
