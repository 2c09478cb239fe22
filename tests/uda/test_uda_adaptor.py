from copy import deepcopy

import pytest
import torch
from helpers import SOURCE_ONLY, same_state, tiny_config
from mmengine.dataset import pseudo_collate
from mmengine.optim import OptimWrapper
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.errors import InputError


@pytest.fixture
def cfg(simulated, tmp_path):
    return tiny_config(simulated, tmp_path)


@pytest.fixture
def data(cfg):
    pair = DATASETS.build(cfg.train_dataloader.dataset)
    return pseudo_collate([pair[0], pair[1]])


def loss_terms(model, data):
    return model(**model.data_preprocessor(data, True), mode='loss')


def sgd(model, **options):
    return OptimWrapper(torch.optim.SGD(model.parameters(), lr=0.1), **options)


def test_pass_by_pass_equals_one_backward(cfg, data):
    model = MODELS.build(cfg.model)
    plain = deepcopy(model)
    logged = model.train_step(data, sgd(model))
    total, expected = plain.parse_losses(loss_terms(plain, data))
    sgd(plain).update_params(total)
    torch.testing.assert_close(dict(logged), dict(expected))
    torch.testing.assert_close(model.state_dict(), plain.state_dict())


def test_accumulation_counts_iterations_not_passes(cfg, data):
    model = MODELS.build(cfg.model)
    single, start = deepcopy(model), model.student.decode_head.conv_seg.weight.clone()
    wrapper = sgd(model, accumulative_counts=2)
    model.train_step(data, wrapper)
    assert torch.equal(model.student.decode_head.conv_seg.weight, start)
    model.train_step(data, wrapper)
    single.train_step(data, sgd(single))
    torch.testing.assert_close(dict(model.named_parameters()), dict(single.named_parameters()))


def test_each_network_runs_once_per_domain_and_source_backward_comes_first(cfg, data):
    model, events = MODELS.build(cfg.model), []
    model.student.backbone.register_forward_hook(lambda *_: events.append('student'))
    model.teacher.segmentor.backbone.register_forward_hook(lambda *_: events.append('teacher'))
    model.student.backbone.stem.conv.weight.register_hook(lambda _: events.append('backward'))
    model.train_step(data, sgd(model))
    assert sorted(events[:2]) == sorted(events[3:5]) == ['student', 'teacher']
    assert events[2::3] == ['backward', 'backward'] and len(events) == 6


def test_every_trainable_weight_gets_a_gradient(cfg, data):
    model = MODELS.build(cfg.model)
    model.parse_losses(loss_terms(model, data))[0].backward()
    for name, weight in model.named_parameters():
        assert (weight.grad is None) == name.startswith('teacher.'), name


def test_switching_cvkd_off_gives_source_only(cfg, data, simulated, tmp_path):
    cfg.model.objectives.update(cross_view=None, entropy=None)
    ablated = MODELS.build(cfg.model)
    plain = MODELS.build(tiny_config(simulated, tmp_path, path=SOURCE_ONLY).model)
    plain.load_state_dict(ablated.state_dict())
    assert ablated.teacher is None
    assert loss_terms(ablated, data) == loss_terms(plain, data)


def test_non_finite_loss_names_the_term_and_spares_the_weights(cfg, data):
    model = MODELS.build(cfg.model)
    model.objectives['entropy'].weight = float('inf')
    before = deepcopy(dict(model.named_parameters()))
    with pytest.raises(FloatingPointError, match=r'^entropy\.loss_entropy became'):
        model.train_step(data, sgd(model))
    assert same_state(before, dict(model.named_parameters()))


@pytest.mark.parametrize(
    'objectives, message',
    [
        (dict(entrpy=None), 'entrpy names no objective'),
        (dict(entrpy=dict(weight=1)), 'entrpy names no objective'),
        (dict(supervised=None, cross_view=None, entropy=None), 'at least one'),
        (dict(extra=dict(type='DAdapter', channels=1)), 'not an Objective'),
        (dict(entropy=dict(weight=-1)), 'weight must be'),
        (dict(cross_view=dict(domains=['targt'])), "not 'targt'"),
        (dict(cross_view=dict(adapter_before=['block9'])), "block9.*'block8'"),
    ],
)
def test_bad_objectives(cfg, objectives, message):
    cfg.model.objectives.update(objectives)
    with pytest.raises(InputError, match=message):
        MODELS.build(cfg.model)


def test_training_only_part_of_another_shape_starts_anew(cfg):
    earlier = MODELS.build(cfg.model)
    cfg.model.objectives.cross_view.adapter.hidden_channels = 3
    model = MODELS.build(cfg.model)
    model.load_state_dict(earlier.state_dict())
    assert same_state(model.student.state_dict(), earlier.student.state_dict())


def test_plain_segmentor_loads_into_the_student(cfg):
    model, plain = MODELS.build(cfg.model), MODELS.build(cfg.model.student)
    model.load_state_dict(plain.state_dict())
    assert same_state(model.student.state_dict(), plain.state_dict())


@pytest.mark.parametrize(
    'key, value, message',
    [
        ('student.backbone.stem.conv.weight', None, '1 missing'),
        ('student.decode_head.conv_seg.bias', torch.zeros(13), r'is \(13,\), not \(19,\)'),
        ('student.backbone.block9.weight', torch.zeros(1), 'not in the model'),
        ('format_version', torch.tensor(2), 'Upgrade'),
    ],
)
def test_weights_that_do_not_fit(cfg, key, value, message):
    model = MODELS.build(cfg.model)
    state = {k: v for k, v in (model.state_dict() | {key: value}).items() if v is not None}
    with pytest.raises(InputError, match=message):
        model.load_state_dict(state, strict=False)
