"""ProDA's stages on the Runner, each from the one before, with a tiny network."""

import json
from copy import deepcopy
from uuid import uuid4

import numpy as np
import pytest
import torch
from helpers import CONFIGS, QUICK, same_state
from image_helpers import HEIGHT, WIDTH, write_image_data
from mmengine.dataset import pseudo_collate
from mmengine.runner import CheckpointLoader

from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.errors import InputError
from mmuda_plugin.image.data import Cityscapes, stored
from mmuda_plugin.image.proda.prototypes import class_means
from mmuda_plugin.uda import Step

TINY = {
    'model.student.backbone.depth': 18,
    'model.student.backbone.stem_channels': 4,
    'model.student.backbone.base_channels': 4,
    'model.student.backbone.init_cfg': None,
    'model.student.decode_head.in_channels': 32,
    'model.student.decode_head.channels': 8,
    'model.student.decode_head.groups': 2,
    'train_dataloader.batch_size': 2,
    'default_hooks.checkpoint.interval': 1,
    'val_dataloader.dataset.indices': 1,
    'val_dataloader.dataset.pipeline': [],
}
SIZES = {'ResizeView': (96, 96), 'RandomCropView': (64, 48)}
DENOISING, DISTILLATION = 'objectives.denoising.', 'objectives.distillation.'
PAIR = 'train_dataloader.dataset'


