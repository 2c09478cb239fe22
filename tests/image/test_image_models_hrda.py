"""HRDA's windows and fusion, against hand-worked values and plain loops."""

import pytest
import torch
import torch.nn.functional as F
from mmengine import ConfigDict
from mmengine.registry import MODELS, init_default_scope
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.models import scales
from mmuda_plugin.image.outputs import segment_images

RESNET = dict(type='ResNet', depth=18, stem_channels=4, base_channels=4)
DAFORMER = dict(
    backbone=dict(type='MiT', embed_dims=4, num_layers=[1, 1, 1, 1]),
    decode_head=dict(
        type='DAFormerHead', in_channels=[4, 8, 20, 32], embed_channels=4, channels=6, num_classes=3
    ),
    scale_attention=dict(fusion='conv'),
)
DEEPLAB = dict(
    backbone=RESNET | dict(strides=(1, 2, 1, 1)),
    decode_head=dict(type='DeepLabV2Head', in_channels=32, dilations=(1, 2), num_classes=3),
)
BOTH = pytest.mark.parametrize(
    ('network', 'stride'), [(DAFORMER, 4), (DEEPLAB, 8)], ids=['daformer', 'deeplab']
)


def hrda(network=DAFORMER, **options):
    init_default_scope('mmseg')
    config = dict(type='HRDA', test_cfg=dict(mode='whole')) | network | options
    return MODELS.build(ConfigDict(config)).eval()


def up(maps):
    return F.interpolate(maps, scale_factor=2, mode='bilinear')


def plain(model, images):
    return model.decode_head.head(model.backbone(images))


def context_and_attention(model, images):
    halved = F.avg_pool2d(images, 2)
    return plain(model, halved), model.decode_head.scale_attention(model.backbone(halved)).sigmoid()


def test_fusion_multiplies_before_it_upsamples():
    context, attention = torch.tensor([[[[4.0, 8.0]]]]), torch.tensor([[[[0.0, 0.5]]]])
    fused = scales.fuse(context, torch.full((1, 1, 2, 4), 16.0), attention)
    # (1 - a) * context is 4 throughout, and up(a) is 0, 1/8, 3/8, 1/2.
    assert fused[0, 0].tolist() == [[4, 6, 10, 12]] * 2


def test_offsets_at_the_published_size_run_from_0_to_504():
    windows = [scales.scaled(scales.random_window(128, 128), 8) for _ in range(600)]
    for axis in 0, 1:
        assert {window[axis].start for window in windows} == set(range(0, 505, 8))
        assert {window[axis].stop - window[axis].start for window in windows} == {512}


@BOTH
def test_training_fuses_inside_the_window(network, stride):
    model, images = hrda(network), torch.randn(2, 3, 128, 160)
    output = segment_images(model, images, training=True)
    ((weight, detail, (rows, columns)),) = output.others
    assert (output.weight, weight) == (0.9, 0.1)
    torch.testing.assert_close(detail, plain(model, images[:, :, rows, columns]))
    inside = torch.zeros(1, 1, 128, 160)
    inside[..., rows, columns] = 1
    context, attention = context_and_attention(model, images)
    attention = attention * F.avg_pool2d(inside, 2 * stride)
    padded = torch.zeros_like(up(context))
    padded[F.avg_pool2d(inside, stride).expand_as(padded) == 1] = detail.flatten()
    expected = up((1 - attention) * context) + up(attention) * padded
    torch.testing.assert_close(output.logits, expected, atol=1e-4, rtol=1e-4)
    assert output.features.shape[1:] == (model.decode_head.channels, 128 // stride, 160 // stride)
    torch.testing.assert_close(output.pyramid, model.backbone(model.encoder_input(images)))
    assert [part.logits.shape[2:] for part in output.predictions()] == [(128, 160), (64, 80)]


@BOTH
@torch.no_grad()
def test_sliding_detail_is_the_mean_of_nine_windows(network, stride):
    model, images = hrda(network), torch.randn(2, 3, 128, 160)
    context, attention = context_and_attention(model, images)
    layers = []
    for top in 0, 32, 64:
        for left in 0, 40, 80:
            logits = plain(model, images[..., top : top + 64, left : left + 80])
            margins = [side // stride for side in (left, 80 - left, top, 64 - top)]
            layers.append(F.pad(logits, margins, value=torch.nan))
    expected = up((1 - attention) * context) + up(attention) * torch.stack(layers).nanmean(0)
    output = model.segment(images, training=False)
    torch.testing.assert_close(output.logits, expected, atol=1e-4, rtol=1e-4)
    assert output.weight == 1 and not output.others


def test_stock_loss_weighs_both_terms_and_reaches_every_parameter():
    model, images = hrda().train(), torch.randn(2, 3, 128, 128)
    model.init_weights()
    labels = torch.randint(3, (2, 128, 128))
    samples = [SegDataSample(gt_sem_seg=PixelData(data=label[None])) for label in labels]
    torch.manual_seed(1)
    terms = model(images, samples, mode='loss')
    torch.manual_seed(1)
    fused, detail = model.segment(images, training=True).predictions()
    rows, columns = detail.window
    torch.testing.assert_close(terms['decode.loss_ce'], 0.9 * F.cross_entropy(fused.logits, labels))
    expected = 0.1 * F.cross_entropy(detail.logits, labels[:, rows, columns])
    torch.testing.assert_close(terms['detail.loss_ce'], expected)
    model.parse_losses(terms)[0].backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


@torch.no_grad()
def test_prediction_slides_over_the_image():
    model = hrda(test_cfg=dict(mode='slide', crop_size=(64, 64), stride=(32, 32)))
    images = torch.randn(1, 3, 64, 96)
    left, right = (model.encode_decode(images[..., start : start + 64]) for start in (0, 32))
    overlap = (left[..., 32:] + right[..., :32]) / 2
    expected = torch.cat([left[..., :32], overlap, right[..., 32:]], 3)
    torch.testing.assert_close(model(images, mode='predict')[0].seg_logits.data, expected[0])


@torch.no_grad()
def test_any_size_is_predicted_but_not_trained_on():
    model, images = hrda(), torch.randn(1, 3, 75, 101)
    assert model(images, mode='predict')[0].pred_sem_seg.shape == (75, 101)
    assert model(images, mode='tensor').shape == (1, 3, 24, 32)
    with pytest.raises(InputError, match='multiples of 32'):
        model.segment(images, training=True)


def test_the_attention_head_may_be_of_another_kind():
    model = hrda(scale_attention=dict(type='DeepLabV2Head', in_channels=32))
    assert model.segment(torch.randn(1, 3, 64, 64), training=True).logits.shape == (1, 3, 16, 16)


def test_faulty_configs_are_explained():
    with pytest.raises(InputError, match='auxiliary_head=None'):
        hrda(auxiliary_head=DEEPLAB['decode_head'])
    with pytest.raises(InputError, match='output stride of 4 or 8'):
        hrda(DEEPLAB, backbone=RESNET).segment(torch.zeros(1, 3, 64, 64), training=True)
