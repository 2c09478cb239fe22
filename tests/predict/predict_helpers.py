import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS, MODELS, init_default_scope

from mmuda_plugin import cli
from mmuda_plugin.engine import runs
from mmuda_plugin.engine.metric import ConfusionMetric


def save_model(cfg, path, seed=0, meta=None):
    """Random weights, with a head that is centred on a sample so that it uses many classes."""
    init_default_scope(cfg.default_scope)
    torch.manual_seed(seed)
    model = MODELS.build(cfg.model.student).eval()
    data = DATASETS.build(cfg.test_dataloader.dataset)[0]
    heads = [part.conv_seg for part in model.decode_head.modules() if hasattr(part, 'conv_seg')]
    outputs = []
    with torch.no_grad():
        with heads[0].register_forward_hook(lambda _, __, output: outputs.append(output)):
            model.test_step(pseudo_collate([data]))
        logits = outputs[0].transpose(0, 1).flatten(1)
        heads[0].bias.sub_(logits.mean(1)).div_(logits.std(1))
        heads[0].weight.transpose(0, -1).div_(logits.std(1))
    state = {f'student.{key}': value for key, value in model.state_dict().items()}
    torch.save(dict(state_dict=state, meta=dict(dataset_meta=meta or {})), path)
    return str(path)


def scored(cfg, checkpoint, monkeypatch):
    """The class numbers that ``mmuda test`` gives its metric, by file."""
    found, process = {}, ConfusionMetric.process

    def record(metric, batch, samples):
        for sample in samples:
            path = sample.get('lidar_path') or sample['img_path']
            found[path] = np.squeeze(metric.labels(sample)[1].cpu().numpy())
        process(metric, batch, samples)

    monkeypatch.setattr(ConfusionMetric, 'process', record)
    runs.test(cfg.copy(), checkpoint)
    assert len(np.unique(np.concatenate([*found.values()]))) > 3
    return found


def predict(*arguments):
    cli.main(['predict', *map(str, arguments)])


def snapshot(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob('*')) if path.is_file()}
