"""Archives for the test servers of SemanticKITTI and Cityscapes.

The rules are those of semantic-kitti-api's ``validate_submission.py``, and of cityscapesScripts'
``evalPixelLevelSemanticLabeling.py``.
"""

import logging
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mmengine.logging import print_log
from tqdm import tqdm

from ..errors import InputError
from .inputs import Input


@dataclass(frozen=True)
class Benchmark:
    """What a test server takes.

    Attributes:
        layout: The test files, in words.
        ids: Each class's id, by name.
        counts: The number of test files in each group, which is a sequence or a city.
        place: A file's group and its name in the archive, or ``None`` if it is no test file.
    """

    name: str
    layout: str
    ids: Mapping[str, int]
    counts: Mapping[str, int]
    place: Callable[[Path], tuple[str, str] | None]

    def check_classes(self, classes: Sequence[str], ids: Sequence[int]) -> None:
        """Require the server's classes, or some of them, under its ids."""
        if foreign := [name for name in classes if name not in self.ids]:
            raise InputError(
                f'The model has classes that {self.name} does not score: {", ".join(foreign)}. '
                f'Submit a model trained with classes={self.name.lower()!r}.'
            )
        for name, own in zip(classes, ids, strict=True):
            if own != self.ids[name]:
                raise InputError(
                    f"The config's test data set gives {name} the id {own}, but {self.name} takes "
                    f'{self.ids[name]}. Use a config whose test data set is {self.name}.'
                )
        if lacking := [name for name in self.ids if name not in classes]:
            message = f'The model never predicts {", ".join(lacking)}, which will score 0.'
            print_log(message, 'current', logging.WARNING)

    def entries(self, items: Sequence[Input], allow_incomplete: bool) -> dict[str, Input]:
        """The test files among ``items``, by their names in the archive."""
        entries: dict[str, Input] = {}
        found: Counter[str] = Counter()
        for item in items:
            if isinstance(item.source, Path) and (place := self.place(item.source)):
                group, name = place
                if name in entries:
                    raise InputError(
                        f'{entries[name]} and {item} are the same test file. Leave one out.'
                    )
                entries[name] = item
                found[group] += 1
        if not entries:
            raise InputError(
                f"The input has none of {self.name}'s test files, which are {self.layout}. Give "
                'the folder of the data set.'
            )
        faults = [
            f'{group} has {found[group]:,} of {count:,}'
            for group, count in self.counts.items()
            if found[group] != count
        ]
        if faults and not allow_incomplete:
            raise InputError(
                f'{self.name} scores only its whole test set of {sum(self.counts.values()):,} '
                f'files, but {"; ".join(faults)}. Give the folder of the whole download, or add '
                '--allow-incomplete for an archive that the server will refuse.'
            )
        return entries


def write_archive(path: Path, files: Mapping[str, Path], show_progress: bool) -> None:
    """Zip ``files`` by name, one at a time, so that no reader finds a part of the archive."""
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents} - {'.'}
    draft = path.with_name(f'.{path.name}.{os.getpid()}')
    try:
        with zipfile.ZipFile(draft, 'w', zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            # SemanticKITTI's validator wants an entry for each folder.
            for folder in sorted(folders):
                archive.write(path.parent, folder)
            for name in tqdm(sorted(files), 'Packing', unit='file', disable=not show_progress):
                archive.write(files[name], name)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
