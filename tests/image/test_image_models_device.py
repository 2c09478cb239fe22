"""What a step must do to keep a GPU busy: never wait for it, and follow autocast."""

import pytest
import torch
from image_configs import reduced
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS
from torch.utils._python_dispatch import TorchDispatchMode

from mmuda_plugin.image.photometric import gaussian_blur


@pytest.fixture
def model_and_data(image_data, tmp_path):
    """GANDA on HRDA, which has every part of DAFormer too, always jittered and blurred."""
    mixer, head = 'model.objectives.self_training.mixer', 'model.student.decode_head'
    options = {f'{mixer}.jitter_prob': 1, f'{mixer}.blur_prob': 1}
    options |= {f'{head}.channels': 8, f'{head}.embed_channels': 8}
    options |= {f'{head}.in_channels': [8, 16, 40, 64], 'model.student.backbone.embed_dims': 8}
    options |= {'model.objectives.geometry.branch.width': 1 / 8}
    cfg = reduced('ganda-hrda_mit-b5_synthia2cityscapes', image_data, tmp_path, options)
    model, pair = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    return model.train(), pseudo_collate([pair[0], pair[1]])


def backward(model, batches, device, dtype=None):
    with torch.autocast(device, dtype, enabled=dtype is not None):
        terms = model(batches, mode='loss')
    sum(term for key, term in terms.items() if 'loss' in key).backward()
    return terms


class Transfers(TorchDispatchMode):
    """Notes, for each tensor that comes from the host, whether the host would wait for it."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        if operator is torch.ops.aten._to_copy.default and args[0].is_cpu and result.is_meta:
            self.waits.append(not kwargs.get('non_blocking'))
        if operator is torch.ops.aten.index.Tensor and result.is_meta:
            self.waits += [True for index in args[1] if index is not None and index.is_cpu]
        return result


@pytest.mark.skipif(torch.__version__ < '2.6', reason='needs recomputation on meta tensors')
def test_no_pass_reads_the_device_or_waits_for_a_transfer(model_and_data):
    # Meta tensors have no values, so item(), nonzero(), unique() or a mask as an index would raise.
    model, data = model_and_data
    batches = model.to('meta').data_preprocessor(data, True)['inputs']
    with Transfers() as transfers:
        backward(model, batches, 'cpu')
    assert transfers.waits and not any(transfers.waits)


@pytest.mark.cuda
@pytest.mark.parametrize('dtype', [None, torch.float16])
def test_no_pass_synchronises_with_cuda(model_and_data, dtype):
    model, data = model_and_data
    batches = model.cuda().data_preprocessor(data, True)['inputs']
    torch.cuda.set_sync_debug_mode('error')
    try:
        terms = backward(model, batches, 'cuda', dtype)
    finally:
        torch.cuda.set_sync_debug_mode('default')
    assert all(term.isfinite() for term in terms.values())


@pytest.mark.parametrize(
    ('device', 'dtype'),
    [('cpu', torch.bfloat16), pytest.param('cuda', torch.float16, marks=pytest.mark.cuda)],
)
def test_all_three_networks_follow_autocast(model_and_data, device, dtype):
    model, data = model_and_data
    batches = model.to(device).data_preprocessor(data, True)['inputs']
    torch.manual_seed(1)
    exact = backward(model, batches, device)
    model.zero_grad()
    encoders = model.student.backbone, model.teacher.segmentor.backbone
    layers = [model.teacher.segmentor.decode_head.head.conv_seg] + [
        encoder.layers[3][1][0].ffn.layers[0]
        for encoder in (*encoders, model.objectives['feature_distance'].encoder)
    ]
    seen = set()
    for layer in layers:
        layer.register_forward_hook(lambda layer, _, out: seen.add((layer, out.dtype)))
    torch.manual_seed(1)
    terms = backward(model, batches, device, dtype)
    assert seen == {(layer, dtype) for layer in layers}
    assert all(weight.grad.isfinite().all() for weight in model.student.parameters())
    for key in 'supervised.loss_ce', 'geometry.loss_3d_source':
        assert terms[key].item() == pytest.approx(exact[key].item(), rel=0.05)


def test_blur_keeps_its_precision_under_autocast():
    images, sigmas = torch.rand(2, 3, 8, 8), torch.tensor([0.4, 1.0])
    with torch.autocast('cpu', torch.bfloat16):
        blurred = gaussian_blur(images, sigmas)
    assert torch.equal(blurred, gaussian_blur(images, sigmas))
