"""Reads a package's source for import circles, and for uses of another module's underscore names."""

from __future__ import annotations

import ast
import functools
import graphlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# Other libraries chose these names. Jupyter's hooks, which also end in an underscore, need no listing.
OTHER_LIBRARIES = {"_asdict", "_replace", "_fields", "_exit", "_getframe"}


class Trespass(NamedTuple):
    module: str
    name: str
    owners: tuple[str, ...]  # the modules that define the name
    line: int


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("_") and name not in OTHER_LIBRARIES


class Package:
    def __init__(self, root: Path) -> None:
        self.name = root.name
        self.trees: dict[str, ast.Module] = {}
        self._folders: dict[str, tuple[str, ...]] = {}
        for path in sorted(root.rglob("*.py")):
            parts = path.relative_to(root.parent).with_suffix("").parts
            module = ".".join(parts).removesuffix(".__init__")
            self.trees[module] = ast.parse(path.read_text(encoding="utf-8"))
            self._folders[module] = parts[:-1]
        self._imports = {module: list(self._read_imports(module)) for module in self.trees}
        self._classes = {
            module: [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
            for module, tree in self.trees.items()
        }
        self._defined = {
            module: set().union(*map(_members, found)) for module, found in self._classes.items()
        }

    def _read_imports(self, module: str) -> Iterator[tuple[str, str | None, ast.alias]]:
        """(module, name or None) of every import from this package, wherever in the file it stands."""
        for node in ast.walk(self.trees[module]):
            if isinstance(node, ast.Import):
                yield from ((alias.name, None, alias) for alias in node.names if alias.name in self.trees)
            elif isinstance(node, ast.ImportFrom):
                folder = self._folders[module]
                start = folder[: len(folder) + 1 - node.level] if node.level else ()
                source = ".".join([*start, *filter(None, [node.module])])
                for alias in node.names:
                    if f"{source}.{alias.name}" in self.trees:
                        yield f"{source}.{alias.name}", None, alias
                    elif source in self.trees:
                        yield source, alias.name, alias

    def circle(self) -> list[str]:
        """Modules that import each other in a ring, or else folders that do. Empty if there are none."""
        modules = {module: {source for source, _, _ in self._imports[module]} for module in self.trees}
        folders: dict[str, set[str]] = {}
        for module, sources in modules.items():
            for source in sources:
                for ours, theirs in zip(_lineage(module), _lineage(source), strict=False):
                    if ours != theirs:
                        folders.setdefault(ours, set()).add(theirs)
                        break
        try:
            for graph in (modules, folders):
                graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            return error.args[1]
        return []

    def trespasses(self) -> list[Trespass]:
        found = set()
        for module in self.trees:
            found.update(self._imported(module), self._reached_for(module), self._inherited(module))
        return sorted(found)

    def _imported(self, module: str) -> Iterator[Trespass]:
        for source, name, alias in self._imports[module]:
            if name and is_private(name):
                yield Trespass(module, name, (source,), alias.lineno)

    def _reached_for(self, module: str) -> Iterator[Trespass]:
        """Without types, a name is another module's if this one lacks it, or imports a class that has it."""
        foreign = set()
        for _, name, alias in self._imports[module]:
            if name and (found := self._class(module, alias.asname or name)):
                for _, kind in (found, *self._ancestors(*found)):
                    foreign |= _members(kind)
        modules = {alias.asname or alias.name for _, name, alias in self._imports[module] if name is None}
        for node in ast.walk(self.trees[module]):
            match node:
                case ast.Attribute(value=holder, attr=name):
                    pass
                case ast.Call(
                    func=ast.Name(id="getattr" | "setattr" | "hasattr" | "delattr"),
                    args=[holder, ast.Constant(value=str(name)), *_],
                ):
                    pass
                case _:
                    continue
            written = ast.unparse(holder)
            is_foreign = written in modules or (name in foreign and written not in ("self", "cls"))
            if is_private(name) and (is_foreign or name not in self._defined[module]):
                owners = tuple(other for other, names in self._defined.items() if name in names)
                yield Trespass(module, name, owners, node.lineno)

    def _inherited(self, module: str) -> Iterator[Trespass]:
        for node in ast.walk(self.trees[module]):
            if isinstance(node, ast.ClassDef):
                for home, base in self._ancestors(module, node):
                    if home != module:
                        for name in filter(is_private, _members(node) & _members(base)):
                            yield Trespass(module, name, (home,), node.lineno)

    def _ancestors(self, module: str, node: ast.ClassDef) -> Iterator[tuple[str, ast.ClassDef]]:
        for base in node.bases:
            written = ast.unparse(base.value if isinstance(base, ast.Subscript) else base)
            if (found := self._class(module, written)) and found[1] is not node:
                yield found
                yield from self._ancestors(*found)

    def _class(self, module: str, written: str) -> tuple[str, ast.ClassDef] | None:
        for node in self._classes[module]:
            if node.name == written:
                return module, node
        holder, _, last = written.rpartition(".")
        for source, name, alias in self._imports[module]:
            if (alias.asname or alias.name) == (written if name else holder):
                return self._class(source, name or last)
        return None


def _lineage(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[: depth + 1]) for depth in range(len(parts))]


@functools.cache
def _members(node: ast.ClassDef) -> set[str]:
    """What a class defines in its body, or assigns through `self` or `cls`."""
    names = set()
    for statement in node.body:
        match statement:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                names.add(name)
            case ast.Assign() | ast.AnnAssign():
                stored = (part for part in ast.walk(statement) if isinstance(part, ast.Name))
                names.update(part.id for part in stored if isinstance(part.ctx, ast.Store))
    for part in ast.walk(node):
        match part:
            case ast.Attribute(value=ast.Name(id="self" | "cls"), ctx=ast.Store()):
                names.add(part.attr)
    return names
