"""A stage whose inputs exist: its folder, its command, and the record of how far it is."""

import copy
import json
import os
from collections.abc import Mapping
from pathlib import Path

from ..compat.checkpoint_files import latest_checkpoint
from ..errors import InputError
from ..files import write_atomically
from .fingerprint import fingerprint
from .plan import Stage


class Job:
    """The folder is named by a fingerprint, so a changed stage never meets its earlier results."""

    def __init__(self, stage: Stage, finished: Mapping[Stage, 'Job'], work_dir: Path) -> None:
        self.stage, self.cfg = stage, copy.deepcopy(stage.cfg)
        inputs = {key: str(finished[earlier].result) for key, earlier in stage.needs.items()}
        self.cfg.merge_from_dict(inputs)
        digest = fingerprint(self.cfg, stage.ranks, stage.labelling)
        if stage.labelling:
            self.folder: Path = finished[stage.needs['load_from']].folder / f'pseudo-{digest}'
        else:
            seed = 'unseeded' if stage.seed is None else f'seed{stage.seed}'
            self.folder = work_dir / stage.path.stem / f'{seed}-{digest}'
        self.cfg.merge_from_dict({'work_dir': str(self.folder), 'resume': False})
        self.log = self.folder / 'output.log'

    @property
    def record(self) -> dict:
        """The minutes of all attempts so far, and the ``result`` once there is one."""
        return dict(minutes=0, cpu_minutes=0, result=None) | self._read('stage.json')

    @property
    def scores(self) -> dict:
        return self._read('metrics.json')

    @property
    def result(self) -> Path | None:
        """The last checkpoint or the folder of maps, if the stage has finished."""
        name = self.record['result']
        return self.folder / name if name and (self.folder / name).exists() else None

    def note(self, seconds: float, cpu_seconds: float, *, is_finished: bool) -> None:
        """Add an attempt to the record."""
        record: dict = self.record | {'result': self._find_result() if is_finished else None}
        record['minutes'] += seconds / 60
        record['cpu_minutes'] += cpu_seconds / 60
        write_atomically(self.folder / 'stage.json', json.dumps(record, indent=2).encode())

    def write_config(self) -> Path:
        # The Runner writes a file of this name, with its own changes, into the folder itself.
        config = self.folder / 'resolved' / f'{self.stage.path.stem}.py'
        write_atomically(config, self.cfg.pretty_text.encode())
        return config

    def command(self) -> list[str]:
        """Write the resolved config, and return the arguments of ``mmuda`` that run it."""
        config = self.write_config()
        if not (options := self.stage.labelling):
            launcher = 'pytorch' if self.stage.ranks > 1 else 'none'
            return ['train', str(config), '--resume', '--launcher', launcher]
        return [
            *('pseudo-label', str(config), self.cfg.load_from),
            *filter(None, [options['images']]),
            *('--out', str(self.folder / 'maps'), '--domain', options['domain']),
            *(['--focal', str(options['focal'])] if options['focal'] else []),
            *(['--flip'] if options['flip'] else []),
        ]

    def _find_result(self) -> str:
        if self.stage.labelling:
            return 'maps'
        if not (checkpoint := latest_checkpoint(str(self.folder))):
            raise InputError(f'{self.stage} left no checkpoint. Check default_hooks.checkpoint.')
        return os.path.relpath(checkpoint, self.folder)

    def _read(self, name: str) -> dict:
        try:
            return json.loads((path := self.folder / name).read_text())
        except FileNotFoundError:
            return {}
        except ValueError as error:
            raise InputError(f'{path} is damaged. Delete it and stage.json beside it.') from error
