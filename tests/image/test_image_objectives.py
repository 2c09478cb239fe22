"""The image objectives inside a DomainAdaptor."""

import shutil
from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from helpers import same_state
from image_configs import reduced
from mmengine.dataset import pseudo_collate
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.engine import runs
from mmuda_plugin.engine.config import load_config
from mmuda_plugin.errors import InputError
from mmuda_plugin.image.ganda.geometry import cube_root_weights
from mmuda_plugin.uda import Step

STAGE1 = 'ganda-stage1_r101_synthia2cityscapes'
STAGE2 = 'ganda-self-training_r101_synthia2cityscapes'
ON_DACS = 'ganda-dacs_r101_synthia2cityscapes'


def build(cfg):
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    return model, pseudo_collate([pair[0], pair[1]])


def batches_of(model, data):
    return model.data_preprocessor(data, True)['inputs']


def test_one_adversarial_step_equals_the_usual_two(image_data, tmp_path):
    options = {'model.objectives.depth': None, 'model.objectives.adversarial.weight': 1.0}
    cfg = reduced(STAGE1, image_data, tmp_path, options)
    cfg.optim_wrapper.pop('paramwise_cfg')
    cfg.optim_wrapper.optimizer.lr = 0.1
    model, data = build(cfg)
    plain = deepcopy(model)
    model.train_step(data, build_optim_wrapper(model, cfg.optim_wrapper))

    student, judge = plain.student, plain.objectives['adversarial'].discriminator
    sgd = torch.optim.SGD(student.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)
    adam = torch.optim.Adam(judge.parameters(), 1e-4, (0.9, 0.99))
    batches = batches_of(plain, data)
    source, target = outputs = [batch.segment(student) for batch in batches.values()]
    loss = F.cross_entropy(source.dense_logits, batches['source'].labels, ignore_index=255)
    (loss + judge(target.pyramid[-1], target.logits.detach(), 0)).backward()
    sgd.step()
    adam.zero_grad()
    for domain, output in enumerate(outputs):
        (judge(output.pyramid[-1].detach(), output.logits.detach(), domain) / 2).backward()
    adam.step()
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), atol=2e-5, rtol=1e-3)


def test_geometry_has_the_gradients_of_equation_10(image_data, tmp_path):
    options = {'model.objectives.geometry.consistency': dict(warmup=0, target_weight=3)}
    model, data = build(reduced(STAGE2, image_data, tmp_path, options))
    geometry, batches = model.eval().objectives['geometry'], batches_of(model, data)
    torch.nn.init.normal_(geometry.adaptation.out.weight)
    terms = model(batches, mode='loss')
    found = model.parse_losses(terms)[0]

    clouds, expected = geometry._segment_clouds(Step(batches, model)), 0
    weights = cube_root_weights(torch.tensor(batches['source'].samples[0].class_pixels).double())
    for domain, labels, class_weights, alpha in (
        ('source', batches['source'].labels, weights, 0.1),
        ('target', batches['target'].stored[0], None, 3),
    ):
        semantic, geometric = (
            batches[domain].segment(model.student).dense_logits,
            clouds[domain].logits,
        )
        rows, pixels = torch.arange(2)[:, None], clouds[domain].cloud.pixels
        for logits, truth in (semantic, labels), (geometric, labels.flatten(1)[rows, pixels]):
            total = F.cross_entropy(logits, truth, class_weights, ignore_index=255, reduction='sum')
            expected = expected + total / (truth != 255).sum()
        p, q = semantic.flatten(2).mT[rows, pixels].softmax(2), geometric.mT.softmax(2)
        expected = expected + alpha * ((p - q) * (p.log() - q.log())).sum(2).mean()
    torch.testing.assert_close(found, expected)
    parameters = list(model.parameters())
    ours, plain = (torch.autograd.grad(loss, parameters) for loss in (found, expected))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-3)


def test_geometry_adds_no_pass_to_a_mixing_host(image_data, tmp_path):
    model, data = build(reduced(ON_DACS, image_data, tmp_path))
    calls = []
    for name, network in ('student', model.student), ('teacher', model.teacher.segmentor):
        network.backbone.register_forward_hook(lambda *_, name=name: calls.append(name))
    assert model(batches_of(model, data), mode='loss')['geometry.loss_sgc_target'] > 0
    assert calls == ['student', 'teacher', 'student']


