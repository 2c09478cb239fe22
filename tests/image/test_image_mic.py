"""MIC's masker, and masked consistency on images."""

import pytest
import torch
import torch.nn.functional as F
from helpers import same_state
from image_configs import reduced
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.batch import ImageBatch
from mmuda_plugin.image.patch_mask import PatchMask
from mmuda_plugin.uda import PseudoLabels, Step


def masked(size, count=8, **options):
    target = ImageBatch(torch.rand(count, 3, *size) + 0.1, [], (100.0, 50.0))
    pseudo = PseudoLabels(torch.randint(5, (count, *size)), torch.rand(count, *size))
    return target, pseudo, PatchMask(**options)(target, pseudo)


def test_whole_patches_are_hidden_and_all_labels_stay():
    target, pseudo, batch = masked((64, 96), patch=4, jitter_prob=0, blur_prob=0)
    hidden = batch.images == 0
    cells = hidden[:, :1, ::4, ::4]
    assert hidden.view(8, 3, 16, 4, 24, 4).float().std((1, 3, 5)).max() == 0
    assert cells.float().mean().item() == pytest.approx(0.7, abs=0.03)
    assert not torch.equal(cells[0], cells[1])
    torch.testing.assert_close(batch.images[~hidden], target.images[~hidden])
    assert torch.equal(batch.labels, pseudo.labels) and torch.equal(batch.weights, pseudo.weights)
    assert target.images.all() and target.labels is None


def test_patches_stretch_to_a_whole_number_and_are_hidden_after_the_jitter():
    target, _, batch = masked((30, 36), count=32, patch=11, jitter_prob=1, blur_prob=1)
    hidden = (batch.images == 0).float()
    # 30 / 11 and 36 / 11 both round to 3.
    assert hidden.view(32, 3, 3, 10, 3, 12).std((1, 3, 5)).max() == 0 < hidden.mean()
    assert (batch.images - target.images)[hidden == 0].abs().mean() > 0.05


def test_a_part_of_the_batch_keeps_its_own_labels():
    target, pseudo, batch = masked((8, 8), patch=2, images=3, ratio=0, jitter_prob=0, blur_prob=0)
    found = batch.images, batch.labels, batch.weights
    torch.testing.assert_close(found, (target.images[:3], pseudo.labels[:3], pseudo.weights[:3]))


def test_patches_too_large_for_the_crop_are_refused():
    with pytest.raises(InputError, match='patch to about 6'):
        masked((100, 100), count=1)


@pytest.mark.parametrize('update', [True, False])
def test_loss_is_the_weighted_cross_entropy_of_the_masked_target(image_data, tmp_path, update):
    options = {'model.objectives.masked': dict(weight=2, update_statistics=update)}
    cfg = reduced('mic_sim2camvid', image_data, tmp_path, options)
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    step = Step(model.data_preprocessor(pseudo_collate([pair[0], pair[1]]), True)['inputs'], model)
    labels, weights = torch.randint(10, (2, 64, 64)), torch.rand(2, 64, 64)
    step.pseudo_labels = PseudoLabels(labels, weights)

    def statistics():
        return {k: v.clone() for k, v in model.student.state_dict().items() if 'running' in k}

    before = statistics()
    loss = model.objectives['masked'](step, 'masked')['loss_ce']
    each = F.cross_entropy(dense(step.student('masked').logits), labels, reduction='none')
    torch.testing.assert_close(loss, 2 * (each * weights).mean())
    assert (step.batches['masked'].images == 0).any()
    assert same_state(before, statistics()) != update
    step.student('source')
    assert not same_state(before, statistics())


def dense(logits):
    return F.interpolate(logits, (64, 64), mode='bilinear')
