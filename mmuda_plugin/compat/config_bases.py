"""``_base_ = 'package::file.py'`` works only for the packages in a fixed table of mmengine's."""

from pathlib import Path

from mmengine.config import Config

_PREFIX = 'mmuda_plugin::'
_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel has the configs inside the package, and a checkout has them beside it.
CONFIGS = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'

_stock_path = Config._get_cfg_path


def _base_path(base: str, filename: str) -> tuple[str, str | None]:
    # No scope is given: mmengine would stamp it on the config, which hides the hosts' components.
    if base.startswith(_PREFIX):
        return str(CONFIGS / base.removeprefix(_PREFIX)), None
    return _stock_path(base, filename)


def base_files(filename: str) -> list[str]:
    """The files that a config inherits from directly."""
    return [_base_path(base, filename)[0] for base in Config._get_base_files(filename)]


def patch() -> None:
    """Resolve ``mmuda_plugin::`` to the shipped configs."""
    Config._get_cfg_path = staticmethod(_base_path)