def test_dacs_weight_is_the_confident_share(image_data, tmp_path):
    model, data = build(reduced('daformer_mit-b5_gta2cityscapes', image_data, tmp_path))
    step = Step(batches_of(model, data), model)
    confidence, labels = step.teacher('target').dense_logits.softmax(1).max(1)
    model.objectives['self_training'].threshold = confidence.quantile(0.75).item()
    pseudo = step.pseudo_labels
    assert torch.equal(pseudo.labels, labels)
    assert pseudo.weights[:, 2:-8].unique().item() == pytest.approx(0.25, abs=0.01)
    assert not pseudo.weights[:, :2].any() and not pseudo.weights[:, -8:].any()


def test_feature_distance_keeps_the_initial_encoder_under_load_from(image_data, tmp_path):
    cfg = reduced('daformer_mit-b5_gta2cityscapes', image_data, tmp_path, {'load_from': 'x'})
    cfg.default_hooks.checkpoint = None
    loaded = runs.train(deepcopy(cfg)).model.objectives['feature_distance'].encoder
    cfg.merge_from_dict({'load_from': None, 'optim_wrapper.optimizer.lr': 0})
    assert same_state(loaded.state_dict(), runs.train(cfg).model.student.backbone.state_dict())


def test_target_labels_change_no_weight(image_data, tmp_path):
    data = shutil.copytree(image_data, tmp_path / 'data')
    with_labels = runs.train(reduced(ON_DACS, data, tmp_path / 'a')).model.state_dict()
    shutil.rmtree(data / 'cityscapes' / 'gtFine')
    assert same_state(
        with_labels, runs.train(reduced(ON_DACS, data, tmp_path / 'b')).model.state_dict()
    )


def test_both_optimisers_resume(image_data, tmp_path):
    options = {'train_cfg.max_iters': 3, 'default_hooks.checkpoint.interval': 2}
    whole = runs.train(reduced(STAGE1, image_data, tmp_path / 'a', options)).model.state_dict()
    cfg = reduced(STAGE1, image_data, tmp_path / 'b', options)
    runs.enable_resume(cfg, str(tmp_path / 'a' / 'iter_2.pth'))
    assert same_state(whole, runs.train(cfg).model.state_dict())


@pytest.mark.parametrize(
    'name, options, message',
    [
        (STAGE1, {'train_dataloader.dataset.source.depth': None}, 'needs source depth'),
        (STAGE1, {'optim_wrapper.constructor': 'DefaultOptimWrapperConstructor'}, 'ObjectiveOpt'),
        (STAGE2, {'train_dataloader.dataset.cloud': None}, 'SampleCloud'),
        (STAGE2, {'train_dataloader.dataset.target.depth': None}, 'needs the depth'),
        (STAGE2, {'train_dataloader.dataset.target.depth': True}, 'never read'),
        (STAGE2, {'train_dataloader.dataset.target.pseudo_labels': None}, 'pseudo_labels to it'),
        (STAGE2, {'model.objectives.self_training': None}, 'none makes them'),
        (STAGE2, {'model.student.decode_head.num_classes': 16}, 'num_classes=19'),
    ],
)
def test_what_is_missing_is_named(image_data, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        runs.train(reduced(name, image_data, tmp_path, options))


@pytest.mark.parametrize('stock', ['pspnet_r50-d8', 'segformer_mit-b0', 'upernet_swin'])
def test_both_stages_run_on_stock_mmseg_models(image_data, tmp_path, stock):
    student = load_config_of(stock, tmp_path)
    for name in STAGE1, ON_DACS:
        cfg = reduced(name, image_data, tmp_path)
        cfg.model.student = student
        model, data = build(cfg)
        model.parse_losses(model(batches_of(model, data), mode='loss'))[0].backward()
        for key, weight in model.named_parameters():
            assert weight.grad is not None or key.startswith('teacher.'), key


def load_config_of(stock, folder):
    (folder / 'stock.py').write_text(f"_base_ = 'mmseg::_base_/models/{stock}.py'")
    model = load_config(folder / 'stock.py').model
    # No download, and the plain BatchNorm that the Runner would put in for one process.
    for part in model.values():
        if isinstance(part, dict) and part.get('norm_cfg', {}).get('type') == 'SyncBN':
            part['norm_cfg']['type'] = 'BN'
    model.pretrained = None
    return model
