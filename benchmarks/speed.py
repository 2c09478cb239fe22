"""Time our work against stock mmdet3d and mmseg parts, and print a Markdown table.

Run it on an idle machine. It uses CUDA if there is one, and otherwise torch's CPU threads.
"""

import argparse
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch
from speed_harness import Case, Row, Timing, disagreement, matrix_rate, measure

from mmuda_plugin import register_all_modules

GROUPS = 'lidar', 'image'
COLUMNS = (
    *('Work', 'Size', 'Ours', 'Baseline', 'Speed-up', 'Peak memory', 'Baseline', 'Ratio'),
    *('Of matrix rate', 'Runs', 'Error'),
)


def find_rows(names: list[str]) -> list[tuple[str, Row]]:
    """The rows that ``names`` choose, by their own name or their group's, each with its module."""
    rows = [
        (group, row)
        for group in GROUPS
        if find_spec(f'speed_{group}')
        for row in import_module(f'speed_{group}').ROWS
    ]
    known = [*GROUPS, *(row.name for _, row in rows)]
    if unknown := [name for name in names if name not in known]:
        sys.exit(f'There is no row {unknown[0]!r}. Choose from: {" ".join(known)}')
    return [(f'speed_{g}', row) for g, row in rows if not names or {g, row.name} & set(names)]


def cells(timing: Timing, rate: float) -> list[str]:
    """The columns from ``Ours`` to ``Runs``."""
    ours, plain = timing.seconds
    times = [f'{t:.2f} s' if t >= 1 else f'{1000 * t:.3g} ms' for t in timing.seconds]
    memory = ['', '', '']
    if all(timing.memory):
        memory = [f'{peak / 2**20:,.0f} MiB' for peak in timing.memory]
        memory.append(f'{timing.memory[0] / timing.memory[1]:.2f}x')
    share = f'{timing.flops / ours / rate:.0%}' if timing.flops else ''
    return [*times, f'{plain / ours:.2f}x', *memory, share, str(timing.runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('rows', nargs='*', help='names of rows, or lidar or image; default: all')
    parser.add_argument('--sizes', nargs='+', help="in place of the rows' own, such as real 10000")
    parser.add_argument('--repeats', type=int, default=5, help='timed turns after the warm-up')
    parser.add_argument(
        '--budget', type=float, default=20, help='seconds after which a size starts no more turns'
    )
    parser.add_argument('--quick', action='store_true', help='one turn at a small size')
    parser.add_argument('--amp', action='store_true', help='mixed precision, on CUDA')
    args = parser.parse_args()
    device = torch.device('cuda' if torch.cuda.is_available() else 'cpu')
    if args.amp and device.type != 'cuda':
        parser.error('--amp needs a GPU, and torch finds none')
    if not find_spec('spconv'):
        sys.path.append(alias := str(Path(__file__).with_name('spconv_alias')))
        os.environ['PYTHONPATH'] = os.pathsep.join([os.environ.get('PYTHONPATH', ''), alias])
    # The rows import the hosts' own parts, which load only after our repairs to them.
    register_all_modules()
    rows, rate = find_rows(args.rows), matrix_rate(device, args.amp)

    threads = f'CPU, {torch.get_num_threads()} threads'
    machine = torch.cuda.get_device_name() if device.type == 'cuda' else threads
    print(f'{machine}, torch {torch.__version__}. Matrix products reach {rate / 1e9:,.0f} GFLOP/s.')
    print(f'\n| {" | ".join(COLUMNS)} |\n{"|---" * len(COLUMNS)}|', flush=True)
    faulty = []
    for module, row in rows:
        error = ''
        if row.tolerance is not None:
            found = disagreement(module, row, device)
            error = f'{found:.0e}' if found else '0'
            if not found <= row.tolerance:
                faulty.append(row.name)
        for size in args.sizes or ([row.small] if args.quick else row.sizes):
            case = Case(size, device, args.amp)
            timing = measure(module, row, case, 1 if args.quick else args.repeats, args.budget)
            print(f'| {" | ".join([row.title, size, *cells(timing, rate), error])} |', flush=True)
    if faulty:
        sys.exit(f"Our results differ from the baseline's in: {', '.join(faulty)}")


if __name__ == '__main__':
    main()
