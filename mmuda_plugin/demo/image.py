"""GANDA's two stages, from simulated daylight to simulated dusk through another lens."""

from pathlib import Path

from mmengine.registry import DATASETS

from .image_pictures import draw_geometry, draw_predictions
from .training import Demo


def run_demo(work_dir: Path, iterations: int | None = None) -> None:
    """Simulate, train source-only and both stages, and draw predictions, depth and a cloud."""
    demo = Demo('simday2dusk', ('demo-day', 'demo-dusk'), work_dir, iterations)
    demo.train(
        {'source-only': 'Source-only', 'ganda-stage1': 'GANDA stage 1', 'ganda': 'GANDA stage 2'}
    )
    result = demo.results['GANDA stage 2']

    pictures = work_dir / 'predictions.png', work_dir / 'geometry.png'
    draw_predictions(
        pictures[0],
        result.sample['inputs'].permute(1, 2, 0).numpy(),
        result.sample['data_samples'].gt_sem_seg.data.numpy(),
        demo.predictions('pred_sem_seg', 'data'),
        result.metainfo,
    )
    dataset = result.cfg.train_dataloader.dataset.target
    target = DATASETS.build({**dataset, 'labelled': False, 'pseudo_labels': dataset.depth})
    draw_geometry(pictures[1], target.load(0), result.metainfo)
    demo.report('streets at dusk', *pictures)
