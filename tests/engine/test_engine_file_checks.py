"""Each sample is checked once, and again when one of its files changes."""

from contextlib import suppress
from pathlib import Path

import pytest

from mmuda_plugin.engine import file_checks
from mmuda_plugin.errors import InputError


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv('XDG_CACHE_HOME', str(tmp_path / 'cache'))
    paths = [tmp_path / f'{number}.txt' for number in range(200)]
    for path in paths:
        path.write_text('sound')
    return paths


def start(paths, seen=None, version=1, before=lambda index: None):
    """Check the files as a data set would, and give the numbers of those that were opened."""
    seen = [] if seen is None else seen

    def check(index):
        before(index)
        seen.append(index)
        if paths[index].read_text() != 'sound':
            raise InputError(f'{paths[index].name} is bad.')

    samples = [[str(path)] for path in paths]
    file_checks.check_samples(str(paths[0].parent), samples, check, settings=[version])
    return sorted(seen)


def test_only_changes_are_checked_again(paths):
    assert start(paths) == list(range(200))
    assert start(paths) == start(paths[50:]) == []
    assert len(start(paths, version=2)) == 200
    for number in 3, 199:
        paths[number].write_text('bad')
    for _ in range(2):
        with pytest.raises(InputError, match=r'^3.txt is bad.\n199.txt is bad.$'):
            start(paths, seen := [])
        assert sorted(seen) == [3, 199]


def test_a_fault_that_all_share_is_told_once_and_early(paths):
    for path in paths:
        path.write_text('bad')
    with pytest.raises(InputError, match=r'^0.txt is bad. At least 63 more samples are faulty.$'):
        start(paths, seen := [])
    assert len(seen) == 64


def test_an_interrupted_check_goes_on(paths):
    def interrupt(index):
        if index == 150:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        start(paths, before=interrupt)
    assert start(paths) == list(range(128, 200))


def test_ranks_share_the_work(paths, monkeypatch):
    def other_rank(index):
        if index == 100:
            start(paths[:100])

    monkeypatch.setattr(file_checks, 'get_dist_info', lambda: (1, 2))
    assert start(paths, before=other_rank) == list(range(100, 200))


def test_a_damaged_or_unwritable_record_only_costs_time(paths, tmp_path, monkeypatch):
    start(paths)
    next(Path(tmp_path, 'cache').glob('*/*')).write_bytes(b'\xff\x00cut')
    assert [len(start(paths)), len(start(paths))] == [200, 0]
    monkeypatch.setenv('XDG_CACHE_HOME', str(paths[0]))
    assert [len(start(paths)), len(start(paths))] == [200, 200]
