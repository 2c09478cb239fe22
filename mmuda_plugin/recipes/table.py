"""The comparison of finished stages, as JSON and Markdown."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import mean

from .job import Job
from .plan import Stage


def summarise(stages: Sequence[Stage], finished: Mapping[Stage, Job]) -> list[dict]:
    """A row for each config whose seeds have all finished. Its minutes include its labelling."""
    groups = defaultdict(list)
    for stage in stages:
        if not stage.labelling:
            groups[stage.path].append(stage)
    stems = [path.stem for path in groups]
    rows = []
    for path, group in groups.items():
        if not all(stage in finished for stage in group):
            continue
        runs = [_run(finished[stage], finished) for stage in group]
        scores = [run['scores'] for run in runs]
        rows.append(
            {
                'name': path.stem if stems.count(path.stem) == 1 else str(path),
                'config': str(path),
                'means': {
                    key: _spread([each.get(key) for each in scores])
                    for key in scores[0]
                    if 'miou' in key.lower()
                },
                'IoU': {
                    label: _spread([each.get('IoU', {}).get(label) for each in scores])
                    for label in scores[0].get('IoU', ())
                },
                **{key: mean(run[key] for run in runs) for key in ('minutes', 'cpu_minutes')},
                'runs': runs,
            }
        )
    return rows


def markdown(rows: Sequence[dict], minutes: str = 'minutes') -> str:
    """One table for each set of classes. Rows without scores join the first."""
    tables = defaultdict(list)
    first = next((tuple(row['IoU']) for row in rows if row['IoU']), ())
    for row in rows:
        tables[tuple(row['IoU']) or first].append(row)
    return '\n'.join(_table(group, classes, minutes) for classes, group in tables.items())


def _run(job: Job, finished: Mapping[Stage, Job]) -> dict:
    parts = [job, *(other for other in finished.values() if other.folder.parent == job.folder)]
    return {
        'seed': job.stage.seed,
        'folder': str(job.folder),
        'checkpoint': str(job.result),
        'scores': job.scores,
        **{key: sum(part.record[key] for part in parts) for key in ('minutes', 'cpu_minutes')},
    }


def _spread(values: list) -> dict | None:
    if not all(isinstance(value, int | float) for value in values):
        return None
    return dict(mean=mean(values), min=min(values), max=max(values))


def _table(rows: list[dict], classes: Sequence[str], minutes: str) -> str:
    means = list(dict.fromkeys(key for row in rows for key in row['means']))
    names = [re.sub(r'([\\`*_<\[])', r'\\\1', name) for name in (*means, *classes)]
    lines = [['Config', *names, 'Minutes'], ['---'] * (len(names) + 2)]
    for row in rows:
        cells = [f'`{row["name"]}`']
        for score in map(row['means'].get, means):
            form = '**{mean:.1f}**' + (' ({min:.1f} to {max:.1f})' if row['runs'][1:] else '')
            cells.append(form.format(**score) if score else '-')
        cells += [f'{iou["mean"]:.0f}' if iou else '-' for iou in map(row['IoU'].get, classes)]
        lines.append([*cells, f'{row[minutes]:.1f}'])
    escaped = [[cell.replace('|', r'\|') for cell in cells] for cells in lines]
    return ''.join(f'| {" | ".join(cells)} |\n' for cells in escaped)
