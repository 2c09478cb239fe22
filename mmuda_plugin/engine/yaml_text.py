"""YAML without its traps: no key is lost to a twin, and every scalar stays text."""

from pathlib import Path
from typing import Any

import yaml

from ..errors import InputError

MAX_BYTES = 2**20


class _Loader(yaml.BaseLoader):
    """The base loader leaves ``no``, ``null`` and ``010`` as they were typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(None, None, 'a key is not one word', key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f'{key.value} is there twice', key.start_mark
                )
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few lines of aliases can stand for more values than any message or loop could hold.
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark
            raise yaml.MarkedYAMLError(None, None, 'a * alias is not read', mark)
        return super().compose_node(parent, index)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a small file that the user wrote."""
    try:
        with path.open('rb') as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f'Cannot read {path}: {error.strerror}. Check the path.') from error
    if len(content) > limit:
        raise InputError(f'{path} is over the limit of {limit >> 20} MB. Check the path.')
    return content


def read_yaml(path: Path) -> Any:
    """Nested dicts, lists and strings."""
    try:
        return yaml.load(read_bytes(path, MAX_BYTES), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f', line {error.problem_mark.line + 1}' if error.problem_mark else ''
        raise InputError(
            f'{path}{line}: {error.problem}. Write one `key: value` a line, indent with plain '
            'spaces, and put quotes round text that has # or : in it.'
        ) from error
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f'{path} is not YAML text in UTF-8. Save it as that.') from error
