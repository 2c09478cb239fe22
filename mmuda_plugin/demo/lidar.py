"""Source-only against CVKD-UDA, from a simulated 16-beam LiDAR to a 64-beam one."""

from pathlib import Path

from mmengine.dataset import pseudo_collate
from torch import no_grad

from ..engine.config import load_config
from ..errors import check_number
from ..simulate.presets import write_preset
from .picture import draw_comparison
from .training import train_with_progress

_METHODS = {'Source-only': 'source-only', 'CVKD-UDA': 'cvkd'}


def run_demo(work_dir: str | Path, iterations: int | None = None) -> dict[str, float]:
    """Simulate, train both methods, draw their predictions, and return each one's mIoU."""
    work_dir, options = Path(work_dir), {}
    if iterations is not None:
        check_number('--iterations', iterations, 1, whole=True)
        options['train_cfg.max_iters'] = iterations
    source, target = (write_preset(name, work_dir / 'data' / name) for name in ('sim16', 'sim64'))

    scores, predictions = {}, {}
    for title, method in _METHODS.items():
        cfg = load_config(
            f'mmuda_plugin::small/{method}_sim16to64.py',
            options | {'work_dir': str(work_dir / method)},
            source_root=source,
            target_root=target,
        )
        runner = train_with_progress(cfg, title)
        scores[title] = runner.message_hub.get_scalar('val/mIoU').current()
        dataset = runner.val_dataloader.dataset
        scan = dataset[0]
        with no_grad():
            (sample,) = runner.model.eval().test_step(pseudo_collate([scan]))
        predictions[f'{title}: {scores[title]:.1f} mIoU'] = (
            sample.pred_pts_seg.pts_semantic_mask.cpu().numpy()
        )

    picture = work_dir / 'demo.png'
    truth = sample.gt_pts_seg.pts_semantic_mask.numpy()
    draw_comparison(picture, scan['inputs']['points'].numpy(), truth, predictions, dataset.metainfo)
    print('\nmIoU on 64-beam streets that neither model has seen:')
    for title, score in scores.items():
        print(f'  {title:<12}{score:5.1f}')
    print(f'  {"Gain":<12}{scores["CVKD-UDA"] - scores["Source-only"]:+5.1f}')
    print(f'Picture: {picture}\nLogs and checkpoints: {work_dir}')
    return scores
