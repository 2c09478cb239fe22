"""GANDA's two stages, from simulated daylight to simulated dusk through another lens."""

import shutil
from pathlib import Path

from mmengine.registry import DATASETS

from ..image.pseudo_label import pseudo_label
from .image_pictures import draw_geometry, draw_predictions
from .training import Demo, quietly


def run_demo(work_dir: Path, iterations: int | None = None) -> None:
    """Simulate, train source-only and both stages, and draw predictions, depth and a cloud."""
    demo = Demo('simday2dusk', ('demo-day', 'demo-dusk'), work_dir, iterations)
    demo.train('Source-only', demo.config('source-only'))
    first = demo.train('GANDA stage 1', demo.config('ganda-stage1'))

    maps = work_dir / 'ganda-stage1' / 'pseudo'
    # Any maps here came from an earlier demo's weights.
    shutil.rmtree(maps, ignore_errors=True)
    with quietly():
        pseudo_label(demo.config('ganda-stage1'), first.checkpoint, maps)
    depth = {'train_dataloader.dataset.target.depth': str(maps)}
    cfg = demo.config('ganda', {'load_from': first.checkpoint, **depth})
    demo.train('GANDA stage 2', cfg)

    pictures = work_dir / 'predictions.png', work_dir / 'geometry.png'
    draw_predictions(
        pictures[0],
        first.sample['inputs'].permute(1, 2, 0).numpy(),
        first.sample['data_samples'].gt_sem_seg.data.numpy(),
        demo.predictions('pred_sem_seg', 'data'),
        first.metainfo,
    )
    target = DATASETS.build(
        {**cfg.train_dataloader.dataset.target, 'labelled': False, 'pseudo_labels': str(maps)}
    )
    draw_geometry(pictures[1], target.load(0), first.metainfo)
    demo.report('streets at dusk', *pictures)
