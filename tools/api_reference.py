"""Write docs/api.md from the docstrings, and add new public names to tests/public_api.txt.

python tools/api_reference.py
"""

from __future__ import annotations

import ast
import dataclasses
import enum
import functools
import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

import unitylab as ul
from unitylab import adapters, compat
from unitylab.data.agents import Agent
from unitylab.data.history import History
from unitylab.experiments.sweep.results import Run, Sweep
from unitylab.training.batch import Batch, Update

ROOT = Path(__file__).resolve().parents[1]
REFERENCE, RECORD = ROOT / "docs" / "api.md", ROOT / "tests" / "public_api.txt"

# Title → its page of the manual, and its names in `ul`.
SECTIONS = {
    "Environments": (
        "environments",
        "open close_all Environment Steps DecisionSteps TerminalSteps ActionTuple",
    ),
    "Specs and samplers": (
        "environments",
        "BehaviorSpec ObservationSpec ActionSpec ObservationType DimensionProperty "
        "Uniform Gaussian MultiRange",
    ),
    "Scenes": ("scenes", "Scene Canvas"),
    "Experience": ("environments", "rollout Episodes Episode load_demo save_demo"),
    "Views and the audit": ("workbench", "inspect play compare audit"),
    "Learning": ("training", "PPO SAC BC Network Memory Cloning Curriculum Lesson train load"),
    "Reward signals": ("imitation", "RewardSignal Extrinsic GAIL Curiosity RND"),
    "ONNX": ("onnx", "OnnxPolicy export_onnx"),
    "Configurations and sweeps": ("configs", "read_config from_config sweep"),
    "Side channels": (
        "unity",
        "SideChannel IncomingMessage OutgoingMessage FloatPropertiesChannel RawBytesChannel",
    ),
    "Errors": ("limits", "UnityLabError UnityLabWarning"),
}
RETURNED = (History, Batch, Update, Agent, Sweep, Run)  # public, though nobody imports them
INHERITED = {"items", "model_config", "model_fields", "model_computed_fields"}
PREFACE = """# API reference

The public API is `unitylab`'s own names, the objects that they return, `unitylab.adapters`,
[`unitylab.compat`](compat.md) and the `unitylab` command. These keep working in every later release.
Other modules, and names that start with an underscore, are private.

`python tools/api_reference.py` writes this page from the docstrings.
"""


class Entry(NamedTuple):
    name: str
    signature: str  # empty for an attribute
    about: str


def signature_of(thing: Any, is_method: bool = False) -> str:
    """Without annotations, which read differently on each Python."""
    if inspect.isclass(thing) and issubclass(thing, BaseException | enum.Enum | dict):
        return ""
    if inspect.isclass(thing) and issubclass(thing, pydantic.BaseModel):
        fields = thing.model_fields.items()
        return f"({', '.join(n if f.is_required() else f'{n}={f.default!r}' for n, f in fields)})"
    parameters = list(inspect.signature(thing).parameters.values())[is_method:]
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters]))


def attributes_set_by(kind: type) -> list[str]:
    """The x of each `self.x = …` in the class."""
    nodes = ast.walk(ast.parse(inspect.getsource(kind)))
    stores = [node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    return [node.attr for node in stores if ast.unparse(node.value) == "self"]


def members_of(kind: type) -> Iterator[Entry]:
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("unitylab.")]
    if issubclass(kind, enum.Enum):
        yield from (Entry(name, "", "") for name in kind.__members__)
        return
    found = {name: member for base in ours for name, member in vars(base).items()}
    found = dict.fromkeys(name for base in ours for name in attributes_set_by(base)) | found
    if dataclasses.is_dataclass(kind):
        found = dict.fromkeys(field.name for field in dataclasses.fields(kind)) | found
    for name, member in found.items():
        if name.startswith("_") or name in INHERITED:
            continue
        if isinstance(member, staticmethod | classmethod) or inspect.isfunction(member):
            method = getattr(kind, name)
            yield Entry(name, signature_of(method, inspect.isfunction(member)), inspect.getdoc(method) or "")
        else:
            is_property = isinstance(member, property | functools.cached_property)
            yield Entry(name, "", inspect.cleandoc(member.__doc__ or "") if is_property else "")


