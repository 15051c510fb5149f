"""Parse YAML, leaving each scalar as text for the schema to convert.

YAML's implicit types misread what users type: `0300` is octal, `2020_01` is a number, `16:9` is in
base 60 and `no` is false.
"""

from typing import Any, ClassVar

import yaml

from saliency_cli.errors import UsageError

MAX_YAML_SIZE = 256 << 10
"""The limit on a file in bytes, and on its characters after aliases are expanded."""


def parse_yaml(text: str, source_name: str) -> Any:
    """Return `text` as nested dicts and lists of str and None. Errors start with `source_name`."""
    try:
        return yaml.load(text, _TextLoader)
    except RecursionError:
        raise UsageError(f"{source_name} is nested too deeply to be a config") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        reason = ", ".join(filter(None, (error.context, error.problem)))
        raise UsageError(f"{source_name}, line {line} is not valid YAML: {reason}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UsageError(f"{source_name} is not valid YAML: {error}") from error


class _TextLoader(yaml.SafeLoader):
    # An empty value stays "", so that `background: #ff8800` is an error rather than null.
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        prefix: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for prefix, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
        if prefix
    }

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._expanded_size = 0
        self._node_sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Reject aliases that expand past the limit, and a duplicate key, which PyYAML allows."""
        event, start_size = self.peek_event(), self._expanded_size
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.AliasEvent):
            # A node that contains itself has no size yet.
            self._expanded_size += self._node_sizes.get(node, MAX_YAML_SIZE)
        else:
            self._expanded_size += 1 + len(getattr(event, "value", ""))
            self._node_sizes[node] = self._expanded_size - start_size
        if self._expanded_size > MAX_YAML_SIZE:
            raise yaml.MarkedYAMLError(None, None, "its aliases expand too far", event.start_mark)
        if isinstance(event, yaml.MappingStartEvent):
            names = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in names:
                    raise yaml.MarkedYAMLError(
                        None, None, f"{key.value} is set twice", key.start_mark
                    )
                names.add(key.value)
        return node
