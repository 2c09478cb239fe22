"""What runs in a stage's process: a command of ``mmuda``, which ends if ``mmuda run`` is killed."""

import os
import signal
import threading

from filelock import FileLock

from ..cli import main


def _watch_parent() -> None:
    # Nothing is written to this pipe, so the read returns when its other end has gone.
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def work(lock: str, *arguments: str) -> None:
    """Run a command, once any process that a killed ``mmuda run`` left has saved and ended."""
    threading.Thread(target=_watch_parent, daemon=True).start()
    with FileLock(lock):
        main(arguments)
