import pytest
from helpers import CONFIGS, CVKD

from mmuda_plugin.engine.config import load_config, parse_options
from mmuda_plugin.errors import InputError


def write(path, text):
    path.write_text(text)
    return path


def test_user_config_inherits_from_the_package_and_switches_off(tmp_path):
    base = f"_base_ = 'mmuda_plugin::cvkd/{CVKD.name}'\n"
    extra = "model = dict(objectives=dict(mine=dict(type='EntropyMinimization'), entropy=None))"
    first = load_config(write(tmp_path / 'first.py', base + extra))
    assert list(first.model.objectives) == ['supervised', 'cross_view', 'mine']
    assert '_scope_' not in first.pretty_text
    text = "_base_ = 'first.py'\nmodel = dict(objectives=dict(mine=None))"
    assert 'mine' not in load_config(write(tmp_path / 'second.py', text)).model.objectives


@pytest.mark.parametrize(
    'option, message',
    [
        ('model.objectives.entrpy=None', 'cross_view, entropy, supervised'),
        ('modle.objectives.entropy=None', 'Did you mean model'),
        ('target_dataset.beam_step=2', 'would change nothing'),
        ('model.objectives.entropy', 'KEY=VALUE'),
    ],
)
def test_misspelt_option(option, message):
    with pytest.raises(InputError, match=message):
        load_config(CVKD, parse_options([option]))


def roots(path):
    cfg = load_config(path, source_root='S', target_root='T')
    pair = cfg.train_dataloader.dataset
    datasets = pair.source, pair.target, cfg.val_dataloader.dataset, cfg.test_dataloader.dataset
    return ''.join(dataset.data_root for dataset in datasets)


def test_roots_follow_the_domains():
    assert roots(CVKD) == roots(CONFIGS / 'small' / 'cvkd_kitti16to64.py') == 'STTT'
    assert roots(CONFIGS / 'cvkd' / 'cvkd_minkunet34_synlidar2synlidar.py') == 'STTS'


def test_misspelt_setting_in_a_file(tmp_path):
    path = tmp_path / 'mine.py'
    path.write_text("_base_ = 'mmuda_plugin::small/cvkd_kitti16to64.py'\nload_form = 'a.pth'\n")
    with pytest.raises(InputError, match=r'sets load_form, which nothing .* load_from'):
        load_config(path)
    path.write_text(path.read_text() + 'load_from = load_form\n')
    assert load_config(path).load_from == 'a.pth'
