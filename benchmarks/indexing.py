"""Time the first and the second start on a large data set, made of hard links to one sample."""

import argparse
import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from mmuda_plugin.image.data import GTA5
from mmuda_plugin.image.data.statistics import class_pixels
from mmuda_plugin.lidar import SemanticKITTI
from mmuda_plugin.lidar.scan_files import label_path


def link(original: Path, folder: Path, count: int) -> None:
    """Fill ``folder`` with ``count`` names of one copy of a file."""
    folder.mkdir(parents=True)
    first = shutil.copy(original, folder / f'{0:06d}{original.suffix}')
    for number in range(1, count):
        os.link(first, folder / f'{number:06d}{original.suffix}')


def report(kind: Any, **options: Any) -> None:
    for start in 'first', 'second':
        wall, cpu = time.perf_counter(), time.process_time()
        count = len(kind(**options))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f'{kind.__name__} {count:,} samples, {start} start: {wall:.1f} s, {cpu:.1f} s of CPU')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--count', type=int, default=25_000)
    parser.add_argument('--scan', default='data/semantickitti/sequences/08/velodyne/000000.bin')
    parser.add_argument('--mask', default='data/camvid/day_val/labels', help='a folder of labels')
    parser.add_argument('--size', type=int, nargs=2, default=(1914, 1052), help='of the images')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        os.environ['XDG_CACHE_HOME'] = str(root / 'cache')
        link(Path(args.scan), root / '00/velodyne', args.count)
        link(Path(label_path(args.scan)), root / '00/labels', args.count)
        report(SemanticKITTI, data_root=root, classes='semantickitti', sequences=[0])

        # Real outlines, by default at GTA5's size. The image is not decoded.
        mask = cv2.imread(str(min(Path(args.mask).glob('*.png'))), cv2.IMREAD_GRAYSCALE)
        mask = cv2.resize(mask, args.size, interpolation=cv2.INTER_NEAREST)
        for part, array in ('images', np.dstack([mask] * 3)), ('labels', mask):
            cv2.imwrite(str(root / f'{part}.png'), array, [cv2.IMWRITE_PNG_COMPRESSION, 6])
            link(root / f'{part}.png', root / part, args.count)
        report(GTA5, data_root=root)
        dataset, start = GTA5(data_root=root), time.perf_counter()
        class_pixels(dataset)
        print(f'Class statistics, first start: {time.perf_counter() - start:.1f} s')


if __name__ == '__main__':
    main()
