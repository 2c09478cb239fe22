"""What the adversarial methods of both modalities share, against hand-worked values."""

from math import log

import pytest
import torch
from mmengine.registry import MODELS

from mmuda_plugin.errors import InputError
from mmuda_plugin.uda.auxiliary import agreement_loss
from mmuda_plugin.uda.discriminators import FeatureDiscriminator, domain_loss, self_information


def test_self_information():
    logits = torch.tensor([[0.5, 0.25, 0.125, 0.125], [0.25] * 4]).log()
    expected = torch.tensor([[1 / 4, 1 / 4, 3 / 16, 3 / 16], [0.25] * 4])
    torch.testing.assert_close(self_information(logits), expected)


def test_self_information_of_a_certain_prediction_has_a_finite_gradient():
    logits = torch.tensor([[500.0, -500.0]], requires_grad=True)
    information = self_information(logits).sum()
    information.backward()
    assert information == 0 and logits.grad.isfinite().all()


def test_domain_losses():
    scores, weights = torch.tensor([0.5, -1.0]), torch.tensor([4.0, 0.5])
    assert [domain_loss(scores, domain, 'least_squares') for domain in (0, 1)] == [0.625, 2.125]
    assert domain_loss(scores, 0, 'least_squares', weights) == 0.75
    # A logit of log 3 gives the target three chances in four.
    found = [domain_loss(torch.tensor([log(3)]), domain, 'bce').item() for domain in (0, 1)]
    assert found == pytest.approx([log(4), log(4 / 3)])


def test_the_class_code_is_softened_and_then_capped():
    scores, logits = torch.tensor([[0.1, 0.2, 0.3, 0.4]]).log(), torch.tensor([[log(81), 0]])
    loss = FeatureDiscriminator(temperature=2, max_code=0.8).loss(scores, logits, 1, None)
    assert loss.item() == pytest.approx(-0.8 * log(0.3) - 0.1 * log(0.4))


def test_both_heads_imitate_a_constant_joint_prediction():
    main, auxiliary = (torch.tensor([[log(odds), 0]], requires_grad=True) for odds in (1, 9))
    loss = agreement_loss(main, auxiliary, 0.5)
    loss.backward()
    # The joint odds are 1 * 9 ** 0.5, so q is (0.75, 0.25).
    expected = sum(0.75 * log(0.75 / p) + 0.25 * log(0.25 / (1 - p)) for p in (0.5, 0.9))
    assert loss.item() == pytest.approx(expected)
    assert [main.grad[0, 0].item(), auxiliary.grad[0, 0].item()] == pytest.approx([-0.25, 0.15])


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(heads=1), r'\(main, auxiliary\)'),
        (dict(source_heads=(0, 0)), 'not both 0'),
        (dict(heads=(1, -1)), 'at least 0'),
        (dict(start=100), 'from 0 to 1'),
        (dict(heads=(0, 1), discriminator=dict(type='ClassWiseDiscriminator')), 'reads none'),
        (dict(discriminator=dict(type='PatchDiscriminator', reads='logits')), "'entropy'"),
        (dict(discriminator=dict(type='VoxelDiscriminator', channels=[8] * 6)), 'from 1 to 5'),
    ],
)
def test_faulty_options_are_refused(options, message):
    config = dict(type='AdversarialAlignment', discriminator=dict(type='VoxelDiscriminator'))
    with pytest.raises(InputError, match=message):
        MODELS.build(config | options)


def test_an_optimizer_without_a_type_changes_the_default():
    config = dict(type='AdversarialAlignment', discriminator=dict(type='PatchDiscriminator'))
    changed, other = dict(lr=0.1), dict(type='SGD', lr=0.1)
    found = [MODELS.build(config | dict(optimizer=given)).optimizer for given in (changed, other)]
    assert found == [dict(type='Adam', lr=0.1, betas=(0.9, 0.99)), other]
