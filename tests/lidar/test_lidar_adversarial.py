"""The adversarial methods on voxels."""

from math import log, sqrt

import pytest
import torch
import torch.nn.functional as F
from helpers import CONFIGS, random_voxels, same_state, tiny_config
from mmengine.logging import MessageHub
from two_steps import assert_same_gradients, build, judges

from mmuda_plugin.engine import runs
from mmuda_plugin.errors import InputError
from mmuda_plugin.lidar import clan, pcan
from mmuda_plugin.lidar.discriminators import copy_to_voxels
from mmuda_plugin.sparse import StridedConv, sparse_tensor
from mmuda_plugin.sparse.spconv_binding import SpconvPyramid
from mmuda_plugin.uda import Step

ADVERSARIAL = 'model.objectives.adversarial'


@pytest.fixture
def config(simulated, tmp_path):
    def make(method, options=()):
        path = CONFIGS / method / f'{method}_minkunet34_synlidar2semantickitti.py'
        narrow = {f'{ADVERSARIAL}.discriminator.channels': 8 if method == 'fada' else [8, 8]}
        if method == 'mrnet':
            narrow[f'{ADVERSARIAL}_auxiliary.discriminator.channels'] = [8, 8]
        options = narrow | {'load_from': None} | dict(options)
        return tiny_config(simulated, tmp_path, options, path)

    return make


def at_progress(model, share):
    """Make steps think that this share of a run is done."""
    model.unmet_needs.clear()
    info = dict(loop_stage='train', iter=round(100 * share), max_iters=100)
    MessageHub.get_current_instance().update_info_dict(info)


def entropy_map(logits):
    p = logits.softmax(1)
    return -p * (p + 1e-30).log2() / log(p.shape[1], 2)


def score(judge, seen, batch):
    return judge.scores(seen, None, batch).squeeze(1)


def least_squares(judge, *pairs):
    """The discriminator's loss on the source's and the target's (input, batch)."""
    source, target = (score(judge, seen.detach(), batch) for seen, batch in pairs)
    return (source.square().mean() + (target - 1).square().mean()) / 2


def cross_entropy(logits, batch):
    return F.cross_entropy(logits, batch.labels, ignore_index=batch.ignore_index)


def test_voxels_take_the_features_of_their_own_cell():
    coords = random_voxels(0)
    x = sparse_tensor(torch.ones(len(coords), 1), coords)
    add = StridedConv(1, 1)
    torch.nn.init.ones_(add.weight)
    cells = coords // torch.tensor([1, 4, 4, 4])
    _, cell, sizes = cells.unique(dim=0, return_inverse=True, return_counts=True)
    assert torch.equal(copy_to_voxels(add(add(x)))[:, 0], sizes[cell].float())


def test_spconv_gives_the_same_terms(config, spconv_cpu):
    model, data = build(config('mrnet'))
    expected = model(model.data_preprocessor(data, True)['inputs'], mode='loss')
    batches = model.data_preprocessor(data, True)['inputs']
    for batch in batches.values():
        coords = batch.inputs['voxels']['coors']
        coords.pyramid = SpconvPyramid(coords, spconv_cpu)
    torch.testing.assert_close(model(batches, mode='loss'), expected, rtol=1e-3, atol=1e-8)


def test_normalised_scores_do_not_grow_with_the_input(config):
    model, data = build(config('advent', {f'{ADVERSARIAL}.discriminator.normalise': True}))
    batch = model.data_preprocessor(data, True)['inputs']['source']
    seen = 100 * torch.randn(len(batch.labels), 19)
    small, large = (score(*judges(model), factor * seen, batch) for factor in (1, 8))
    assert small.std() > 0.1 and (large - small).norm() < 0.01 * small.norm()


def test_prototypes_are_running_means_with_a_capped_memory():
    prototypes, seen = torch.tensor([[0.0], [2.0], [5.0], [0.0]]), torch.tensor([0.0, 6, 3, 0])
    sums, counts = torch.tensor([[9.0], [20.0], [0.0], [0.0]]), torch.tensor([3.0, 2, 0, 0])
    moved, seen = pcan.updated_prototypes(prototypes, seen, sums, counts, max_count=7)
    assert moved[:, 0].tolist() == [3, 0.75 * 2 + 0.25 * 10, 5, 0]
    assert seen.tolist() == [3, 7, 3, 0]


def test_unsure_voxels_and_small_classes_share_a_group():
    # In bits, these have the entropies 0.08, 0.29, 0.47 and 0.08.
    p = torch.tensor([0.99, 0.95, 0.9, 0.01])
    logits = torch.stack([p, 1 - p], 1).log()
    assert pcan.confident_groups(logits, 0.3, min_voxels=1).tolist() == [0, 0, 2, 1]
    assert pcan.confident_groups(logits, 0.3, min_voxels=2).tolist() == [0, 0, 2, 2]


