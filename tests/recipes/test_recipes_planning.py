import pytest
from helpers import CONFIGS
from mmengine.config import Config
from recipe_toy import AFTER_FIRST, write_recipes

from mmuda_plugin.cli import main
from mmuda_plugin.errors import InputError
from mmuda_plugin.recipes.entries import config_path, lookup
from mmuda_plugin.recipes.fingerprint import fingerprint
from mmuda_plugin.recipes.plan import plan

GANDA = 'mmuda_plugin::small/ganda_sim2camvid.py'


def default_paths(tree, key=''):
    if isinstance(tree, dict):
        for name, child in tree.items():
            yield from default_paths(child, f'{key}.{name}'.lstrip('.'))
    elif isinstance(tree, str) and tree.startswith('work_dirs/'):
        yield key


def test_every_default_path_has_its_earlier_stage():
    # A config that names neither inherits both, unchanged, from one that is checked.
    words = 'work_dirs/', 'earlier_stages'
    paths = [path for path in CONFIGS.rglob('*.py') if any(w in path.read_text() for w in words)]
    assert len(paths) > 40
    for path in paths:
        cfg = Config.fromfile(path, import_custom_modules=False)
        read = {key: cfg.get(key) for key in ('load_from', 'model', 'train_dataloader')}
        entries = {entry.into: entry for entry in cfg.get('earlier_stages', {}).values() if entry}
        assert {*entries} == {*default_paths(read)}, path
        for key, entry in entries.items():
            earlier, folder = config_path(entry.config, path.parent), lookup(cfg, key).split('/')[1]
            assert earlier.is_file() and folder in (earlier.stem, 'pseudo'), path


def test_options_reach_the_stages_that_have_their_part():
    options = {'train_cfg.max_iters': 3, 'model.objectives.geometry.consistency': None}
    first, labels, second = plan([GANDA], options, source_root='here', seeds=[5])
    assert second.needs == {'load_from': first, 'train_dataloader.dataset.target.depth': labels}
    for stage in first, second:
        assert stage.cfg.train_dataloader.dataset.source.data_root == 'here'
        assert (stage.cfg.train_cfg.max_iters, stage.seed) == (3, 5)
    assert 'geometry' not in first.cfg.model.objectives
    assert second.cfg.model.objectives.geometry.consistency is None


def test_a_root_stays_with_its_data_set():
    recipe = 'mmuda_plugin::ganda/ganda-stage1_r101_gta2cityscapes.py'
    depth = plan([recipe], source_root='gta', target_root='cityscapes')[0].cfg
    assert depth.train_dataloader.dataset.source.data_root == 'data/mvs_synth'
    assert depth.target_dataset.data_root == 'gta'


def test_a_relative_config_starts_at_the_file_that_states_it(tmp_path):
    write_recipes(tmp_path)
    (below := tmp_path / 'below').mkdir()
    base = "_base_ = '../second.py'\n"
    write_recipes(below, inherits=base, restates=base + AFTER_FIRST)
    assert plan([below / 'inherits.py'])[0].path == tmp_path / 'first.py'
    assert plan([below / 'restates.py'])[0].path == below / 'first.py'


def test_none_removes_an_entry(tmp_path):
    write_recipes(tmp_path, alone="_base_ = 'second.py'\nearlier_stages = dict(weights=None)")
    assert len(plan([tmp_path / 'alone.py'])) == 1
    options = {'earlier_stages.weights': None, 'load_from': 'mine.pth'}
    (stage,) = plan([tmp_path / 'second.py'], options)
    assert stage.cfg.load_from == 'mine.pth' and not stage.needs
    with pytest.raises(InputError, match='load_from is set by both --cfg-options and earlier_st'):
        plan([tmp_path / 'second.py'], {'load_from': 'mine.pth'})


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        (AFTER_FIRST.replace('first', 'faulty'), 'weights makes a cycle: faulty.py needs faulty'),
        (AFTER_FIRST.replace('first', 'frist'), r'weights\.config names .*frist.py, which does'),
        (AFTER_FIRST.replace('into', 'onto'), r'weights\.onto .* Did you mean into'),
        (AFTER_FIRST.replace('load_from', 'load_form'), 'Did you mean load_from'),
        (AFTER_FIRST.replace('load_from', 'model.chekpoint'), 'Did you mean checkpoint'),
        (AFTER_FIRST.replace('load_from', 'model.depth'), 'takes a folder of maps. Add pseudo'),
        (AFTER_FIRST.replace(", into='load_from'", ''), r'weights\.into is None. Set it'),
        (AFTER_FIRST.replace('into', 'pseudo_label=dict(flp=1), into'), 'Did you mean flip'),
        (AFTER_FIRST.replace('stages', 'stage'), 'Call it earlier_stages'),
        ("earlier_stages = ['first.py']", 'not a dict of named entries'),
        ("_base_ = 'second.py'\nearlier_stages = dict(weight=None)", 'Did you mean weights'),
        ("_base_ = 'second.py'\nload_from = 'mine.pth'", r'changes load_from.*weights=None'),
    ],
)
def test_faulty_entries(tmp_path, text, message):
    write_recipes(tmp_path, faulty=text)
    with pytest.raises(InputError, match=message):
        plan([tmp_path / 'faulty.py'])


def test_ranks_and_the_order_of_objectives_decide_a_result():
    one, other = (Config(dict(model=dict(objectives=dict.fromkeys(n, 1)))) for n in ('ab', 'ba'))
    runs = (one, 1, None), (one, 2, None), (other, 1, None)
    assert len({fingerprint(*run) for run in runs}) == 3


def test_training_a_later_stage_alone_points_to_mmuda_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=r'load_from is work_dirs/.*`mmuda run \S+ganda_sim2cam'):
        main(['train', GANDA])
