"""The training loop: it resumes exactly, at once, and saves when it is told to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine.hooks import CheckpointHook
from mmengine.registry import LOOPS
from mmengine.runner import IterBasedTrainLoop, Runner

from ..compat.checkpoint_files import save_now
from ..errors import InputError
from .distributed import on_any_rank
from .pairs import PairSampler
from .seeding import seed_step

_POSITION = 'data_position'


class Terminated(SystemExit):
    """The run was sent SIGTERM. The process ends with that signal's usual status."""

    def __init__(self) -> None:
        super().__init__(128 + signal.SIGTERM)


@LOOPS.register_module()
class ResumableTrainLoop(IterBasedTrainLoop):
    """mmengine's loop, for a ``PairSampler``.

    Samples, augmentations and the model's random draws all follow from the seed and the count of
    samples so far. The message hub carries both into every checkpoint.
    """

    dynamic_intervals: list[int]

    def __init__(self, runner: Runner, dataloader: Any, max_iters: int, **options: Any) -> None:
        super().__init__(runner, dataloader, max_iters, **options)
        self.sampler, self.batch_size = self.dataloader.sampler, self.dataloader.batch_size
        if not isinstance(self.sampler, PairSampler):
            raise InputError(
                "ResumableTrainLoop needs train_dataloader.sampler=dict(type='PairSampler'). Set "
                "that, or set train_cfg.type='IterBasedTrainLoop'."
            )
        self.sampler.batch_size, self._position = self.batch_size, 0
        self._terminated = self._validating = self._loading = False
        self._abandoned: Any = None

    def run(self) -> Any:
        runner = self.runner
        runner.call_hook('before_train')
        runner.call_hook('before_train_epoch')
        self._align_checkpoints()
        if self._iter:
            self._find_position()
        if self._iter or self.sampler.world_size > 1:
            # mmengine started the loader before the position and the batch size were known.
            self._start_loader()
        with self._saving_on_sigterm():
            if self._iter >= self._max_iters:
                # The run was stopped between its last checkpoint and its scores.
                self._validate()
            while self._iter < self._max_iters and not self.stop_training:
                runner.model.train()
                self.run_iter(self._next_batch())
                # Gradients that are still accumulating are in no checkpoint.
                if runner.optim_wrapper.should_update() and on_any_rank([self._terminated])[0]:
                    raise Terminated
                self._decide_current_val_interval()
                is_due = self._iter % self.val_interval == 0 or self._iter == self._max_iters
                if is_due and self._iter >= self.val_begin:
                    self._validate()
        runner.call_hook('after_train_epoch')
        runner.call_hook('after_train')
        return runner.model

    def run_iter(self, data_batch: Any) -> None:
        seed, ranks = self.sampler.seed, self.sampler.world_size
        seed_step(seed, self._position + self.sampler.rank * self.batch_size)
        self._position += ranks * self.batch_size
        state = dict(seed=seed, samples=self._position, ranks=ranks, batch_size=self.batch_size)
        self.runner.message_hub.update_info(_POSITION, state)
        super().run_iter(data_batch)

    def _find_position(self) -> None:
        ranks, size, log = self.sampler.world_size, self.batch_size, self.runner.logger
        # A checkpoint of mmengine's own loop has the iteration alone.
        state = self.runner.message_hub.get_info(_POSITION) or dict(
            seed=self.runner.seed, samples=self._iter * ranks * size, ranks=ranks, batch_size=size
        )
        if (state['ranks'], state['batch_size']) != (ranks, size):
            log.warning(
                f'The run had {state["ranks"]} rank(s) with batches of {state["batch_size"]}, and '
                f'now has {ranks} with {size}. An iteration takes {ranks * size} samples of each '
                f'domain in place of {state["ranks"] * state["batch_size"]}, so the weights will '
                "differ from an unbroken run's. The data goes on where it stopped, and the number "
                'of iterations stays. The learning rate follows only with --auto-scale-lr.'
            )
        self.sampler.seed, self._position = state['seed'], state['samples']

    def _start_loader(self) -> None:
        self.sampler.start = self._position
        self.dataloader_iterator = iter(self.dataloader)

    def _next_batch(self) -> Any:
        """Schedulers signal every process of a job, and the loader's workers die of it."""
        if self._abandoned is None:
            try:
                self._loading = True
                if not self._terminated:
                    batch, self._loading = next(self.dataloader_iterator), False
                    return batch
                self._loading = False
            except (Exception, Terminated):
                self._loading = False
                if not self._terminated:
                    raise
            # One that died while it wrote leaves half a batch, for whose rest a read would wait
            # for ever. Even closing that loader can, so it is kept until the run has saved.
            self._abandoned, self.dataloader._iterator = self.dataloader_iterator, None
            self._start_loader()
        return next(self.dataloader_iterator)

    def _validate(self) -> None:
        if self.runner.val_loop is not None:
            # The first rank saves. A launcher would kill it, were another to leave before it.
            self._validating = self.sampler.rank == 0 and self.runner.optim_wrapper.should_update()
            self.runner.val_loop.run()
            self._validating = False

    def _align_checkpoints(self) -> None:
        """Save only where an optimiser step has just used up the accumulated gradients."""
        count = self.runner.optim_wrapper._accumulative_counts
        for hook in self.runner.hooks:
            if isinstance(hook, CheckpointHook) and count > 1:
                hook.interval += -hook.interval % count if hook.interval > 0 else 0
                hook.save_begin += -hook.save_begin % count
                if hook.save_best:
                    self.dynamic_intervals = [n + -n % count for n in self.dynamic_intervals]

    @contextmanager
    def _saving_on_sigterm(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGTERM, self._on_sigterm)
        try:
            yield
        except Terminated:
            all_agreed, self._validating = not self._validating, False
            path = save_now(self.runner)
            self.runner.logger.warning(f'Stopped by SIGTERM. {path} is saved: go on with --resume.')
            if all_agreed:
                on_any_rank([True])
            raise
        finally:
            signal.signal(signal.SIGTERM, previous)

    def _on_sigterm(self, *_: Any) -> None:
        self._terminated = True
        # torch would raise, wherever we are, on hearing of a worker's death.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # Validation changes nothing, and can outlast a scheduler's patience.
        if self._validating or self._loading:
            self._loading = False
            raise Terminated
