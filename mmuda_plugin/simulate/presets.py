"""The simulated data sets that the demo and the small benchmarks train on."""

import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from tqdm import tqdm

from ..errors import InputError, check_choice
from .lidar import Lidar
from .scan_files import write_scans


class Preset(NamedTuple):
    """A sensor, and the streets that it scans."""

    lidar: Lidar
    layout: Literal['synlidar', 'semantickitti']
    streets: int
    frames: int
    seed: int


PRESETS = {
    'sim16': Preset(Lidar.uniform(16, noise=0.01), 'synlidar', 13, 3, seed=1),
    'sim64': Preset(Lidar.uniform(64, noise=0.02), 'semantickitti', 12, 2, seed=2),
    'simulator': Preset(Lidar.uniform(64), 'synlidar', 13, 4, seed=3),
}


def write_preset(name: str, root: str | Path) -> Path:
    """Write a preset into the new folder ``root``, unless an earlier call has done so."""
    check_choice('The preset', name, PRESETS)
    root, preset = Path(root), PRESETS[name]
    stamp = root / 'preset.txt'
    if stamp.is_file() and stamp.read_text() == repr(preset):
        return root
    if root.exists() and (root.is_file() or any(root.iterdir())):
        raise InputError(f'{root} already holds other data. Choose a new folder, or delete it.')
    root.parent.mkdir(parents=True, exist_ok=True)
    # The folder appears whole or not at all, so an interrupted run can simply be repeated.
    with (
        tempfile.TemporaryDirectory(dir=root.parent) as scratch,
        tqdm(desc=f'Simulating {name}', total=preset.streets * preset.frames, unit='scan') as bar,
    ):
        draft = Path(scratch, name)
        write_scans(
            draft,
            preset.lidar,
            layout=preset.layout,
            sequences=[f'{street:02d}' for street in range(preset.streets)],
            frames=preset.frames,
            seed=preset.seed,
            progress=bar.update,
        )
        (draft / stamp.name).write_text(repr(preset))
        draft.replace(root)
    return root