def test_voxels_far_from_their_prototype_count_most():
    prototypes = torch.tensor([[3.0, 0], [0, 1]])
    features = torch.tensor([[0.0, 2], [-1, 0], [0, 4], [1, 0], [0, 0]], requires_grad=True)
    weights = pcan.group_weights(features, prototypes, torch.tensor([0, 0, 1, 2, 2]))
    assert weights.tolist() == pytest.approx([1 / 3, 2 / 3, 1, 1 / 2, 1 / 2])
    weights[0].backward()
    # d(u0 / (u0 + u1)) / du0 is 2 / 9, and turning towards the prototype lowers u0 at 1 / |f|.
    assert features.grad[0].tolist() == pytest.approx([-1 / 9, 0])
    assert not features.grad[2:].any()


def test_clan_by_hand():
    first, second = torch.tensor([[0.0, 0], [1, 2]]), torch.tensor([[log(3), 0], [5, 6]])
    expected = [1 - 4 / sqrt(20), 0]
    assert clan.disagreement(first, second).tolist() == pytest.approx(expected, abs=1e-6)
    heads = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    for head, values in zip(heads, ([3.0, 4.0], [0.0, -2.0]), strict=True):
        torch.nn.utils.vector_to_parameters(torch.tensor(values), head.parameters())
    assert clan.discrepancy_loss(*heads).item() == pytest.approx(1 - 0.8)


@pytest.mark.parametrize(
    ('method', 'read'), [('adaptsegnet', lambda x: x.softmax(1)), ('advent', entropy_map)]
)
def test_output_alignment_has_the_gradients_of_two_steps(config, method, read):
    def two_losses(model, source, target):
        (judge,) = judges(model)
        s, t = (batch.segment(model.student).logits for batch in (source, target))
        yield cross_entropy(s, source) + 5 * score(judge, read(t), target).square().mean()
        yield least_squares(judge, (read(s), source), (read(t), target))

    assert_same_gradients(*build(config(method, {f'{ADVERSARIAL}.weight': 5})), two_losses)


def test_fada_has_the_gradients_of_two_steps(config):
    def two_losses(model, source, target):
        def loss(output, batch, domain, detach):
            code = (output.logits.detach() / 1.8).softmax(1).clamp(max=0.9)
            seen = output.features.detach() if detach else output.features
            wanted = F.pad(code, (19, 0) if domain else (0, 19))
            return F.cross_entropy(score(*judges(model), seen, batch), wanted)

        s, t = (batch.segment(model.student) for batch in (source, target))
        yield cross_entropy(s.logits, source) + loss(t, target, 0, False)
        yield (loss(s, source, 0, True) + loss(t, target, 1, True)) / 2

    assert_same_gradients(*build(config('fada', {f'{ADVERSARIAL}.weight': 1})), two_losses)


def test_pcan_has_the_gradients_of_two_steps_and_then_moves_its_prototypes(config):
    options = {f'{ADVERSARIAL}.{key}': 1 for key in ('weight', 'max_entropy')}
    model, data = build(config('pcan', options))
    at_progress(model, 0.05)
    model.teacher.batch_norm = 'batch'
    objective = model.train().objectives['adversarial']
    prototypes, expected = objective.prototypes.normal_().clone(), {}

    def two_losses(model, source, target):
        (judge,) = judges(model)
        s, t = (batch.segment(model.student) for batch in (source, target))
        for label in set(source.labels.tolist()) - {source.ignore_index}:
            expected[label] = s.features[source.labels == label].mean(0)
        labels = target.segment(model.teacher.segmentor).logits.argmax(1)
        terms, rest = score(judge, entropy_map(t.logits), target).square(), labels >= 0
        large = (labels.bincount() >= 50).nonzero()[:, 0]
        fooling = 0
        for label in large:
            u = 1 - F.cosine_similarity(t.features[labels == label], prototypes[label, None])
            fooling += (u * terms[labels == label]).sum() / u.sum()
            rest = rest & (labels != label)
        assert len(large) > 1 and rest.any()
        yield cross_entropy(s.logits, source) + fooling + terms[rest].mean()
        yield least_squares(judge, (entropy_map(s.logits), source), (entropy_map(t.logits), target))

    assert_same_gradients(model, data, two_losses)
    for label, found in enumerate(objective.prototypes):
        torch.testing.assert_close(found, expected.get(label, prototypes[label]), atol=1e-4, rtol=0)


