"""Writing that survives a kill, a power cut and a full disk, and knowing what we wrote."""

import os
from pathlib import Path

PREDICTIONS = 'predictions.json'


def holds_predictions(folder: str | Path) -> bool:
    """Whether ``mmuda predict`` wrote there. Its results would pass for inputs and labels."""
    return os.path.isfile(Path(folder, PREDICTIONS)) and os.path.isdir(Path(folder, 'labels'))


def write_atomically(path: Path, content: bytes | memoryview) -> None:
    """Write a file, and its folders, so that no reader finds a part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Ranks and parallel runs may be here at once.
    draft = path.with_name(f'.{path.name}.{os.getpid()}')
    try:
        with draft.open('wb') as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)
