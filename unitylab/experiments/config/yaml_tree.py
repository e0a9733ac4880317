"""YAML as dicts, lists, None and text, where each piece of text knows its file and line.

Values stay text until the schema says what they are, so `3e-4` is a number and a run named `007` is not.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from unitylab.data.errors import FileFormatError

Tree = dict[str, Any]

MOST_BYTES = 256 * 1024
MOST_VALUES = 50_000  # keys count, and an alias counts as all that it stands for
MOST_DEPTH = 32

_STANDARD = "tag:yaml.org,2002:"
_PLAIN_TAGS = {
    _STANDARD + kind
    for kind in ["str", "int", "float", "bool", "null", "map", "seq", "merge", "timestamp", "value"]
}


class Text(str):
    """A key or a value."""

    place = ""


def place_of(text: object) -> str:
    """The start of a message about `text`: "ball.yaml, line 3: ", or nothing if it is from no file."""
    return f"{text.place}: " if isinstance(text, Text) else ""


def key_in(tree: Tree, name: str) -> str:
    """The tree's own copy of a key, which knows its place."""
    return next((key for key in tree if key == name), name)


def renamed(key: str, name: str) -> str:
    """Another name, at the same place."""
    if not isinstance(key, Text):
        return name
    text = Text(name)
    text.place = key.place
    return text


def read_tree(path: Path, note: Callable[[object, str], None]) -> Any:
    """The file's one document. `note` hears of keys that are given twice."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise FileFormatError(
            f"Cannot read {path}: {error.strerror}. Give the path of a YAML file."
        ) from None
    if len(content) > MOST_BYTES:
        raise FileFormatError(f"{path} is over {MOST_BYTES // 1024} KiB, the limit for a configuration.")
    if path.suffix.lower() == ".json":
        content = content.replace(b"\t", b" ")  # JSON is YAML, but for its tabs
    try:
        documents = [node for node in yaml.compose_all(content, _Loader) if node.tag != _STANDARD + "null"]
    except yaml.MarkedYAMLError as error:
        raise FileFormatError(_explained(path, error)) from None
    except yaml.YAMLError as error:
        reason = str(error).splitlines()[0]
        raise FileFormatError(f"{path} is not readable text ({reason}). Save it as UTF-8.") from None
    except (ValueError, OverflowError):  # PyYAML's answer to an escape beyond Unicode
        raise FileFormatError(f"{path} has a backslash between double quotes. Use single quotes.") from None
    if len(documents) > 1:
        line = documents[1].start_mark.line + 1
        raise FileFormatError(
            f"{path}, line {line}: a second document starts here. Remove the --- before it."
        )
    return _Builder(path, note).build(documents[0], 0) if documents else None


class _Loader(yaml.SafeLoader):
    """Stops at the limits while parsing, before a deep or long file has cost much."""

    _depth = _values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth, self._values = self._depth + 1, self._values + 1
        if excess := _excess(self._depth, self._values):
            raise yaml.MarkedYAMLError(problem=excess, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _excess(depth: int, values: int) -> str:
    if depth > MOST_DEPTH:
        return f"it is nested more than {MOST_DEPTH} deep, which is the limit"
    if values > MOST_VALUES:
        return f"with its aliases expanded it has over {MOST_VALUES:,} keys and values, which is the limit"
    return ""


def _explained(path: Path, error: Any) -> str:
    problem, line = error.problem, error.problem_mark.line + 1
    if error.context and error.context_mark:
        problem += f" ({error.context} from line {error.context_mark.line + 1})"
    nearby = error.problem_mark.buffer.split("\n")[max(0, line - 2) : line]
    if problem.endswith("which is the limit"):
        remedy = ""
    elif "\xa0" in "".join(nearby):
        remedy = " This line or the one before has a non-breaking space, as web pages do. Type a plain one."
    elif "'`'" in problem:
        remedy = " Remove the ``` lines, which belong to Markdown."
    elif "double-quoted" in problem:
        remedy = " Between double quotes a backslash starts an escape. Use single quotes, or /."
    elif r"'\t'" in problem:
        remedy = " YAML does not take tabs here. Use spaces."
    else:
        remedy = " Check the indentation, quotes and colons here and on the line before."
    return f"{path}, line {line}: {problem}.{remedy}"


class _Builder:
    def __init__(self, path: Path, note: Callable[[object, str], None]) -> None:
        self._path, self._note, self._values = path, note, 0

    def build(self, node: Any, depth: int) -> Any:
        self._values += 1 + (len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0)
        if excess := _excess(depth, self._values):
            raise self._refusal(node, excess)
        if node.tag not in _PLAIN_TAGS:
            raise self._refusal(
                node, f"the tag {node.tag:.80} is not plain data, and is not loaded. Remove it"
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        return None if node.tag == _STANDARD + "null" else self._text(node)

    def _mapping(self, node: Any, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        inherited: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise self._refusal(key_node, "a key must be a name. Fill in any {{template}} first")
            self.build(key_node, depth)  # it counts towards the limits too
            key, value = self._text(key_node), self.build(value_node, depth)
            if key_node.tag == _STANDARD + "merge":
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._refusal(key_node, "<< takes the alias of a section, or a list of them")
                    inherited |= source
                continue
            if key in own:
                self._note(key, f"{key!r:.60} is given twice. This one replaces that on line {lines[key]}.")
                del own[key]
            own[key], lines[key] = value, key_node.start_mark.line + 1
        return {key: value for key, value in inherited.items() if key not in own} | own

    def _text(self, node: Any) -> Text:
        text = Text(node.value)
        text.place = f"{self._path}, line {node.start_mark.line + 1}"
        return text

    def _refusal(self, node: Any, reason: str) -> FileFormatError:
        return FileFormatError(f"{self._path}, line {node.start_mark.line + 1}: {reason}.")
