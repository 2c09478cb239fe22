"""A run's logged scalars, joined over the times that it was started."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mmengine.config import Config

from ..compat.checkpoint_files import saved_step

Curves = dict[str, dict[int, float]]
"""Values by name and iteration."""


def log_folders(work_dir: Path) -> list[Path]:
    """A Runner makes one at each start, named by the time. The oldest comes first."""
    return sorted(filter(Path.is_dir, work_dir.glob(f'{"[0-9]" * 8}_{"[0-9]" * 6}')))


def read_curves(work_dir: Path) -> Curves:
    """The history of the latest weights. What a later start went back on is left out."""
    curves: Curves = {}
    for part in log_folders(work_dir):
        new = _read_part(part / 'vis_data' / 'scalars.json')
        # A test logs nothing. Nor has a new run at first, but it moves the old checkpoints away.
        if not new and not any(work_dir.glob(f'before_{part.name}_*/*.pth')):
            continue
        start = _start(part, new)
        for key in {**curves, **new}:
            kept = {step: value for step, value in curves.get(key, {}).items() if step <= start}
            curves[key] = kept | new.get(key, {})
    return {key: curve for key, curve in curves.items() if curve}


def _start(part: Path, curves: Curves) -> int:
    cfg = Config.fromfile(part / 'vis_data' / 'config.py', import_custom_modules=False)
    if not cfg.get('resume'):
        return 0
    if 'iter_' in (checkpoint := Path(cfg.get('load_from') or '')).name:
        return saved_step(checkpoint)
    return min(map(min, curves.values()), default=1) - 1


def _read_part(path: Path) -> Curves:
    curves: Curves = defaultdict(dict)
    for record in _records(path) if path.is_file() else ():
        step = record.pop('step')
        for key, value in record.items():
            if type(value) in (int, float) and math.isfinite(value):
                curves[key][step] = value
    return curves


def _records(path: Path) -> Iterator[dict]:
    with path.open('rb') as lines:
        for line in lines:
            # A killed or running job leaves half a line.
            with suppress(ValueError):
                yield json.loads(line)
