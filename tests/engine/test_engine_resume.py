"""Runs that are killed, moved and resumed."""

import itertools
import lzma
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch
from helpers import SOURCE_ONLY, Call, same_state, tiny_config
from image_configs import reduced
from mmengine.hooks import Hook
from processes import mmuda, saved, write_config

from mmuda_plugin.engine import DomainPair, runs
from mmuda_plugin.errors import InputError

SIX_STEPS = {
    'train_cfg.max_iters': 6,
    'default_hooks.checkpoint': dict(interval=2, max_keep_ckpts=1),
    'train_dataloader.num_workers': 2,
}
on_the_cpu = pytest.mark.skipif(torch.cuda.is_available(), reason='only a CPU repeats every bit')


def names(folder):
    return sorted(path.name for path in folder.glob('*.pth*'))


def resumed(cfg, checkpoint=None, *hooks):
    runs.enable_resume(cfg, checkpoint and str(checkpoint))
    return runs.train(cfg, *hooks)


@pytest.fixture(scope='module')
def config(simulated, image_data, tmp_path_factory):
    """Writes a method's config with some trouble in it, and gives an unbroken run's checkpoint."""
    unbroken = {}

    def write(name, folder, *hooks):
        if name == 'cvkd':
            cfg = tiny_config(
                simulated, folder, SIX_STEPS | {'optim_wrapper.accumulative_counts': 2}
            )
        else:
            torch.manual_seed(0)
            cfg = reduced(name, image_data, folder, SIX_STEPS)
        return write_config(cfg, folder / 'config.py', *hooks)

    def build(name, folder, **trouble):
        if name not in unbroken:
            path = write(name, tmp_path_factory.mktemp('unbroken'))
            status, output = mmuda('train', path)
            assert status == 0, output
            unbroken[name] = saved(path.parent, 6)
        return write(name, folder, dict(type='Trouble', **trouble)), unbroken[name]

    return build


@on_the_cpu
@pytest.mark.parametrize(
    'name, kind, at, status, left',
    [
        ('cvkd', 'kill', 4, -signal.SIGKILL, 2),
        ('cvkd', 'kill_while_saving', 4, -signal.SIGKILL, 2),
        ('cvkd', 'fill_disk', 4, 1, 2),
        # In the middle of an accumulation, which it finishes.
        ('cvkd', 'terminate', 3, 143, 4),
        ('cvkd', 'terminate_while_validating', 6, 143, 6),
        ('ganda_sim2camvid', 'kill_while_saving', 4, -signal.SIGKILL, 2),
        ('ganda_sim2camvid', 'terminate', 3, 143, 3),
        ('ganda-stage1_sim2camvid', 'kill', 6, -signal.SIGKILL, 4),
    ],
)
def test_broken_run_ends_as_an_unbroken_one(config, tmp_path, name, kind, at, status, left):
    path, unbroken = config(name, tmp_path, kind=kind, at=at)
    ended, output = mmuda('train', path)
    assert ended == status, output
    assert [file.name for file in tmp_path.glob('iter_*')] == [f'iter_{left}.pth']
    if kind == 'fill_disk':
        assert f'error: {tmp_path}/iter_4.pth could not be written' in output

    other_workers = f'train_dataloader.num_workers={at % 2}'
    ended, output = mmuda('train', path, '--resume', '--cfg-options', other_workers)
    assert ended == 0, output
    final = saved(tmp_path, 6)
    assert same_state(final['state_dict'], unbroken['state_dict'])
    moments = final['optimizer']['state'], unbroken['optimizer']['state']
    torch.testing.assert_close(*moments, rtol=0, atol=0)
    assert [name for name in names(tmp_path) if 'iter' in name] == [
        'best_label_free_iter_6.pth',
        'iter_6.pth',
    ]
    assert (tmp_path / 'metrics.json').exists()


def test_late_resume_loads_no_earlier_sample(simulated, tmp_path, monkeypatch):
    runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY))
    checkpoint = saved(tmp_path, 2)
    checkpoint['meta']['iter'] = 50_000
    checkpoint['message_hub']['runtime_info']['data_position']['samples'] = 100_000
    torch.save(checkpoint, tmp_path / 'iter_50000.pth')
    loads, load = [], DomainPair.__getitem__
    monkeypatch.setattr(DomainPair, '__getitem__', lambda *pair: loads.append(1) or load(*pair))
    cfg = tiny_config(simulated, tmp_path, {'train_cfg.max_iters': 50_001}, SOURCE_ONLY)
    assert resumed(cfg).iter == 50_001 and len(loads) == 2


@on_the_cpu
def test_run_without_a_seed_resumes_exactly(simulated, tmp_path):
    options = {'train_cfg.max_iters': 4, 'default_hooks.checkpoint.interval': 2}
    whole, again = (tiny_config(simulated, tmp_path / name, options) for name in 'ab')
    whole.randomness.seed = again.randomness.seed = None
    state = runs.train(whole).model.state_dict()
    assert same_state(state, resumed(again, tmp_path / 'a' / 'iter_2.pth').model.state_dict())


def test_resumed_run_can_be_longer_and_slower(simulated, tmp_path):
    runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY))
    options = {'train_cfg.max_iters': 4, 'optim_wrapper.optimizer.lr': 1e-4}
    runner = resumed(tiny_config(simulated, tmp_path, options, SOURCE_ONLY))
    rates = runner.message_hub.get_scalar('train/lr').data[0]
    assert rates[2:] == pytest.approx([1e-4 * left**0.9 for left in (0.5, 0.25)])


