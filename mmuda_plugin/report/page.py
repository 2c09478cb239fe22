"""Gather the runs' findings, and write the page."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from tqdm import tqdm

from .. import __version__, pictures
from ..errors import InputError, check_number
from ..files import write_atomically
from ..recipes.checks import quietly
from . import figures
from .probe import FEATURE_FILES, FEATURES_PER_DOMAIN, Findings, probe
from .runs import MAX_RUNS, Run, find_runs, read_run
from .sections import Section, grouped, in_detail
from .template import MARK, PAGE


def write_report(
    work_dirs: Sequence[str | Path],
    out: Path,
    *,
    source_root: str | Path | None = None,
    target_root: str | Path | None = None,
    samples: int = 20,
    maps: int = 3,
    detailed: int = 8,
    seed: int = 0,
) -> None:
    """Write the page of ``mmuda report``, whose flags the arguments are."""
    check_number('--samples', samples, 0, whole=True)
    check_number('--maps', maps, 0, 50, whole=True)
    check_number('--detailed', detailed, 0, MAX_RUNS, whole=True)
    check_number('--seed', seed, 0, 2**32 - 1, whole=True)
    for flag, root in ('--source-root', source_root), ('--target-root', target_root):
        if root is not None and not Path(root).expanduser().is_dir():
            raise InputError(f'{flag} {root} is not a folder. Check the path.')
    _check_out(out)
    runs = find_runs(work_dirs)
    with quietly():
        for run in runs:
            read_run(run, source_root=source_root, target_root=target_root)

    groups = grouped(runs)
    found = {run: Findings() for _, group in groups for run in in_detail(group, detailed)}
    embeddings: dict[Run, dict[str, str]] = {}
    to_probe = [run for run in found if samples and run.cfg and run.checkpoint]
    for run in tqdm(to_probe, 'Running the models', unit='model', disable=None):
        with quietly():
            part = found[run] = probe(run, samples=samples, maps=maps, seed=seed)
            if part.features:
                with run.optional('t-SNE'):
                    palette = part.metainfo['palette']
                    embeddings[run] = figures.embedding(part.features, palette, seed)

    sections = [
        Section(settings, group, {run: found[run] for run in group if run in found})
        for settings, group in groups
    ]
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters['private'] = _private
    page = jinja.from_string(PAGE).render(
        sections=sections,
        embeddings=embeddings,
        error_keys=pictures.ERROR_KEYS,
        domain_keys=figures.DOMAIN_COLOURS,
        feature_limits=(FEATURES_PER_DOMAIN, FEATURE_FILES),
        samples=samples,
        seed=seed,
        version=__version__,
    )
    # A file's name need not be valid Unicode.
    write_atomically(out, page.encode(errors='backslashreplace'))
    for run in runs:
        for note in run.notes:
            print(f'{run.name}: {note}'.encode(errors='backslashreplace').decode())


def _private(text: object) -> str:
    """``text`` with paths that start from the current or the home folder: a page gets passed on."""
    text = str(text)
    for folder, short in (Path.cwd(), ''), (Path.home(), f'~{os.sep}'):
        start = re.escape(f'{folder}{os.sep}')
        text = re.sub(rf'(?<![^\s\'"=(]){start}', short.replace('\\', r'\\'), text)
    return text


def _check_out(out: Path) -> None:
    """Before the slow part, and so that only an earlier report is ever replaced."""
    if out.is_file():
        with out.open('rb') as file:
            if MARK.encode() in file.read(1024):
                return
    if out.exists():
        raise InputError(f'{out} exists, and is not a report. Give --out a new name, as NAME.html.')
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f'{out} cannot be written in {folder}. Give --out another place.')
