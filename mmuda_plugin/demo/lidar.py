"""Source-only against CVKD-UDA, from a simulated 16-beam LiDAR to a noisier 64-beam one."""

from pathlib import Path

from .lidar_picture import draw_comparison
from .training import Demo


def run_demo(work_dir: Path, iterations: int | None = None) -> None:
    """Simulate, train both methods, and draw their predictions."""
    demo = Demo('sim16to64', ('sim16', 'sim64'), work_dir, iterations)
    demo.train({'source-only': 'Source-only', 'cvkd': 'CVKD-UDA'})
    result = demo.results['CVKD-UDA']

    picture = work_dir / 'predictions.png'
    draw_comparison(
        picture,
        result.sample['inputs']['points'].numpy(),
        result.sample['data_samples'].gt_pts_seg.pts_semantic_mask.numpy(),
        demo.predictions('pred_pts_seg', 'pts_semantic_mask'),
        result.metainfo,
    )
    demo.report('64-beam streets', picture)
