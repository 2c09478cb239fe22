"""AdaptSegNet, ADVENT and DADA."""

from math import log

import pytest
import torch
import torch.nn.functional as F
from image_configs import reduced
from two_steps import assert_same_gradients, build, judges

from mmuda_plugin.errors import InputError
from mmuda_plugin.image.berhu import berhu
from mmuda_plugin.image.dada import DepthFusion, inverse_depth

ADVERSARIAL = 'model.objectives.adversarial'


@pytest.fixture
def config(image_data, tmp_path):
    def make(method, options=()):
        narrow = {f'{ADVERSARIAL}.discriminator.channels': 4}
        if method == 'dada':
            narrow['model.student.depth_channels'] = 16
        else:
            narrow[f'{ADVERSARIAL}_auxiliary.discriminator.channels'] = 4
        name = f'{method}_r101_synthia2cityscapes'
        return reduced(name, image_data, tmp_path, narrow | dict(options))

    return make


def entropy_map(logits):
    p = logits.softmax(1)
    return -p * (p + 1e-30).log2() / log(p.shape[1], 2)


def bce(judge, seen, domain):
    scores = judge.layers(seen)
    return F.binary_cross_entropy_with_logits(scores, torch.full_like(scores, domain))


def dense(maps, batch):
    return F.interpolate(maps, batch.images.shape[2:], mode='bilinear')


@pytest.mark.parametrize(
    ('method', 'read'), [('adaptsegnet', lambda x: x.softmax(1)), ('advent', entropy_map)]
)
def test_two_levels_have_the_gradients_of_two_steps(config, method, read):
    def two_losses(model, source, target):
        def both_heads(batch):
            pyramid = model.student.backbone(batch.images)
            heads = model.student.decode_head, model.objectives['auxiliary'].head
            return [dense(head(pyramid), batch) for head in heads]

        levels = list(zip(judges(model), both_heads(source), both_heads(target), strict=True))
        yield sum(
            ce * F.cross_entropy(s, source.labels, ignore_index=255) + mu * bce(judge, read(t), 0)
            for (judge, s, t), ce, mu in zip(levels, (1, 0.1), (300, 200), strict=True)
        )
        yield sum(
            (bce(judge, read(s.detach()), 0) + bce(judge, read(t.detach()), 1)) / 2
            for judge, s, t in levels
        )

    options = {f'{ADVERSARIAL}.weight': 300, f'{ADVERSARIAL}_auxiliary.weight': 200}
    assert_same_gradients(*build(config(method, options)), two_losses)


def test_dada_has_the_gradients_of_two_steps(config):
    def two_losses(model, source, target):
        def predict(batch):
            *finer, last = model.student.backbone(batch.images)
            fused, depth = model.student.depth_fusion(last)
            logits, depth = (
                dense(x, batch) for x in (model.student.decode_head([*finer, fused]), depth)
            )
            return logits, depth[:, 0], entropy_map(logits) * depth

        (judge,), metres = judges(model), source.maps('gt_depth_map')
        (logits, depth, s), (_, _, t) = predict(source), predict(target)
        # The released code reads SYNTHIA's centimetres, which are 65535 in the sky.
        truth = 65536 / (torch.where(metres > 0, 100 * metres, 65535) + 1)
        assert (metres == 0).any()
        loss = F.cross_entropy(logits, source.labels, ignore_index=255)
        yield loss + 0.001 * berhu(depth, truth, truth > 0) + 300 * bce(judge, t, 0)
        yield (bce(judge, s.detach(), 0) + bce(judge, t.detach(), 1)) / 2

    assert_same_gradients(*build(config('dada', {f'{ADVERSARIAL}.weight': 300})), two_losses)


def test_inverse_depth():
    metres = torch.tensor([0.63, 0.0])
    assert inverse_depth(metres).tolist() == pytest.approx([1024, 1])
    assert inverse_depth(metres, scale=6.5536).tolist() == pytest.approx([10.24, 0.01])


def test_fusion_scales_the_features_and_averages_the_code():
    fusion = DepthFusion(2, 8, start_open=False)
    with torch.no_grad():
        fusion.encoder[-1].weight.zero_()
        fusion.encoder[-1].bias.copy_(torch.tensor([1.0, 4]))
        fusion.decoder.weight.copy_(torch.tensor([[2.0, 1], [1, -1]])[..., None, None])
        fusion.decoder.bias.zero_()
    fused, depth = fusion(torch.tensor([3.0, 5]).view(1, 2, 1, 1))
    assert fused.flatten().tolist() == [3 * 6, 0] and depth.item() == 2.5
    features = torch.rand(1, 2, 3, 3)
    fused, _ = DepthFusion(2, 8, start_open=True)(features)
    torch.testing.assert_close(fused, features, atol=0.03, rtol=0)


def test_dada_names_what_it_lacks(config):
    cfg = config('dada', {'train_dataloader.dataset.source.depth': None})
    model, data = build(cfg)
    with pytest.raises(InputError, match='needs source depth'):
        model(model.data_preprocessor(data, True)['inputs'], mode='loss')
    cfg.model.student.type = 'EncoderDecoder'
    del cfg.model.student.depth_channels
    with pytest.raises(InputError, match='DADASegmentor'):
        build(cfg)