@pytest.fixture(scope='module', autouse=True)
def quick_runners():
    """Formatting the config and collecting garbage would be most of a tiny run's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmengine.Config.pretty_text', '')
        patch.setattr('gc.collect', lambda *_: 0)
        yield


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    return write_image_data(tmp_path_factory.mktemp('proda'), count=3)


def config(root, method, work_dir, options=(), source='synthia'):
    # A Runner named like one of the same second would not enter its default scope.
    names = {'work_dir': str(work_dir), 'experiment_name': uuid4().hex}
    cfg = load_config(
        CONFIGS / 'proda' / f'{method}_r101_{source}2cityscapes.py',
        TINY | QUICK | names | dict(options),
        source_root=root / {'gta': 'gta5'}.get(source, source),
        target_root=root / 'cityscapes',
    )
    for domain in 'source', 'target':
        for transform in cfg.train_dataloader.dataset[domain].pipeline:
            if transform['type'] in SIZES:
                transform['size'] = SIZES[transform['type']]
    return cfg


def part(checkpoint, prefix):
    state = CheckpointLoader.load_checkpoint(str(checkpoint), 'cpu')['state_dict']
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def logged(runner):
    scalars = runner.message_hub.log_scalars.items()
    return {key.removeprefix('train/'): history.current() for key, history in scalars}


def last(runner):
    return f'{runner.work_dir}/iter_2.pth'


@pytest.fixture(scope='module')
def warmup(root):
    options = {'model.objectives.adversarial.discriminator.channels': 2}
    return runs.train(config(root, 'proda-warmup', root / 'warmup', options))


@pytest.fixture(scope='module')
def stage1(root, warmup):
    return runs.train(config(root, 'proda', root / 'stage1', {'load_from': last(warmup)}))


@pytest.fixture(scope='module')
def distilling(root, stage1):
    """The options of stage 2. Its stored labels are confident in the upper half of each image."""
    target, folder = Cityscapes(data_root=root / 'cityscapes', classes='synthia16'), root / 'pseudo'
    rows = np.arange(HEIGHT)[:, None].repeat(WIDTH, 1)
    for index in range(len(target)):
        name = f'{target.get_data_info(index)["name"]}.png'
        stored.write_labels(folder / 'labels' / name, rows // 8)
        stored.write_confidence(folder / 'confidence' / name, np.where(rows < 48, 0.96, 0.94))
        stored.write_depth(folder / 'depth' / name, 40 - rows / 3)
    manifest = dict(format_version=1, complete=True, classes=target.metainfo['classes'])
    (folder / stored.MANIFEST).write_text(json.dumps(manifest))
    return {
        f'model.{DISTILLATION}checkpoint': last(stage1),
        f'{PAIR}.target.pseudo_labels': str(folder),
    }


@pytest.fixture(scope='module')
def stage2(root, distilling):
    return runs.train(config(root, 'proda-distill', root / 'stage2', distilling))


def test_warmup_trains_the_discriminator_and_freezes_batch_norm(warmup):
    assert logged(warmup)['adversarial.loss_fool'] > 0
    first, prefix = f'{warmup.work_dir}/iter_1.pth', 'objectives.adversarial.'
    assert not same_state(part(first, prefix), part(last(warmup), prefix))
    norm = warmup.model.student.backbone.bn1
    assert (norm.weight == 1).all() and not norm.running_mean.any()


def test_stage_1_holds_the_warmup_network(warmup, stage1):
    assert all(logged(stage1)[f'denoising.loss_{key}'] > 0 for key in ('ce', 'rce', 'structure'))
    start = part(last(warmup), 'student.')
    assert same_state(part(last(stage1), f'{DENOISING}previous.'), start)
    norm = stage1.model.student.backbone.bn1
    assert (norm.weight != 1).any() and norm.running_mean.any()
    assert stage1.model.teacher.updates == 2


def test_prototypes_start_as_the_target_means(warmup, stage1):
    target = stage1.train_dataloader.dataset.domains['target']
    data = [target[index]['data_samples'] for index in range(len(target))]
    images = torch.stack([sample.whole_image for sample in data]).flip(1) / 255
    student, features = warmup.model.student.eval(), []
    head = student.decode_head
    with torch.no_grad(), head.conv_seg.register_forward_pre_hook(lambda _, x: features.extend(x)):
        logits = student(images)
    sums, counts = class_means(features[0], logits, 10)
    assert (counts > 0).sum() > 1
    prototypes = stage1.model.objectives.denoising.prototypes
    assert prototypes.allclose(sums / counts[:, None].clamp(min=1), atol=5e-3)
    earlier = part(f'{stage1.work_dir}/iter_1.pth', DENOISING)['prototypes']
    assert not torch.equal(prototypes, earlier)


def test_denoising_follows_the_prototypes_and_survives_autocast(stage1):
    model = deepcopy(stage1.model).train()
    denoising, pair = model.objectives.denoising, stage1.train_dataloader.dataset
    batches = model.data_preprocessor(pseudo_collate([pair[0], pair[1]]), True)['inputs']
    with torch.autocast('cpu', dtype=torch.bfloat16):
        assert all(term.isfinite() for term in model(batches, mode='loss').values())
    denoising.prototypes.fill_(1000)
    denoising.prototypes[5] = 0
    labels, weights = Step(batches, model).pseudo_labels
    assert labels.shape == (2, 48, 64) and (labels == 5).all()
    assert torch.equal(weights, batches['target'].valid.float())


def test_resuming_keeps_the_prototypes_and_the_warmup_network(root, stage1, tmp_path):
    first = f'{stage1.work_dir}/iter_1.pth'
    cfg = config(root, 'proda', tmp_path, {f'model.{DENOISING}prototype_decay': 1.0})
    runs.enable_resume(cfg, first)
    resumed = runs.train(cfg)
    assert same_state(part(last(resumed), DENOISING), part(first, DENOISING))
    assert resumed.model.teacher.updates == 2


def test_stage_2_learns_from_stage_1(stage1, stage2):
    terms = logged(stage2)
    assert terms['distillation.loss_ce'] > 0 and terms['distillation.loss_kl'] > 0
    assert 0 < terms['distillation.confident'] < 1
    assert same_state(
        part(last(stage2), f'{DISTILLATION}previous.'), part(last(stage1), 'student.')
    )
    assert stage2.model.teacher is None


def test_stage_3_replaces_the_teacher_in_its_starting_checkpoint(
    root, distilling, stage2, tmp_path
):
    options = {'load_from': last(stage2), f'model.{DISTILLATION}checkpoint': last(stage2)}
    stage3 = runs.train(config(root, 'proda-distill', tmp_path, distilling | options))
    assert same_state(
        part(last(stage3), f'{DISTILLATION}previous.'), part(last(stage2), 'student.')
    )


def test_the_previous_network_may_differ_from_the_student(root, distilling, stage1, tmp_path):
    options = distilling | {'model.student.decode_head.input_norm': True}
    with pytest.raises(InputError, match=r'missing.*`network`'):
        runs.train(config(root, 'proda-distill', tmp_path, options))
    options[f'model.{DISTILLATION}network'] = stage1.cfg.model.student
    runner = runs.train(config(root, 'proda-distill', tmp_path, options))
    assert logged(runner)['distillation.loss_kl'] > 0


@pytest.mark.parametrize('method', ['proda', 'proda-distill'])
def test_geometry_goes_on_top(method, root, warmup, distilling, tmp_path):
    options = {
        'model.objectives.geometry': dict(type='GeometryAware'),
        f'{PAIR}.cloud': dict(type='SampleCloud', points=64, centres=(16, 8, 4, 3), neighbours=3),
        f'{PAIR}.source.depth': True,
        f'{PAIR}.target.depth': str(root / 'pseudo'),
    } | ({'load_from': last(warmup)} if method == 'proda' else distilling)
    terms = logged(runs.train(config(root, method, tmp_path, options)))
    assert terms['geometry.loss_3d_target'] > 0 and terms['geometry.loss_sgc_target'] > 0


def test_gta5_has_the_regulariser(root, stage1, tmp_path):
    start = runs.train(config(root, 'proda-warmup', tmp_path / 'warmup', source='gta'))
    runner = runs.train(config(root, 'proda', tmp_path, {'load_from': last(start)}, source='gta'))
    assert logged(runner)['denoising.loss_regulariser'] > 0.1 * np.log(19)
    assert 'denoising.loss_regulariser' not in logged(stage1)


@pytest.mark.parametrize(
    'method, options, remedy',
    [
        ('proda', {'load_from': None}, "load_from = 'WARM_UP"),
        ('proda', {'default_hooks.teacher.type': 'TeacherHook'}, "type='ProDAHook'"),
        ('proda', {f'{PAIR}.target.pipeline': []}, "type='KeepWholeImage'"),
        ('proda-distill', {'default_hooks.teacher.type': 'TeacherHook'}, "type='ProDAHook'"),
        ('proda-distill', {f'{PAIR}.target.pseudo_labels': None}, 'mmuda pseudo-label'),
        ('proda-distill', {f'model.{DISTILLATION}checkpoint': None}, "checkpoint='PATH'"),
        ('proda-distill', {f'model.{DISTILLATION}checkpoint': 'absent.pth'}, 'from absent.pth'),
    ],
)
def test_what_is_missing_is_named(method, options, remedy, root, warmup, distilling, tmp_path):
    usual = {'load_from': last(warmup)} if method == 'proda' else distilling
    with pytest.raises(InputError, match=remedy):
        runs.train(config(root, method, tmp_path, usual | options))
