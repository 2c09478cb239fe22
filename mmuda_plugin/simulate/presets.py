"""The simulated data sets that the demo and the small benchmarks train on."""

import tempfile
from pathlib import Path
from typing import Literal, NamedTuple

from tqdm import tqdm

from ..errors import InputError, check_choice
from .camera import Camera
from .image_files import write_images
from .lidar import Lidar
from .scan_files import write_scans


class Preset(NamedTuple):
    """A sensor, and the streets that it scans."""

    lidar: Lidar
    layout: Literal['synlidar', 'semantickitti']
    streets: int
    frames: int
    seed: int

    def write(self, root: Path, title: str) -> None:
        with tqdm(desc=title, total=self.streets * self.frames, unit='scan') as bar:
            write_scans(
                root,
                self.lidar,
                layout=self.layout,
                sequences=[f'{street:02d}' for street in range(self.streets)],
                frames=self.frames,
                seed=self.seed,
                progress=bar.update,
            )


class ImagePreset(NamedTuple):
    """A camera, the light, and the number of streets in each split."""

    camera: Camera
    layout: Literal['synthia', 'cityscapes']
    look: str
    streets: dict[str, int]
    frames: int
    seed: int

    def write(self, root: Path, title: str) -> None:
        with tqdm(desc=title, total=sum(self.streets.values()) * self.frames, unit='image') as bar:
            for split, streets in self.streets.items():
                write_images(
                    root,
                    self.camera,
                    layout=self.layout,
                    streets=streets,
                    frames=self.frames,
                    seed=self.seed,
                    look=self.look,
                    split=split,
                    progress=bar.update,
                )


PRESETS: dict[str, Preset | ImagePreset] = {
    'sim16': Preset(Lidar.uniform(16, noise=0.01), 'synlidar', 13, 3, seed=1),
    'sim64': Preset(Lidar.uniform(64, noise=0.02), 'semantickitti', 12, 2, seed=2),
    'simulator': Preset(Lidar.uniform(64), 'synlidar', 13, 4, seed=3),
    'streets': ImagePreset(
        Camera.centred(480, 360, 500.0, 1.55), 'synthia', 'daylight', {'train': 50}, 8, seed=4
    ),
    'demo-day': ImagePreset(
        Camera.centred(192, 128, 140.0), 'synthia', 'bright', {'train': 16}, 10, seed=5
    ),
    'demo-dusk': ImagePreset(
        Camera.centred(192, 128, 190.0), 'cityscapes', 'dusk', {'train': 10, 'val': 4}, 10, seed=6
    ),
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
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        draft = Path(scratch, name)
        preset.write(draft, f'Simulating {name}')
        (draft / stamp.name).write_text(repr(preset))
        draft.replace(root)
    return root
