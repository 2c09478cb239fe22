"""Time what users wait for at the command line. It needs the small tasks' data.

Each command runs twice. The second run is reported, as the first may compile or fill caches.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds_until(arguments: list, *patterns: str) -> list[float]:
    """When the output first matches each pattern, and when the command ends."""
    command = [sys.executable, '-u', '-m', 'mmuda_plugin', *map(str, arguments)]
    start, times = time.perf_counter(), {}
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    with subprocess.Popen(command, **pipes) as child:
        for line in child.stdout:
            for pattern in patterns:
                if re.search(pattern, line):
                    times.setdefault(pattern, time.perf_counter() - start)
    if child.returncode:
        sys.exit(f'{" ".join(command)} failed: {line}')
    return [*(times[pattern] for pattern in patterns), time.perf_counter() - start]


def measure(folder: Path) -> dict[str, float]:
    rows = {'`--help`': seconds_until(['--help'])[0]}
    for name in 'cvkd_kitti16to64', 'ganda-stage1_sim2camvid':
        config = f'mmuda_plugin::small/{name}.py'
        train = ['train', config, '--work-dir', folder / name]
        options = ['--cfg-options', 'train_cfg.max_iters=1', 'default_hooks.logger.interval=1']
        marks = r'Iter\(train\)', r'Iter\(val\)', 'mIoU'
        stepped, validating, scored, _ = seconds_until(train + options, *marks)
        rows[f'`{name}`, from the start through the first step'] = stepped
        rows[f'`{name}`, validation'] = scored - validating
    label = ['pseudo-label', config, folder / name / 'iter_1.pth', '--out', folder / 'maps']
    total = seconds_until(label)[0]
    count = len([*folder.glob('maps/labels/**/*.png')])
    return rows | {f'`pseudo-label` on {count} images, with start-up': total}


if __name__ == '__main__':
    for _ in range(2):
        with tempfile.TemporaryDirectory() as name:
            rows = measure(Path(name))
    for title, seconds in rows.items():
        print(f'| {title} | {seconds:.2f} s |')
