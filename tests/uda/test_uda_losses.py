from math import log

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmuda_plugin.uda import losses

# Logits whose softmax is (1/2, 1/4, 1/4) and (1/8, 1/8, 3/4), and a uniform pair.
SKEWED = torch.tensor([[2.0, 1, 1], [1, 1, 6]]).log()
UNIFORM = torch.zeros(2, 3)


def test_cross_entropy_by_hand():
    assert losses.cross_entropy(SKEWED, torch.tensor([0, 1])).item() == pytest.approx(log(16) / 2)
    assert losses.cross_entropy(SKEWED, torch.tensor([255, 1])).item() == pytest.approx(log(8))


def test_cross_entropy_without_labels_is_zero_and_has_a_gradient():
    logits = SKEWED.clone().requires_grad_()
    loss = losses.cross_entropy(logits, torch.tensor([255, 255]))
    loss.backward()
    assert loss == 0 and not logits.grad.any()


def test_entropy_by_hand():
    first, second = 1.5 * log(2), log(8) / 4 + 0.75 * log(4 / 3)
    assert losses.entropy(SKEWED).item() == pytest.approx((first + second) / 2)
    assert losses.entropy(UNIFORM).item() == pytest.approx(log(3))


def test_kl_divergence_by_hand():
    first, second = log(3 / 2) / 2 + log(3 / 4) / 2, log(3 / 8) / 4 + 0.75 * log(9 / 4)
    assert losses.kl_divergence(SKEWED, UNIFORM).item() == pytest.approx((first + second) / 2)


@given(seed=st.integers(0, 999), shape=st.sampled_from([(7, 5), (1, 2), (2, 4, 3, 5)]))
def test_voxels_and_pixels_match_torch(seed, shape):
    torch.manual_seed(seed)
    p, q = torch.randn(2, *shape) * 3
    labels = torch.randint(shape[1], p[:, 0].shape)
    of_p, of_q = (torch.distributions.Categorical(logits=x.movedim(1, -1)) for x in (p, q))
    torch.testing.assert_close(losses.cross_entropy(p, labels), F.cross_entropy(p, labels))
    torch.testing.assert_close(losses.entropy(p), of_p.entropy().mean())
    expected = torch.distributions.kl_divergence(of_p, of_q).mean()
    torch.testing.assert_close(losses.kl_divergence(p, q), expected)


def test_saturated_half_precision_logits_stay_finite():
    logits = torch.tensor([[6e4, -6e4]], dtype=torch.float16)
    assert losses.entropy(logits) == 0
    assert losses.kl_divergence(logits, -logits).isfinite()
