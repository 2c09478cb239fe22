"""CorDA's mathematics, network and objective."""

import pytest
import torch
import torch.nn.functional as F
from image_configs import reduced
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS, init_default_scope

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.berhu import berhu
from mmuda_plugin.image.corda import ease, inverse_depth
from mmuda_plugin.image.models.corda import CorDAHead, TaskExchange
from mmuda_plugin.uda import Step

SYNTHIA, GTA = 'corda_r101_synthia2cityscapes', 'corda_r101_gta2cityscapes'
HOST = 'model.objectives.self_training'


def build(name, image_data, tmp_path, options=()):
    cfg = reduced(name, image_data, tmp_path, options)
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    return model, model.data_preprocessor(pseudo_collate([pair[0], pair[1]]), True)['inputs']


def dense(maps):
    return F.interpolate(maps, (64, 64), mode='bilinear')


def test_berhu_by_hand():
    predicted = torch.tensor([1.0, -4, 10, 99], requires_grad=True)
    truth, valid = torch.tensor([0, 0, 0, torch.nan]), torch.tensor([True, True, True, False])
    loss = berhu(predicted, truth, valid)
    # The bend is at 2, and takes no gradient.
    assert loss.item() == pytest.approx((1 + (16 + 4) / 4 + (100 + 4) / 4) / 3)
    (gradient,) = torch.autograd.grad(loss, predicted)
    torch.testing.assert_close(gradient, torch.tensor([1.0, -2, 5, 0]) / 3)


@pytest.mark.parametrize('truth, valid', [(1.0, True), (5.0, False)])
def test_berhu_without_an_error_is_zero(truth, valid):
    predicted = torch.ones(3, requires_grad=True)
    loss = berhu(predicted, torch.full((3,), truth), torch.full((3,), valid))
    assert loss == 0 and not torch.autograd.grad(loss, predicted)[0].any()


def test_inverse_depth_is_that_of_synthias_raw_values():
    raw = torch.tensor([255.0, 1023, 0])
    torch.testing.assert_close(inverse_depth(raw / 100), torch.tensor([256.0, 64, 0]))


def test_ease_by_hand():
    source, target = torch.tensor([[10.0, 10, 5, 50, 50], [10, 5, 10, 5, 5]])
    found = ease(source, target, torch.tensor([20.0, 20, 10, 20, 0]))
    torch.testing.assert_close(found, torch.tensor([1, 0.751, 0.501, 0.001, 1]))


def test_exchange_is_two_convolutions():
    exchange, (own, other) = TaskExchange(4), 30 * torch.randn(2, 1, 4, 5, 5)
    message, gate = (F.conv2d(other, part, padding=1) for part in exchange.conv.weight.split(4))
    torch.testing.assert_close(exchange(own, other), own + message / (1 + (-gate).exp()))


def test_loss_equals_the_reference_step(image_data, tmp_path):
    options = {f'{HOST}.threshold': 0, f'{HOST}.depth_gain': 20}
    model, batches = build(SYNTHIA, image_data, tmp_path, options)
    corda, student = model.objectives['self_training'], model.student
    mixes = []
    corda.mixer.register_forward_hook(lambda *args: mixes.append((args[2], args[2].weights)))
    terms = model(batches, mode='loss')
    ((mixed, weights),) = mixes

    def predict(images):
        tasks, decoders = student.decode_head.tasks(student.extract_feat(images)), corda.decoders
        depths = (
            decoders.first(tasks.depth),
            decoders.final([decoders.exchange(tasks.depth, tasks.semantic)]),
        )
        return [dense(tasks.first), dense(tasks.logits)], [20 * dense(z) for z in depths]

    def depth_loss(predicted, z):
        error = (predicted - z)[z != 1].abs()
        c = 0.2 * error.max().item()
        return torch.cat([error[error <= c], (error[error > c] ** 2 + c**2) / (2 * c)]).mean()

    # The reference marks a pixel without depth by z = 1.
    metres = [batch.maps('gt_depth_map') for batch in batches.values()]
    z_source, z_target = ((655.36 / (m + 0.01)).masked_fill(m == 0, 1) for m in metres)
    logits, depths = predict(batches['source'].images)
    expected = sum(F.cross_entropy(x, batches['source'].labels, ignore_index=255) for x in logits)
    expected += 0.01 * sum(depth_loss(x[:, 0], z_source) for x in depths)

    logits, depths = predict(mixed.images)
    mask = mixed.from_source.float()
    z = mask * z_source + (1 - mask) * z_target
    expected += 0.001 * sum(depth_loss(mask * x[:, 0] + (1 - mask) * x[:, 1], z) for x in depths)
    difference = (depths[1][:, 0] - depths[1][:, 1]).abs().detach()
    u = ((1 - difference / z).relu() + 0.001 + (z == 1)).clip(0, 1)
    assert u.std() > 0.05
    for x in logits:
        each = F.cross_entropy(x, mixed.labels, ignore_index=255, reduction='none')
        expected += (each * weights * u / u.mean()).mean()

    found = model.parse_losses(terms)[0]
    torch.testing.assert_close(found, expected)
    parameters = [*student.decode_head.parameters(), *corda.parameters()]
    ours, plain = (torch.autograd.grad(loss, parameters) for loss in (found, expected))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-3)


