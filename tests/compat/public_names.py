"""Lists a package's public names. It runs under ML-Agents' Python too, so it imports neither package."""

import ast
import enum
import importlib
import inspect
from pathlib import Path

SPECIAL = {"__init__", "__len__", "__iter__", "__getitem__", "__enter__", "__exit__", "__version__"}


def modules_of(package):
    """Found by their files, so that none has to be imported."""
    root = Path(importlib.import_module(package).__file__).parent
    paths = [file.relative_to(root).with_suffix("").parts for file in root.rglob("*.py")]
    return sorted(".".join(part for part in parts if part != "__init__") for parts in paths)


def names_of(package, modules):
    """Each `module:Class.member` → its value or its parameters, if it has either."""
    found = {}
    for name in modules:
        module = importlib.import_module(f"{package}.{name}".rstrip("."))
        for key in filter(is_public, names_in(module)):
            note(found, f"{name}:{key}", getattr(module, key), package.partition(".")[0])
    return found


def names_in(module):
    """What it defines or hands on, without what it imports only for its own use."""
    names = set(getattr(module, "__all__", ()))
    for node in ast.parse(Path(module.__file__).read_text(encoding="utf-8")).body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names.add(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names |= {target.id for target in targets_of(node) if isinstance(target, ast.Name)}
        elif isinstance(node, ast.ImportFrom) and hasattr(module, "__path__"):
            names |= {alias.asname or alias.name for alias in node.names}
    return sorted(name for name in names if hasattr(module, name))


def note(found, name, value, package):
    found[name] = facts_about(value)
    if inspect.isclass(value) and value.__module__.startswith(package):
        own = [base for base in value.__mro__ if base.__module__.startswith(package)]
        found.update({f"{name}.{key}": None for base in own for key in attributes_of(base) if is_public(key)})
        # What tuples and enums bring differs between Pythons, so only these libraries' members count.
        bases = [base for base in value.__mro__ if base.__module__.startswith((package, "gym", "pettingzoo"))]
        for key in filter(is_public, {key for base in bases for key in vars(base)}):
            note(found, f"{name}.{key}", getattr(value, key, None), package)


def attributes_of(kind):
    """Those that its methods give an instance."""
    tree = ast.parse(Path(inspect.getfile(kind)).read_text(encoding="utf-8"))
    classes = [
        node for node in ast.walk(tree) if isinstance(node, ast.ClassDef) and node.name == kind.__name__
    ]
    return {
        node.attr
        for one in classes
        for node in ast.walk(one)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node.value) == "self"
    } | set(vars(kind).get("__annotations__", ()))


def targets_of(node):
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def is_public(name):
    return not name.startswith("_") or name in SPECIAL


def facts_about(value):
    if isinstance(value, enum.Enum):
        return {"value": value.value, "is an int": isinstance(value, int)}
    if isinstance(value, int | float | str):
        return {"value": value}
    if inspect.isclass(value) and hasattr(value, "_fields"):
        return {"value": list(value._fields)}
    if inspect.isfunction(value) or inspect.ismethod(value):
        parameters = inspect.signature(value).parameters.values()
        return {"parameters": [str(one.replace(annotation=one.empty)) for one in parameters]}
    return None
