import colorsys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from mmuda_plugin.image.batch import ImageBatch
from mmuda_plugin.image.class_mix import ClassMix, DistrustRows, class_mask
from mmuda_plugin.image.feature_distance import feature_distance
from mmuda_plugin.image.outputs import ImageSegmentation
from mmuda_plugin.image.photometric import adjust_colours, gaussian_blur
from mmuda_plugin.uda import Prediction, PseudoLabels, losses


@given(seed=st.integers(0, 999), values=st.sets(st.sampled_from([0, 1, 5, 18, 255]), min_size=1))
def test_mask_takes_half_of_the_values_whole(seed, values):
    torch.manual_seed(seed)
    labels = torch.tensor(sorted(values)).repeat(2, 3, 1)
    for image, mask in zip(labels, class_mask(labels), strict=True):
        assert len(image[mask].unique()) == (len(values) + 1) // 2
        assert torch.equal(mask, torch.isin(image, image[mask]))


def test_whole_batch_draws_may_miss_an_image():
    labels = torch.tensor([0, 1]).view(2, 1, 1)
    assert all(class_mask(labels).all() for _ in range(20))
    assert not all(class_mask(labels, whole_batch=True).all() for _ in range(20))


def test_images_labels_and_weights_mix_alike():
    def batch(value, **fields):
        return ImageBatch(torch.full((2, 3, 4, 4), value), [], (100.0, 50.0), **fields)

    source = batch(1.0, labels=torch.arange(4).expand(2, 4, 4))
    pseudo = PseudoLabels(torch.full((2, 4, 4), 9), torch.full((2, 4, 4), 0.25))
    mixed = ClassMix(jitter_prob=0, blur_prob=0)(source, batch(-1.0), pseudo)
    assert mixed.from_target.float().mean() == 0.5
    torch.testing.assert_close(mixed.images[:, 0], 1 - 2.0 * mixed.from_target)
    assert torch.equal(mixed.labels, source.labels.masked_fill(mixed.from_target, 9))
    assert torch.equal(mixed.from_source, mixed.labels != 9) and source.from_source is None
    assert torch.equal(mixed.weights, 1 - 0.75 * mixed.from_target)


@pytest.mark.parametrize(
    'amounts, expected',
    [
        ((1, 1, 1, 0), (0.6, 0.2, 0.2)),
        ((2, 1, 1, 0), (1.0, 0.4, 0.4)),
        ((1, 1, 0, 0), (0.3196,) * 3),
        ((1, 0.5, 1, 0), (0.4598, 0.2598, 0.2598)),
        ((1, 1, 1, 1 / 3), colorsys.hsv_to_rgb(1 / 3, 2 / 3, 0.6)),
    ],
)
def test_colours_by_hand(amounts, expected):
    red = torch.tensor([0.6, 0.2, 0.2]).view(1, 3, 1, 1)
    adjusted = adjust_colours(red, *torch.tensor(amounts).float()[:, None])
    assert adjusted.flatten().tolist() == pytest.approx(expected, abs=1e-5)


def test_blur_matches_scipy():
    images, sigmas = torch.rand(2, 3, 14, 12), [0.4, 1.15]
    for image, sigma, found in zip(
        images, sigmas, gaussian_blur(images, torch.tensor(sigmas)), strict=True
    ):
        expected = gaussian_filter(image.numpy(), (0, sigma, sigma), mode='mirror', truncate=9)
        assert found.numpy() == pytest.approx(expected, abs=1e-5)


def test_feature_distance_by_hand():
    # Three cells: three quarters class 7, half 7 and half 8, and all of a class that is not listed.
    labels = torch.tensor([[[7, 7, 7, 7, 1, 1], [7, 255, 8, 8, 1, 1]]])
    features = torch.tensor([[[[3.0, 9, 9]], [[4, 9, 9]]]], requires_grad=True)
    reference = torch.zeros_like(features)
    assert feature_distance(features, reference, labels, torch.tensor([7, 8]), 0.75) == 5
    nothing = feature_distance(features, features.detach(), labels, torch.tensor([2]), 0.75)
    assert nothing == 0 and not torch.autograd.grad(nothing, features)[0].any()


def test_windows_weights_and_denominator_by_hand():
    labels, weights = torch.tensor([[[0, 1], [255, 1]]]), torch.tensor([[[1, 0.5], [1, 0.25]]])
    logits = torch.tensor([0.2, 0.8]).log().view(1, 2, 1, 1)
    detail = Prediction(0.1, logits.flip(1), (slice(0, 2), slice(1, 2)))
    output = ImageSegmentation(logits, logits, (), (2, 2), weight=0.9, others=[detail])
    expected = -0.9 * (3 * np.log(0.2) + 0.75 * np.log(0.8)) / 4 - 0.1 * 0.75 * np.log(0.2) / 2
    options = dict(class_weights=torch.tensor([3.0, 1]), mean_over='all')
    assert losses.segmentation_loss(output, labels, weights, **options).item() == pytest.approx(
        expected
    )


def test_distrusted_rows():
    view = DistrustRows(top=1, bottom=2)(dict(img=np.zeros((5, 2, 3))))
    assert view['valid'][:, 0].tolist() == [False, True, True, False, False]
