"""Fit a checkpoint's weights to a ``DomainAdaptor``."""

from collections.abc import Mapping

from torch import Tensor

from ..errors import WeightsError

FORMAT_VERSION = 1


def fit_weights(saved: Mapping[str, Tensor], own: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Choose a value for each key of ``own``, the model's state, from the checkpoint ``saved``.

    The checkpoint may be a plain segmentor's or another method's. The student must be in it whole.
    A training-only tensor that it lacks, or has in another shape, keeps its value.
    """
    version = int(saved.get('format_version', FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise WeightsError(
            f'The checkpoint has format {version}, and this release reads up to {FORMAT_VERSION}. '
            'Upgrade mmuda_plugin.'
        )
    if not any(key.startswith('student.') for key in saved):
        saved = {f'student.{key}': value for key, value in saved.items()}
    student = [
        key
        for key in {**own, **saved}
        if key.startswith('student.') and not key.endswith('num_batches_tracked')
    ]
    misshapen = {key for key in own.keys() & saved.keys() if saved[key].shape != own[key].shape}
    faults = {
        'missing': [key for key in student if key not in saved],
        'not in the model': [key for key in student if key not in own],
        'of another shape': [
            f'{key} is {tuple(saved[key].shape)}, not {tuple(value.shape)}'
            for key, value in own.items()
            if key in misshapen and key.startswith('student.')
        ],
    }
    if found := [f'{len(keys)} {kind} (first: {keys[0]})' for kind, keys in faults.items() if keys]:
        raise WeightsError(
            f"The checkpoint's weights do not fit the model: {'; '.join(found)}. "
            'Use a config with the network and classes that the checkpoint was trained with.'
        )
    fitted = {
        key: value if key in misshapen else saved.get(key, value) for key, value in own.items()
    }
    return fitted | {'format_version': own['format_version']}
