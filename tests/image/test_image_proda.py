"""ProDA's mathematics against hand-worked values, and the geometry of its views."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image, ImageEnhance, ImageOps

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.batch import ImageBatch
from mmuda_plugin.image.data import RandomCropView, RandomFlipView, ResizeView, pack, views
from mmuda_plugin.image.proda import KeepWholeImage, OutputDiscriminator, StrongView
from mmuda_plugin.image.proda import prototypes as maths
from mmuda_plugin.image.proda.strong import COLOUR, GEOMETRY
from mmuda_plugin.image.proda.whole import whole_batch, whole_to_crop


def row(*pixels):
    """A (1, C, 1, N) map from the vectors of N pixels."""
    return torch.tensor(pixels, dtype=torch.float32).T[None, :, None]


def coordinates(height, width):
    """(1, 2, H, W) maps of each pixel's column and row."""
    axes = torch.meshgrid(torch.arange(width), torch.arange(height), indexing='xy')
    return torch.stack(axes)[None].float()


def test_prototype_weights_use_the_plain_distance():
    prototypes, features = torch.tensor([[0.0, 0.0], [3.0, 0.0]]), row((3, 4), (0, 0))
    assert maths.prototype_logits(features, prototypes).allclose(row((-5, -4), (0, -3)))
    weights = maths.prototype_logits(features, prototypes, temperature=2).softmax(1)
    assert weights[0, 0, 0].tolist() == pytest.approx([0.37754, 0.81757], abs=1e-5)


def test_a_feature_on_its_prototype_has_a_finite_gradient():
    prototypes = torch.randn(3, 4)
    features = prototypes[0].view(1, 4, 1, 1).repeat(2, 1, 6, 6).requires_grad_()
    maths.prototype_logits(features, prototypes).sum().backward()
    assert features.grad.isfinite().all()


def test_prototypes_overrule_only_an_unsure_label():
    # The weights are 1 : e, so class 0 stays if its probability is over e / (1 + e) = 0.731.
    initial = row((0.72, 0.28), (0.74, 0.26), (1, 0))
    assert maths.denoised_labels(row(*[(-5, -4)] * 3), initial).tolist() == [[[1, 0, 0]]]


def test_reverse_cross_entropy():
    logits = row((0.7, 0.2, 0.1), (0.5, 0.25, 0.25), (0.1, 0.1, 0.8)).log()
    loss = maths.reverse_cross_entropy(logits, torch.tensor([[[0, 2, 255]]]))
    assert loss.item() == pytest.approx(9.21034 * (0.3 + 0.75) / 2)
    assert maths.reverse_cross_entropy(logits, torch.full((1, 1, 3), 255)) == 0


def test_regulariser():
    loss = maths.uniform_regulariser(row((0.5, 0.5), (0.125, 0.875)).log())
    assert loss.item() == pytest.approx((5 * math.log(2) - math.log(0.875)) / 4)


def test_structure_loss_averages_over_kept_pixels_and_classes():
    teacher, student = row((0.5, 0.5), (0.9, 0.1)).log(), row((0.2, 0.8), (0.1, 0.9)).log()
    mask = torch.tensor([[[True, False]]])
    first, second = math.log(1.25), 0.8 * math.log(9)
    assert maths.class_mean_kl(teacher, student, mask).item() == pytest.approx(first / 2)
    assert maths.class_mean_kl(teacher, student).item() == pytest.approx((first + second) / 4)
    assert maths.class_mean_kl(teacher, student, mask & False) == 0


def test_prototype_update_counts_images_and_skips_small_regions():
    features = torch.tensor([[1.0, 3.0, 5.0, 7.0, 9.0], [2.0, 4.0, 6.0, 8.0, 50.0]])
    predicted = torch.tensor([[0, 0, 1, 1, 1], [0, 0, 0, 0, 2]])
    logits = F.one_hot(predicted).mT[:, :, None].float()
    sums, counts = maths.class_means(features[:, None, None], logits, min_pixels=2)
    assert sums[:, 0].tolist() == pytest.approx([2 + 5, 7, 0])
    assert counts.tolist() == [2, 1, 0]
    moved = maths.moved_prototypes(torch.ones(3, 1), sums, counts, decay=0.9)
    assert moved[:, 0].tolist() == pytest.approx([0.81 + 0.19 * 3.5, 0.9 + 0.7, 1])


def test_discriminator_is_least_squares():
    discriminator = OutputDiscriminator(channels=2)
    discriminator.setup(SimpleNamespace(decode_head=SimpleNamespace(num_classes=3)))
    torch.nn.init.zeros_(discriminator.layers[-1].weight)
    torch.nn.init.constant_(discriminator.layers[-1].bias, 0.25)
    seen = torch.rand(2, 3, 32, 48)
    assert discriminator.layers(seen).shape == (2, 1, 2, 3)
    assert [discriminator(seen, seen, domain) for domain in (0, 1)] == [0.25**2, 0.75**2]