def public_things() -> Iterator[tuple[str, Any]]:
    yield from ((f"ul.{name}", getattr(ul, name)) for name in ul.__all__)
    yield from ((kind.__name__, kind) for kind in RETURNED)
    walked = [module.name for module in pkgutil.walk_packages(compat.__path__, "unitylab.compat.")]
    for module in [adapters, *(importlib.import_module(name) for name in walked if "._" not in name)]:
        own = [
            name
            for name, thing in vars(module).items()
            if getattr(thing, "__module__", "") == module.__name__
        ]
        for name in getattr(module, "__all__", own):
            thing = getattr(module, name, compat)  # a package also lists modules that are not imported yet
            if not (inspect.ismodule(thing) or name.startswith("_")):
                yield f"{module.__name__}.{name}", thing


def public_api() -> dict[str, str]:
    """Each public name, with its signature."""
    api = {}
    for name, thing in public_things():
        is_ours = getattr(thing, "__module__", "").startswith("unitylab.")
        api[name] = (
            signature_of(thing) if is_ours and (inspect.isclass(thing) or inspect.isfunction(thing)) else ""
        )
        if is_ours and inspect.isclass(thing):
            api |= {f"{name}.{member.name}": member.signature for member in members_of(thing)}
    return api


def recorded_api() -> dict[str, str]:
    lines = RECORD.read_text(encoding="utf-8").splitlines() if RECORD.exists() else []
    return {name: bracket + rest for name, bracket, rest in (line.partition("(") for line in lines)}


def described(name: str, thing: Any, listed: dict[Entry, str]) -> Iterator[str]:
    """`listed` says where each member has appeared already, so that an inherited one stands once."""
    is_returned = thing in RETURNED
    yield f"### `{name}`\n"
    if not is_returned and (signature := signature_of(thing)):
        yield f"```text\n{name}{signature}\n```\n"
    if (about := inspect.cleandoc(thing.__doc__ or "")) and not about.startswith(
        (f"{thing.__name__}(", "An enum")
    ):
        yield f"{about}\n"
    members = list(members_of(thing)) if inspect.isclass(thing) else []
    shared = [member for member in members if member.about and member in listed]
    own = [member for member in members if member not in shared]
    if explained := [member for member in own if member.about]:
        yield "| Member | Meaning |\n|---|---|"
        for member in explained:
            listed[member] = name
            yield f"| `{member.name}{member.signature}` | {' '.join(member.about.split())} |"
        yield ""
    if plain := [f"`{member.name}{member.signature}`" for member in own if not member.about]:
        yield f"{'Also' if explained else 'Members'}: {', '.join(plain)}.\n"
    for where in dict.fromkeys(listed[member] for member in shared):
        yield f"As for `{where}`: {', '.join(f'`{one.name}`' for one in shared if listed[one] == where)}.\n"


def reference() -> str:
    sections = {
        f"{title}\n\nSee [{page}.md]({page}.md).": {f"ul.{name}": getattr(ul, name) for name in names.split()}
        for title, (page, names) in SECTIONS.items()
    }
    sections["What calls return"] = {kind.__name__: kind for kind in RETURNED}
    sections["Adapters\n\nSee [gymnasium.md](gymnasium.md)."] = {
        f"adapters.{name}": getattr(adapters, name) for name in adapters.__all__
    }
    lines, listed = [PREFACE], dict[Entry, str]()
    for title, things in sections.items():
        lines.append(f"## {title}\n")
        for name, thing in things.items():
            lines += described(name, thing, listed)
    return "\n".join(lines)


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8")
    api = public_api() | recorded_api()  # what is recorded stays, so that no break can be written over
    RECORD.write_text("".join(f"{name}{api[name]}\n" for name in sorted(api)), encoding="utf-8")
