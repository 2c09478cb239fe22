"""What a check found, as text for the terminal and as files."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from matplotlib.figure import Figure

from ..engine.starters import literal
from ..errors import InputError
from ..files import write_atomically
from ..pictures import encode

FORMAT = 'mmuda-check-1'
SUMMARY, PROBLEMS = 'summary.json', 'problems.txt'
PICTURES = 'classes', 'voxels', 'range', 'sensor', 'sizes', 'colours', 'samples'
_OUTPUTS = SUMMARY, PROBLEMS, *(f'{name}.png' for name in PICTURES)
_SHOWN_CAUSES, _SHOWN_FILES = 10, 3
_PARTICULARS = re.compile(r'\S*[/\\].*?\.\w+(?=[\s:,.]|$)|\[.*?\]|\d[\d,.]*')


def printable(text: object) -> str:
    """A name may hold line breaks, a terminal's escape codes, or bytes of no encoding."""
    return ''.join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counted(count: int, noun: str) -> str:
    return f'{count:,} {noun}{"" if count == 1 else "s"}'


@dataclass
class Findings:
    """Problems would stop a run. Warnings would let it go on, and may spoil it.

    Attributes:
        problems: Messages by data set and cause, which is a message less its names and numbers.
        notes: The lines of the printed summary.
        figures: What ``summary.json`` records.
        settings: Suggested values by dotted config key.
    """

    problems: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    figures: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    pictures: dict[str, bytes] = field(default_factory=dict)
    _listed: set[str] = field(default_factory=set)

    def add_problem(self, where: str, message: object) -> None:
        """A file that two data sets use is listed for the first."""
        if (text := str(message)) not in self._listed:
            self._listed.add(text)
            self.problems[where, _PARTICULARS.sub('#', text)].append(printable(text))

    def add_picture(self, name: str, figure: Figure) -> None:
        self.pictures[f'{name}.png'] = encode(figure)

    @property
    def problem_count(self) -> int:
        return sum(map(len, self.problems.values()))

    def problem_lines(self, causes: int | None = None, files: int | None = None) -> Iterator[str]:
        groups = list(self.problems.items())
        for (where, _), messages in groups[:causes]:
            yield f'{where}: {counted(len(messages), "problem")} of this kind'
            yield from (f'  {message}' for message in messages[:files])
            if files and len(messages) > files:
                yield f'  and {len(messages) - files:,} more'
        if causes and len(groups) > causes:
            yield f'and {counted(len(groups) - causes, "more kind")}'

    def config_lines(self, base: str) -> list[str]:
        """A config of its own. Added to an existing one, these lines would replace its dicts."""
        tree: dict = {}
        for key, value in self.settings.items():
            *parents, last = key.split('.')
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            node[last] = value
        return [f'{key} = {literal(node)}' for key, node in {'_base_': base, **tree}.items()]

    def options(self) -> list[str]:
        """The same settings, as the words of ``--cfg-options``."""
        return [f'{key}={value}'.replace(' ', '') for key, value in self.settings.items()]

    def text(self, base: str) -> str:
        lines = list(self.notes)
        if self.settings:
            lines += ['', 'To use the suggestions, save these lines as a new config:', '']
            lines += [*self.config_lines(base), '', 'or add this to `mmuda train`:', '']
            lines += [shlex.join(['--cfg-options', *self.options()])]
        if self.warnings:
            lines += ['', 'Warnings', *(f'- {warning}' for warning in self.warnings)]
        if self.problems:
            lines += ['', 'Problems', *self.problem_lines(_SHOWN_CAUSES, _SHOWN_FILES)]
        return '\n'.join(map(printable, lines))

    def write(self, out: Path, base: str) -> list[str]:
        """Replace an earlier check's files, and give the names of the new ones."""
        files = dict(self.pictures)
        if self.problems:
            files[PROBLEMS] = ''.join(f'{line}\n' for line in self.problem_lines()).encode()
        summary = dict(
            format=FORMAT,
            config=base,
            **self.figures,
            suggested=self.settings,
            suggested_config='\n'.join(self.config_lines(base)) if self.settings else None,
            warnings=self.warnings,
            problems=[
                dict(where=where, count=len(messages), first=messages[0])
                for (where, _), messages in self.problems.items()
            ],
            files=list(files),
        )
        for name in claim(out):
            (out / name).unlink()
        # The summary comes first, as it marks the others as ours.
        for name, content in {SUMMARY: json.dumps(summary, indent=1).encode(), **files}.items():
            write_atomically(out / name, content)
        return [*files, SUMMARY]


def claim(out: Path) -> list[str]:
    """Make the folder, and list an earlier check's files in it. Refuse to replace any other."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(dir=out):
            pass
    except OSError as error:
        raise InputError(
            f'Cannot write into {printable(out)}: {error.strerror}. Choose a folder with --out.'
        ) from error
    ours: list[str] = []
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((out / SUMMARY).read_bytes())
        ours = [SUMMARY, *earlier['files']] if earlier['format'] == FORMAT else []
    present = [name for name in _OUTPUTS if (out / name).exists()]
    if others := [name for name in present if name not in ours]:
        raise InputError(
            f'{printable(out / others[0])} is not from an earlier check, and could be overwritten. '
            'Move it, or choose another folder with --out.'
        )
    return [name for name in present if name != SUMMARY]
