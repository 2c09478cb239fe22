import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import same_state
from processes import mmuda, saved
from recipe_toy import AFTER_FIRST, steps, write_recipes

from mmuda_plugin.cli import main

ALL = ['0', '1', '2', '3']
# Two seeds of a stage can start in the same second of this one process.
pytestmark = pytest.mark.filterwarnings('ignore:.*has been created')


class Here:
    cpu_seconds = status = 0

    def __init__(self, job, *_):
        try:
            main(job.command())
        except SystemExit as error:
            job.log.write_text(str(error))
            self.status = 1

    def poll(self):
        return self.status


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`mmuda run`, with the stages in this process. It returns the rows by name."""
    write_recipes(tmp_path)
    monkeypatch.setattr('mmengine.runner.runner.Runner._log_env', lambda *_: None)
    monkeypatch.setattr('mmuda_plugin.recipes.run.Processes', Here)

    def run(*names, flags=(), work='work'):
        recipes = [str(tmp_path / f'{name}.py') for name in names]
        main(['run', *recipes, '--work-dir', str(tmp_path / work), *flags])
        rows = json.loads((tmp_path / work / 'results.json').read_text())
        return {row['name']: row for row in rows}

    return run


def test_recipes_share_a_stage_and_end_in_a_table(run, tmp_path, capsys):
    frozen = 'optim_wrapper = dict(optimizer=dict(lr=0))\n'
    unscored = 'val_cfg = val_dataloader = val_evaluator = None\n'
    write_recipes(tmp_path, second=AFTER_FIRST + frozen, **{'007': AFTER_FIRST + unscored})
    rows, work = run('second', '007', flags=['--seeds', '1', '2']), tmp_path / 'work'
    assert steps(work, 'first') == steps(work, '007') == [ALL, ALL]
    # A stage that learns nothing keeps the score of its own seed's weights.
    scores = [each['scores']['mIoU'] for each in rows['first']['runs']]
    assert [each['scores']['mIoU'] for each in rows['second']['runs']] == scores
    assert scores[0] != scores[1]

    table = (work / 'results.md').read_text()
    assert capsys.readouterr().out.endswith(table)
    spread = f'**{sum(scores) / 2:.1f}** ({min(scores):.1f} to {max(scores):.1f})'
    assert table.startswith('| Config | mIoU | 1e3 | a\\|b | Minutes |\n')
    assert f'| `first` | {spread} | 50 | - |' in table and '| `007` | - | - | - |' in table


def test_only_what_changed_is_trained_again(run, tmp_path):
    work = tmp_path / 'work'
    run('second')
    write_recipes(tmp_path, first='unused = 1\ntrain_cfg = dict(val_interval=2)')
    run('second', flags=['--cfg-options', 'train_dataloader.num_workers=1', 'log_level=ERROR'])
    shutil.copytree(work, tmp_path / 'moved')
    run('second', work='moved')
    assert steps(tmp_path / 'moved', 'first') == steps(tmp_path / 'moved', 'second') == [ALL]

    write_recipes(tmp_path, first='train_cfg = dict(max_iters=1)')
    rows = run('second')
    assert sorted(steps(work, 'first')) == [['0'], ALL] and steps(work, 'second') == [ALL, ALL]
    # Other weights under the same name are another result.
    shutil.copy(rows['second']['runs'][0]['checkpoint'], rows['first']['runs'][0]['checkpoint'])
    run('second')
    assert len([*work.glob('second/*/iter_4.pth')]) == 3


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('model = dict(explod=True)', r'model\.explod is no argument of Toy.*explode'),
        ("val_dataloader = dict(dataset=dict(type='ToyDate'))", 'not registered.*ToyData'),
        ('default_hooks = dict(checkpoint=None)', 'saves no last checkpoint'),
        ("load_from = 'nowhere.pth'", 'nowhere.pth, which does not exist.*earlier_stages'),
        (AFTER_FIRST.replace("'load_from'", "'model.depth', pseudo_label={}"), 'an image config'),
    ],
)
def test_a_later_stages_fault_shows_before_any_training(run, tmp_path, text, message):
    write_recipes(tmp_path, second=text)
    with pytest.raises(SystemExit, match=message):
        run('first', 'second')
    assert not (tmp_path / 'work').exists()


def test_stop_then_resume_by_two_commands_at_once(run, tmp_path):
    run('second', work='unbroken')
    (work := tmp_path / 'work').mkdir()
    (work / 'signal').write_text('SIGINT')
    status, printed = mmuda('run', tmp_path / 'second.py', '--work-dir', work)
    assert status == 130 and 'Traceback' not in printed, printed
    assert steps(work, 'first') == [['0', '1']] and not steps(work, 'second')
    with pytest.raises(ProcessLookupError):
        os.kill(int((work / 'pid').read_text()), 0)

    with ThreadPoolExecutor() as pool:
        recipes = tmp_path / 'first.py', tmp_path / 'second.py'
        ends = list(pool.map(lambda recipe: mmuda('run', recipe, '--work-dir', work), recipes))
    assert [status for status, _ in ends] == [0, 0], ends
    assert steps(work, 'first') == steps(work, 'second') == [ALL]
    folders = [next(tmp_path.glob(f'{name}/second/*')) for name in ('work', 'unbroken')]
    assert same_state(*(saved(folder, 4)['state_dict'] for folder in folders))


def test_a_failure_holds_up_only_what_needs_it(run, tmp_path, capsys):
    write_recipes(tmp_path, first='model = dict(explode=True)', other='')
    with pytest.raises(SystemExit, match=r'error: first, seed 0 failed: It exploded\. See .*log'):
        run('second', 'other', flags=['--jobs', '2'])
    assert '| `other` |' in capsys.readouterr().out and not (tmp_path / 'work' / 'second').exists()