@pytest.mark.parametrize('align_corners', [False, True])
@pytest.mark.parametrize('first', [[], [ResizeView((96, 64))]], ids=['file', 'resized'])
def test_whole_image_maps_line_up_with_the_crop(align_corners, first):
    np.random.seed(0)
    image = np.zeros((96, 144, 3), np.float32)
    image[..., :2] = coordinates(96, 144)[0].permute(1, 2, 0)
    weak = ResizeView((200, 200), ratio_range=(0.5, 1.5)), RandomCropView((48, 32))
    packed = []
    for flip in 0, 1, 0, 1:
        view = {'img': image, 'to_original': views.IDENTITY}
        for transform in *first, KeepWholeImage(), *weak, RandomFlipView(flip):
            view = transform(view)
        packed.append(pack(view))
    samples, crops = [p['data_samples'] for p in packed], torch.stack([p['inputs'] for p in packed])
    resize = dict(mode='bilinear', align_corners=align_corners)
    features = F.interpolate(torch.stack([s.whole_image for s in samples]), (12, 16), **resize)
    expected = F.interpolate(crops, (8, 12), **resize)
    # Beyond the centres of the outermost cells, there is nothing to interpolate.
    inside = (expected[:, :2] > 5).all(1) & (expected[:, 0] < 138) & (expected[:, 1] < 90)
    error = (whole_to_crop(features, samples, (8, 12), align_corners) - expected).abs().amax(1)
    assert inside.float().mean() > 0.7
    assert error[inside].max() < 0.05


def test_whole_images_of_two_sizes_are_refused():
    images = [np.zeros((size, 8, 3), np.uint8) for size in (4, 6)]
    kept = [KeepWholeImage()({'img': image, 'to_original': views.IDENTITY}) for image in images]
    with pytest.raises(InputError, match='keep_ratio=False'):
        whole_batch([pack(view)['data_samples'] for view in kept], None)


@pytest.mark.parametrize('align_corners', [False, True])
def test_targets_follow_the_strong_view(monkeypatch, align_corners):
    for name in COLOUR:
        monkeypatch.setitem(COLOUR, name, COLOUR['identity'])
    # Each pixel's colour and label say where it is in the weak view, whose right side is padding.
    images = F.pad(coordinates(48, 64), (0, 0, 0, 0, 0, 1)).repeat(24, 1, 1, 1)
    labels, valid = (images[:, 0] + 64 * images[:, 1]).long(), images[:, 0] < 56
    strong = StrongView(prob=1)(ImageBatch(images, [], (0.0, 1.0), valid=valid))
    moved, seen, kept = strong.labels(labels, -1), strong.batch.images, strong.batch.valid
    assert torch.equal(moved >= 0, kept)
    assert (moved[kept] % 64 < 56).all()
    # The third channel is 0 unless grey has been filled in.
    clean = kept & (seen[:, 2] < 0.01)
    assert clean.sum() > 0.95 * kept.sum() > 0.4 * kept.numel()
    assert (seen[:, 0] - moved % 64)[clean].abs().max() < 0.51
    assert (seen[:, 1] - moved // 64)[clean].abs().max() < 0.51
    assert (moved != labels)[kept].float().mean() > 0.5

    resize = dict(mode='bilinear', align_corners=align_corners)
    coarse = strong.follow(F.interpolate(images, (12, 16), **resize), align_corners)
    expected = F.interpolate(seen, (12, 16), **resize)
    inside = (expected[:, :2] > 2).all(1) & (expected[:, 1] < 45) & (expected[:, 0] < 61)
    assert (coarse - expected).abs().amax(1)[inside & (expected[:, 2] < 0.01)].max() < 0.05


def test_cutout_is_grey_and_ignored():
    weak = ImageBatch(torch.zeros(16, 3, 30, 90), [], (0.0, 1.0))
    strong = StrongView(operations=0)(weak).batch
    assert torch.equal(strong.images[:, 0].round() == 127, ~strong.valid)
    removed = (~strong.valid).sum((1, 2))
    assert removed.max() == 10 * 10 and removed.min() >= 6 * 6
    assert not weak.images.any()


PILLOW = {
    'autocontrast': ImageOps.autocontrast,
    'brightness': lambda image: ImageEnhance.Brightness(image).enhance(0.59),
    'colour': lambda image: ImageEnhance.Color(image).enhance(0.59),
    'contrast': lambda image: ImageEnhance.Contrast(image).enhance(0.59),
    'equalise': ImageOps.equalize,
    'identity': lambda image: image,
    'posterise': lambda image: ImageOps.posterize(image, 6),
    'sharpness': lambda image: ImageEnhance.Sharpness(image).enhance(0.59),
    'solarise': lambda image: ImageOps.solarize(image, 103),
}


@pytest.mark.parametrize('name', COLOUR)
def test_colour_operations_match_pillow(name):
    assert len(COLOUR) + len(GEOMETRY) == 14
    array = np.random.default_rng(0).triangular(30, 60, 220, (255, 128, 3)).astype(np.uint8)
    found = 255 * COLOUR[name](torch.from_numpy(array).permute(2, 0, 1) / 255, 0.6)
    error = found.permute(1, 2, 0).numpy() - np.asarray(PILLOW[name](Image.fromarray(array)))
    # Pillow rounds down at each of its steps.
    assert np.abs(error[1:-1, 1:-1]).max() < 3
    assert COLOUR[name](torch.full((3, 4, 4), 0.5), 0.6).isfinite().all()