def test_gta_labels_with_the_first_prediction_for_a_tenth(image_data, tmp_path):
    model, batches = build(GTA, image_data, tmp_path)
    tasks = Step(batches, model).teacher('target').tasks
    first, final = (dense(logits).argmax(1) for logits in (tasks.first, tasks.logits))
    assert (first != final).float().mean() > 0.5
    for progress, expected in (0.099, first), (0.1, final):
        step = Step(batches, model)
        step.progress = progress
        assert (step.pseudo_labels.labels == expected).float().mean() > 0.999


def test_disparity_maps_give_the_loss_of_their_depth(image_data, tmp_path):
    model, batches = build(SYNTHIA, image_data, tmp_path)
    corda = model.objectives['self_training']
    expected = corda(Step(batches, model), 'source')
    for sample in batches['source'].samples:
        sample.gt_depth_map.data = (inverse_depth(sample.gt_depth_map.data) - 1).relu()
    corda.disparity = ['source']
    torch.testing.assert_close(corda(Step(batches, model), 'source'), expected)


def test_weights_run_in_a_stock_segmentor(image_data, tmp_path):
    config = reduced(GTA, image_data, tmp_path).model.student
    ours, stock = MODELS.build(config).eval(), MODELS.build(config | dict(type='EncoderDecoder'))
    stock.load_state_dict(ours.state_dict())
    images = torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(stock.eval()(images), ours.segment(images, training=False).logits)


def test_residual_head_starts_as_the_head_of_a_checkpoint():
    init_default_scope('mmseg')
    first = dict(type='DAFormerHead', in_channels=[4, 8], channels=8, fusion='conv', num_classes=3)
    plain = MODELS.build(first).eval()
    head = CorDAHead(in_channels=8, channels=8, num_classes=3, first=first, residual=True).eval()
    head.init_weights()
    completed = head.complete_checkpoint(plain.state_dict(prefix='decode_head.'))
    torch.nn.ModuleDict({'decode_head': head}).load_state_dict(completed)
    pyramid = [torch.randn(1, 4, 8, 8), torch.randn(1, 8, 4, 4)]
    torch.testing.assert_close(head(pyramid), plain(pyramid))
    # A checkpoint of its own is left alone, so that what it lacks is still an error.
    del completed['decode_head.exchange.conv.weight']
    assert head.complete_checkpoint(completed).keys() == completed.keys()


@pytest.mark.parametrize(
    'name, options, message',
    [
        (SYNTHIA, {'train_dataloader.dataset.target.depth': None}, 'dataset.target.depth'),
        (SYNTHIA, {'model.student.type': 'EncoderDecoder'}, 'CorDASegmentor'),
        (SYNTHIA, {'model.student.decode_head.type': 'DeepLabV2Head'}, 'CorDAHead'),
        (SYNTHIA, {f'{HOST}.mixer': None}, 'ClassMix'),
        (f'ganda-{SYNTHIA}', {f'{HOST}.disparity': 'target'}, 'need metres'),
    ],
)
def test_what_is_missing_is_named(image_data, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        model, batches = build(name, image_data, tmp_path, options)
        model(batches, mode='loss')
