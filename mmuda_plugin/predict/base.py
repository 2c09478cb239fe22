"""What the two inferencers share: the model, and the stream from inputs to results."""

import hashlib
import itertools
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.infer import BaseInferencer
from tqdm import tqdm

from ..engine.config import load_config
from ..engine.file_checks import ahead
from ..engine.spelling import naming_misspellings
from ..engine.trained import chosen_checkpoint, load_student
from ..errors import InputError, check_choice
from ..files import write_atomically
from ..pictures import label_colours
from .classes import read_classes, scored_dataset
from .folder import OutputFolder
from .inputs import Input, gather
from .results import PartlyPredicted, Segmented
from .submission import Benchmark, write_archive


def kind_of(step: dict) -> str:
    """The type of a pipeline's step, without its scope."""
    return str(getattr(step['type'], '__name__', step['type'])).rpartition('.')[2]


class Inferencer(BaseInferencer):
    """Labels files or arrays as ``mmuda test`` would, one at a time.

    Args:
        model: A config, or its path. It may be a method's or a plain segmentor's.
        weights: A checkpoint, or a work directory for its chosen one.
        device: By default, the GPU if there is one.
        show_progress: Draw a progress bar.
    """

    host: ClassVar[str]
    unit: ClassVar[str]
    suffixes: ClassVar[dict[str, str]]
    benchmark: ClassVar[Benchmark]

    def __init__(
        self,
        model: str | Path | Config,
        weights: str | Path,
        device: str | torch.device | None = None,
        show_progress: bool = True,
    ) -> None:
        cfg = load_config(model) if isinstance(model, str | Path) else model
        if (scope := cfg.get('default_scope')) != self.host:
            raise InputError(
                f'{type(self).__name__} needs a config with default_scope={self.host!r}, not '
                f"{scope!r}. Scans take 'mmdet3d' and ScanInferencer, and images 'mmseg' and "
                'ImageInferencer.'
            )
        if not (cfg.get('model') and (cfg.get('test_dataloader') or {}).get('dataset')):
            raise InputError(
                'Predicting needs `model`, and the `pipeline` in `test_dataloader.dataset`. Give '
                'the config that the model was trained or exported with.'
            )
        self.checkpoint, self._numbers = chosen_checkpoint(weights), itertools.count()
        with naming_misspellings(cfg):
            super().__init__(cfg, self.checkpoint, device, self.host, show_progress)

    def _init_model(self, cfg: Config, weights: str, device: Any) -> torch.nn.Module:
        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(
                f'torch cannot use the device {device!r}. Leave it out, or give cpu or cuda:N.'
            ) from error
        model, meta = load_student(cfg, weights)
        digest = hashlib.sha256()
        for key, tensor in model.state_dict().items():
            if not tensor.isfinite().all():
                raise InputError(f'{weights} has NaN or infinity in {key}. Use an earlier one.')
            digest.update(tensor.contiguous().flatten().view(torch.uint8).numpy())
        self._digest = digest.hexdigest()
        self.dataset = scored_dataset(cfg, meta, weights)
        self.classes = read_classes(self.dataset, meta, weights, model.decode_head.num_classes)
        return model.to(device)

    def _init_collate(self, cfg: Config) -> Callable:
        """mmengine's would warn that the host has no registry of functions."""
        return pseudo_collate

    def _init_visualizer(self, cfg: Config) -> None:
        """The config's visualiser would start its logging backends."""

    @abstractmethod
    def _init_pipeline(self, cfg: Config) -> Callable[[Input], tuple[np.ndarray, Any]]:
        """What reads an input, and returns its points or pixels and what ``_segment`` takes."""

    @abstractmethod
    def _find(self, folder: Path) -> list[Path]:
        """The inputs in a folder and below it. To find none is an error."""

    @abstractmethod
    def _segment(self, data: Any, confidence: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """The class numbers, and if asked for their probabilities."""

    @abstractmethod
    def _encode(self, part: str, values: np.ndarray, result: Segmented) -> bytes | memoryview:
        """The content of the file of one of ``suffixes``."""

    @abstractmethod
    def _data_sample(self, result: Segmented) -> Any:
        """The host's data sample."""

    @abstractmethod
    def _check_test_file(self, path: Path) -> None:
        """Refuse, from its size or header, a file that cannot be one of the benchmark's."""

    def _settings(self) -> dict:
        """All but the weights that decides the results."""
        model, dataset = self.cfg.model, self.cfg.test_dataloader.dataset
        return {
            'model': model.get('student', model),
            'data_preprocessor': self.cfg.get('data_preprocessor'),
            'pipeline': dataset.get('pipeline', []),
        }

    def _own_rules(self, folder: Path, **keys: str) -> dict[str, str]:
        """The test data set's options for finding files, if ``folder`` is its own."""
        options = self.cfg.test_dataloader.dataset
        root = os.path.expanduser(options.get('data_root') or '')
        is_own = os.path.isdir(root) and folder.samefile(root)
        return {name: options[key] for name, key in keys.items() if is_own and options.get(key)}

    def visualize(self, inputs: list, preds: Sequence[Segmented]) -> list[np.ndarray]:
        """The RGB colour of each point's or pixel's class."""
        return [label_colours(result.numbers, self.classes.palette) for result in preds]

    def postprocess(self, preds: Sequence[Segmented], visualization: list[np.ndarray]) -> dict:
        """Turn class numbers into the data set's own ids."""
        predictions = [
            {'name': result.item.name, 'labels': self.classes.to_ids(result.numbers)}
            | ({} if result.confidence is None else {'confidence': result.confidence})
            for result in preds
        ]
        return {'predictions': predictions, 'visualization': visualization}

    def __call__(
        self,
        inputs: Any,
        return_datasamples: bool = False,
        *,
        out_dir: str | Path | None = None,
        confidence: bool = False,
        colour: bool = False,
        submission: str | None = None,
        allow_incomplete: bool = False,
    ) -> dict:
        """Label a file, a folder, an array, or a list of these.

        Args:
            return_datasamples: Return the host's data samples, which hold class numbers.
            out_dir: Write the results there, and return their paths in place of arrays, so that
                memory stays flat. Results that are there already are kept.
            confidence: Add the probability of each label.
            colour: Add the classes' colours.
            submission: The benchmark to write ``out_dir/submission.zip`` for.
            allow_incomplete: Write that archive even if test files are missing.

        Returns:
            ``predictions``, with a dict of ``name``, ``labels`` and ``confidence`` for each input,
            and ``visualization``, with the colours of each.
        """
        if out_dir and return_datasamples:
            raise InputError('With out_dir, paths are returned. Leave out return_datasamples.')
        if submission is not None and not out_dir:
            raise InputError('A submission is written to out_dir. Give one.')
        if allow_incomplete and submission is None:
            raise InputError('--allow-incomplete is for an archive. Add --submission, or omit it.')
        items = gather(inputs, self._find, self._numbers)
        failures: dict[str, str] = {}
        if submission is not None:
            entries = self._entries(submission, items, allow_incomplete)
            items = list(entries.values())
        if out_dir:
            folder = OutputFolder(out_dir, self.suffixes)
            parts = ['labels', *['confidence'] * confidence, *['colour'] * colour]
            results = self._write(items, folder, parts, failures)
        else:
            results = self._collect(items, confidence, colour, return_datasamples, failures)
        if failures:
            raise PartlyPredicted.of(failures, results)
        if submission is not None:
            results['submission'] = folder.root / 'submission.zip'
            files = {name: folder.path('labels', item) for name, item in entries.items()}
            write_archive(results['submission'], files, self.show_progress)
        return results

    def _entries(self, name: str, items: list[Input], allow_incomplete: bool) -> dict[str, Input]:
        """All that can be wrong with a submission shows before the first prediction."""
        check_choice(f'For {self.unit}s, the submission', name, [self.benchmark.name.lower()])
        self.benchmark.check_classes(self.classes.names, self.classes.ids)
        entries = self.benchmark.entries(items, allow_incomplete)
        for item in entries.values():
            self._check_test_file(Path(str(item)))
        return entries

    def _stream(
        self, items: Sequence[Input], confidence: bool, failures: dict[str, str], done: int = 0
    ) -> Iterator[Segmented]:
        """Run the network on each input that can be read, while threads read the next ones."""

        def read(item: Input) -> tuple | None:
            try:
                return self.pipeline(item)
            except InputError as error:
                failures[item.name] = str(error)
                return None

        total, quiet = done + len(items), not self.show_progress
        with tqdm(
            desc='Predicting', total=total, initial=done, unit=self.unit, disable=quiet
        ) as bar:
            for item, loaded in zip(items, ahead(read, items), strict=True):
                try:
                    if loaded:
                        yield Segmented(item, loaded[0], *self._segment(loaded[1], confidence))
                except torch.cuda.OutOfMemoryError:
                    failures[item.name] = f'{item} does not fit into the GPU. Use --device cpu.'
                if failures:
                    bar.set_postfix(failed=len(failures), refresh=False)
                bar.update()

    def _collect(
        self, items: list[Input], confidence: bool, colour: bool, as_samples: bool, failures: dict
    ) -> dict:
        predictions, colours = {}, {}
        for result in self._stream(items, confidence, failures):
            name, (predicted,) = result.item.name, self.postprocess([result], [])['predictions']
            predictions[name] = self._data_sample(result) if as_samples else predicted
            if colour:
                (colours[name],) = self.visualize([result.item], [result])
        return {
            'predictions': [predictions.get(item.name) for item in items],
            'visualization': [colours.get(item.name) for item in items if colour],
        }

    def _write(
        self, items: list[Input], folder: OutputFolder, parts: list[str], failures: dict
    ) -> dict:
        unique = list({item.name: item for item in items}.values())
        origin = {'weights_sha256': self._digest, **self.classes.record(), **self._settings()}

        def save(result: Segmented) -> None:
            (values,) = self.postprocess([result], [])['predictions']
            for part in folder.lacking(result.item, parts):
                if part == 'colour':
                    (values[part],) = self.visualize([result.item], [result])
                content = self._encode(part, values[part], result)
                write_atomically(folder.path(part, result.item), content)

        with folder.claimed(origin, self.checkpoint, unique):
            left = [item for item in unique if folder.lacking(item, parts)]
            stream = self._stream(left, 'confidence' in parts, failures, len(unique) - len(left))
            for _ in ahead(save, stream):
                pass
        return folder.listing(items, parts, failures)