def test_copied_work_directory_resumes_and_leaves_the_original_alone(simulated, tmp_path):
    keep = dict(max_keep_ckpts=1, save_best='lead', rule='greater')

    scores = itertools.count()

    class Improving(Hook):
        def after_val_epoch(self, runner, metrics):
            metrics['lead'] = next(scores)

    options = {'default_hooks.checkpoint': keep, 'default_hooks.label_free': None}
    runs.train(tiny_config(simulated, tmp_path / 'old', options, SOURCE_ONLY), Improving())
    shutil.copytree(tmp_path / 'old', tmp_path / 'new')
    options['train_cfg.max_iters'] = 3
    runner = resumed(
        tiny_config(simulated, tmp_path / 'new', options, SOURCE_ONLY), None, Improving()
    )
    assert len(runner.message_hub.get_scalar('train/lr').data[0]) == 3
    # A finished run validates again, and here finds a better score for the same file.
    resumed(tiny_config(simulated, tmp_path / 'new', options, SOURCE_ONLY), None, Improving())
    assert names(tmp_path / 'old') == ['best_lead_iter_2.pth', 'iter_2.pth']
    assert names(tmp_path / 'new') == ['best_lead_iter_3.pth', 'iter_3.pth']
    with pytest.raises(InputError, match='cannot be resumed: it has no optimizer state'):
        cfg = tiny_config(simulated, tmp_path / 'new', options, SOURCE_ONLY)
        resumed(cfg, tmp_path / 'new' / 'best_lead_iter_3.pth')


def test_no_run_overwrites_another(simulated, tmp_path):
    def cfg(folder, **options):
        options['default_hooks.checkpoint.interval'] = 1
        return tiny_config(simulated, tmp_path / folder, options, SOURCE_ONLY)

    def set_aside():
        return {path.read_bytes() for path in tmp_path.glob('used/before_*/iter_*.pth')}

    runs.train(cfg('other'))
    runs.train(cfg('used'))
    for start, replaced in [
        (lambda: runs.train(cfg('used', load_from=str(tmp_path / 'used/iter_2.pth'))), [1, 2]),
        (lambda: resumed(cfg('used'), tmp_path / 'used' / 'iter_1.pth'), [2]),
        (lambda: resumed(cfg('used'), tmp_path / 'other' / 'iter_1.pth'), [1, 2]),
    ]:
        old = {(tmp_path / 'used' / f'iter_{step}.pth').read_bytes() for step in replaced}
        expected = set_aside() | old
        start()
        assert set_aside() == expected


def test_unfit_checkpoints_are_named(simulated, tmp_path):
    runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY))
    with pytest.raises(InputError, match=r'iter_2\.pth cannot be resumed: it is from another meth'):
        resumed(tiny_config(simulated, tmp_path))
    options = {'load_from': str(tmp_path / 'iter_2.pth'), 'model.student.backbone.stem_kernel': 5}
    with pytest.raises(InputError, match=r'iter_2\.pth: .* 1 of another shape'):
        runs.train(tiny_config(simulated, tmp_path, options))
    assert names(tmp_path) == ['best_label_free_iter_2.pth', 'iter_2.pth']


@pytest.mark.parametrize(
    'part, message', [('loss', r'^entropy\.loss_entropy became'), ('gradient', 'was not saved')]
)
def test_divergence_leaves_the_last_good_checkpoint(simulated, tmp_path, part, message):
    class Diverge(Hook):
        def before_train_iter(self, runner, **_):
            if runner.iter == 1 and part == 'loss':
                runner.model.objectives['entropy'].weight = float('nan')
            elif runner.iter == 1:
                next(runner.model.parameters()).register_hook(lambda gradient: gradient / 0)

    options = {'default_hooks.checkpoint': dict(interval=1, max_keep_ckpts=1)}
    with pytest.raises(FloatingPointError, match=message):
        runs.train(tiny_config(simulated, tmp_path, options), Diverge())
    assert names(tmp_path) == ['iter_1.pth']
    assert resumed(tiny_config(simulated, tmp_path, options)).iter == 2


def test_crafted_checkpoint_creates_no_file(simulated, tmp_path):
    runs.train(tiny_config(simulated, tmp_path, path=SOURCE_ONLY))
    path = write_config(tiny_config(simulated, tmp_path, path=SOURCE_ONLY), tmp_path / 'a.py')
    checkpoint, marker, crafted = saved(tmp_path, 2), tmp_path / 'ran', tmp_path / 'iter_2.pth'
    # mmengine would run this on resume, even if it were read as data.
    checkpoint['meta']['config'] = f'open({str(marker)!r}, "w").close()'
    torch.save(checkpoint, crafted)
    assert mmuda('train', path, '--resume')[0] == 0

    torch.save(checkpoint | {'extra': Call(os.mkdir, (str(marker),))}, crafted)
    for command, *flags in (
        ('train', '--resume'),
        ('train', '--cfg-options', f'load_from={crafted}'),
        ('test', crafted),
    ):
        status, output = mmuda(command, path, *flags)
        assert status == 1 and f'error: {crafted} is cut short' in output
    assert not marker.exists()


def test_checkpoint_of_the_first_release_resumes(simulated, tmp_path):
    packed = Path(__file__).with_name('cvkd_format1.pth.xz')
    (tmp_path / 'iter_2.pth').write_bytes(lzma.decompress(packed.read_bytes()))
    options = {
        'model.student.backbone': dict(stem_channels=2, channels=[2] * 8),
        'model.student.decode_head.channels': 2,
        'train_cfg.max_iters': 3,
    }

    class Compare(Hook):
        def before_train(self, runner):
            state = {key: value.cpu() for key, value in runner.model.state_dict().items()}
            assert same_state(state, saved(tmp_path, 2)['state_dict'])

    runner = resumed(tiny_config(simulated, tmp_path, options), None, Compare())
    assert runner.model.teacher.updates == 3
    assert runner.message_hub.get_info('data_position')['samples'] == 6
