"""mmengine cannot name a checkpoint on the Hugging Face Hub."""

from typing import Any

from mmengine.runner.checkpoint import CheckpointLoader

from ..errors import InputError

_SCHEME = 'hf://'


def load_from_hub(filename: str, map_location: Any = None) -> dict:
    """Read ``hf://OWNER/NAME``, or ``hf://OWNER/NAME/FILE.safetensors``, onto the CPU."""
    from huggingface_hub import hf_hub_download
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    parts = filename.removeprefix(_SCHEME).split('/')
    repository, file = '/'.join(parts[:2]), '/'.join(parts[2:]) or 'model.safetensors'
    if len(parts) < 2 or not all(parts[:2]) or not file.endswith('.safetensors'):
        raise InputError(
            f'{filename} does not name a checkpoint. Write hf://OWNER/NAME, such as '
            'hf://timm/resnet18.a1_in1k, or hf://OWNER/NAME/FILE.safetensors.'
        )
    try:
        path = hf_hub_download(repository, file)
    # The client lets the errors of its HTTP library through, and that library varies by release.
    except Exception as error:
        cause = str(error).strip().partition('\n')[0] or type(error).__name__
        raise InputError(
            f'Could not download {file} of {filename}: {cause.rstrip(".")}. Check the name and '
            'the connection, or give the path of a local checkpoint instead.'
        ) from error
    try:
        return {'state_dict': load_file(path)}
    except SafetensorError as error:
        raise InputError(
            f'{path}, the cached copy of {filename}, is damaged. Delete it and run again.'
        ) from error


def patch() -> None:
    """Accept ``hf://`` wherever mmengine takes a checkpoint."""
    CheckpointLoader.register_scheme(_SCHEME, load_from_hub, force=True)