def test_clan_has_the_gradients_of_two_steps(config):
    def two_losses(model, source, target):
        def bce(logits, batch, domain):
            scores = score(*judges(model), logits.softmax(1), batch)
            wanted = torch.full_like(scores, domain)
            return F.binary_cross_entropy_with_logits(scores, wanted, reduction='none')

        heads = model.student.decode_head.conv_seg, model.objectives['auxiliary'].head
        s, t = (batch.segment(model.student).features for batch in (source, target))
        s, t = ([head(features) for head in heads] for features in (s, t))
        weights = 0.4 + 40 * (1 - F.cosine_similarity(t[0].softmax(1), t[1].softmax(1)))
        vectors = [torch.cat([head.weight.flatten(), head.bias]) for head in heads]
        apart = 1 + F.cosine_similarity(*vectors, dim=0)
        fooling = (weights * bce(sum(t), target, 0)).mean()
        yield sum(cross_entropy(logits, source) for logits in s) + 0.75 * (fooling + 0.02 * apart)
        on_target = weights.detach() * bce(sum(t).detach(), target, 1)
        yield (bce(sum(s).detach(), source, 0).mean() + on_target.mean()) / 2

    model, data = build(config('clan', {f'{ADVERSARIAL}.weight': 1}))
    at_progress(model, 0.25)
    assert_same_gradients(model, data, two_losses)


def test_mrnet_has_the_gradients_of_two_steps(config):
    def two_losses(model, source, target):
        def both_heads(batch):
            kept = []
            with model.student.backbone.block7.register_forward_hook(lambda *x: kept.append(x[2])):
                main = batch.segment(model.student).logits
            return main, model.objectives['auxiliary'].head(copy_to_voxels(kept[0]))

        s, t = both_heads(source), both_heads(target)
        loss = cross_entropy(s[0], source) + 0.5 * cross_entropy(s[1], source)
        joint_s, joint_t = ((m + 0.5 * a).detach().softmax(1) for m, a in (s, t))
        levels = list(zip(judges(model), t, (3, 2), strict=True))
        for judge, logits, weight in levels:
            loss += weight * score(judge, logits.softmax(1), target).square().mean()
            loss += 0.1 * F.kl_div(logits.log_softmax(1), joint_t, reduction='batchmean')
        yield loss
        yield sum(
            least_squares(judge, (joint_s, source), (logits.softmax(1), target))
            for judge, logits, _ in levels
        )

    options = {f'{ADVERSARIAL}.weight': 3, f'{ADVERSARIAL}_auxiliary.weight': 2}
    model, data = build(config('mrnet', options))
    at_progress(model, 0.15)
    assert_same_gradients(model, data, two_losses)


def test_the_target_is_not_run_before_the_start(config):
    options = {f'{ADVERSARIAL}{level}.start': 0.15 for level in ('', '_auxiliary')}
    model, data = build(config('mrnet', options))
    passes = []
    model.student.backbone.register_forward_hook(lambda *_: passes.append(1))
    for share, count in (0.14, 1), (0.15, 2):
        at_progress(model, share)
        passes.clear()
        terms = model(model.data_preprocessor(data, True)['inputs'], mode='loss')
        assert len(passes) == count
        assert (terms['adversarial.loss_fool'] > 0) == (terms['agreement.loss_kl'] > 0) == count - 1


def test_compressed_views_do_not_reach_the_discriminator_or_the_second_head(config):
    model, data = build(config('mrnet', {'train_dataloader.dataset.voxelize.type': 'DualVoxelize'}))
    found = []
    for with_compressed in False, True:
        batches = model.eval().data_preprocessor(data, True)['inputs']
        batches['target'].with_compressed = with_compressed
        found.append(model.objectives['adversarial_auxiliary'](Step(batches, model), 'target'))
    torch.testing.assert_close(*found)


@pytest.mark.parametrize(
    ('method', 'options', 'message'),
    [
        ('clan', {'model.objectives.auxiliary': None}, 'VoxelAuxiliaryHead'),
        ('clan', {'model.objectives.auxiliary.after': 'block7'}, 'after=None'),
        ('mrnet', {'model.objectives.auxiliary.after': 'block9'}, "'block7'"),
    ],
)
def test_a_missing_or_misplaced_second_head_is_explained(config, method, options, message):
    with pytest.raises(InputError, match=message):
        model, data = build(config(method, options))
        model(model.data_preprocessor(data, True)['inputs'], mode='loss')


def test_pcan_resumes_exactly(config, tmp_path):
    options = {
        'train_cfg.max_iters': 3,
        'default_hooks.checkpoint.interval': 2,
        f'{ADVERSARIAL}.max_entropy': 1,
        **dict.fromkeys(('val_cfg', 'val_dataloader', 'val_evaluator')),
    }
    whole = runs.train(config('pcan', options)).model
    cfg = config('pcan', options)
    runs.enable_resume(cfg, str(tmp_path / 'iter_2.pth'))
    assert same_state(runs.train(cfg).model.state_dict(), whole.state_dict())
    assert whole.objectives['adversarial'].prototypes.any()
