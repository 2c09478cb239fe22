from math import log

import pytest
import torch
import torch.nn.functional as F
from helpers import tiny_config
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.lidar import DAdapter
from mmuda_plugin.lidar.cvkd import cross_view_loss
from mmuda_plugin.uda import Step

KEY = 'model.objectives.cross_view'


def test_cross_view_loss_by_hand():
    half, fifth, quarter = (torch.tensor([[p, 1 - p]]).log() for p in (0.5, 0.2, 0.25))
    # The student's standard view equals the teacher's compressed one, so one term is left.
    student, teacher = (quarter, half), (fifth, quarter)
    forward, reverse = 0.2 * log(0.4) + 0.8 * log(1.6), 0.5 * log(2.5) + 0.5 * log(0.625)
    assert cross_view_loss(student, teacher).item() == pytest.approx(forward)
    assert cross_view_loss(student, teacher, student_first=True).item() == pytest.approx(reverse)


def test_adapter_by_hand():
    adapter = DAdapter(1)
    with torch.no_grad():
        adapter[0].weight.fill_(2), adapter[3].weight.fill_(3), adapter[3].bias.fill_(0.5)
    # (2, 6) is normalised to (-1, 1), and ReLU leaves (0, 1).
    assert adapter(torch.tensor([[1.0], [3.0]]))[:, 0].tolist() == pytest.approx([0.5, 3.5], 1e-4)


def build(data, work_dir, options=()):
    cfg = tiny_config(data, work_dir, options)
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    batches = model.data_preprocessor(pseudo_collate([pair[0], pair[1]]), True)['inputs']
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight)
    return model.eval(), batches


def plain_features(segmentor, adapter, batch):
    """Both views' features per standard voxel, from one plain pass per scan and view."""

    def run(view):
        coords = F.pad(torch.from_numpy(view.cells), (1, 0))
        return segmentor.backbone(torch.from_numpy(view.points[:, :3].copy()), coords)

    def adapt(module, inputs):
        return inputs[0].replace_feature(adapter(inputs[0].features))

    standard, compressed = [run(scan.standard) for scan in batch.scans], []
    with segmentor.backbone.block8.register_forward_pre_hook(adapt):
        for scan in batch.scans:
            row_of = {tuple(cell): row for row, cell in enumerate(scan.compressed.cells)}
            rows = [row_of[tuple(cell // 3)] for cell in scan.standard.cells]
            compressed.append(run(scan.compressed)[rows])
    return torch.cat(standard), torch.cat(compressed)


@pytest.mark.parametrize(
    'options',
    [
        {},
        dict(auxiliary_head=False),
        dict(pairing='same'),
        dict(use_teacher=False),
        dict(kl_classes='sum'),
    ],
    ids=str,
)
def test_total_is_equation_11(simulated, tmp_path, options):
    model, batches = build(simulated, tmp_path, {f'{KEY}.{k}': v for k, v in options.items()})
    objective, main = model.objectives['cross_view'], model.student.decode_head
    networks = [(model.student, objective.adapters.block8)]
    if options.get('use_teacher', True):
        networks.append((model.teacher.segmentor, model.teacher.extensions['cross_view'].block8))
    expected = {}
    for name, batch in batches.items():
        standard, compressed = plain_features(*networks[0], batch)
        targets = [networks[-1][0].decode_head(f) for f in plain_features(*networks[-1], batch)]
        targets = targets if 'pairing' in options else targets[::-1]
        head = main if 'auxiliary_head' in options else objective.head
        divergence = sum(
            F.kl_div(
                head(features).log_softmax(1), target.detach().softmax(1), reduction='batchmean'
            )
            for features, target in zip((standard, compressed), targets, strict=True)
        )
        weight = 0.05 if 'kl_classes' in options else 0.05 / 19
        expected[f'cross_view.loss_kl_{name}'] = weight * divergence
        if name == 'source':
            for label, features in ('supervised', standard), ('cross_view', compressed):
                loss = F.cross_entropy(main(features), batch.labels, ignore_index=255)
                expected[f'{label}.loss_ce'] = loss
        else:
            entropy = torch.distributions.Categorical(logits=main(standard)).entropy()
            expected['entropy.loss_entropy'] = 0.01 * entropy.mean()
    found = model(batches, mode='loss')
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-7)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    ours, plain = (torch.autograd.grad(sum(t.values()), weights) for t in (found, expected))
    for actual, wanted in zip(ours, plain, strict=True):
        torch.testing.assert_close(actual, wanted, rtol=0, atol=1e-3 * wanted.abs().max().item())


@pytest.mark.parametrize('before', [['block8'], ['block1'], ['block6', 'block7', 'block8']])
def test_adapters_touch_compressed_rows_only(simulated, tmp_path, before):
    model, batches = build(simulated, tmp_path, {f'{KEY}.adapter_before': before})
    model.objectives['cross_view'].prepare(batches)
    adapted = Step(batches, model).student('target')
    plain = batches['target'].segment(model.student)
    assert torch.equal(adapted.logits, plain.logits)
    assert not torch.allclose(adapted.compressed.logits, plain.compressed.logits)
