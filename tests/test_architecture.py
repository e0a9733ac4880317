"""No import circles, no use of another module's underscore names, and one loop that steps."""

import ast

import pytest

from tests.support import ROOT
from tests.support.architecture import Package

# Stable-Baselines3's VecEnv gives its subclasses these.
SB3_HOOKS = {"_get_indices", "_options", "_reset_options", "_reset_seeds", "_seeds"}


@pytest.fixture(scope="module")
def package():
    return Package(ROOT / "unitylab")


def test_there_is_no_import_circle(package):
    assert package.circle() == []


def test_no_module_uses_anothers_underscore_names(package):
    found = [
        use
        for use in package.trespasses()
        if not (use.module == "unitylab.adapters.sb3" and use.name in SB3_HOOKS)
    ]
    assert found == []


def test_only_the_driver_and_env_step_send_actions(package):
    """`Stepper.stepping` takes actions, and `Driver.stepping` takes nothing."""
    callers = {
        module
        for module, tree in package.trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".stepping")
        if "stepper" in ast.unparse(node.func)
    }
    assert callers == {"unitylab.envs.driver", "unitylab.envs.environment"}


BASE = """
_LIMIT = 3

class Base:
    def __init__(self):
        self._count = 0
    def _hook(self): ...
    def _repr_html_(self): ...
    def same(self, other):
        return other._count == self._count
"""


def made_of(folder, files):
    for name, source in {"__init__": "", **files}.items():
        path = folder / "kit" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, encoding="utf-8")
    return Package(folder / "kit")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from kit.base import _LIMIT", "_LIMIT"),
        ("def f():\n from .base import _LIMIT as limit", "_LIMIT"),
        ("from kit import base\nbase._LIMIT", "_LIMIT"),
        ("import kit.base\nkit.base._LIMIT", "_LIMIT"),
        ("def f(x): return x._count", "_count"),
        ("def f(x): x._count = 1", "_count"),
        ("def f(x): return getattr(x, '_count')", "_count"),
        ("from kit.base import Base\nclass A:\n def f(self, x: Base): self._count = x._count", "_count"),
        ("from kit.base import Base\nclass A(Base):\n def f(self): return self._count", "_count"),
        ("from kit.base import Base\nclass A(Base):\n def f(self): self._count = 1", "_count"),
        ("from kit.base import Base as B\nclass A(B):\n def _hook(self): ...", "_hook"),
        ("from kit import base\nclass A(base.Base):\n _hook = None", "_hook"),
        ("from kit.middle import Middle\nclass A(Middle):\n def _hook(self): ...", "_hook"),
    ],
)
def test_each_kind_of_trespass_is_caught(tmp_path, source, name):
    files = {"base": BASE, "middle": "from kit.base import Base\nclass Middle(Base): ...", "user": source}
    assert {(use.module, use.name) for use in made_of(tmp_path, files).trespasses()} == {("kit.user", name)}


def test_own_names_and_other_libraries_hooks_pass(tmp_path):
    source = """
from kit.base import Base
class A(Base):
    def _own(self, row): return self._own(row._replace(x=1))
    def _repr_html_(self): return super()._repr_html_()
"""
    package = made_of(tmp_path, {"base": BASE, "user": source})
    assert package.trespasses() == [] and package.circle() == []


@pytest.mark.parametrize(
    "back",
    [
        "import kit.a",
        "from kit import a",
        "from .a import thing",
        "if TYPE_CHECKING:\n from kit.a import thing",
        "def f():\n from kit.a import thing",
    ],
)
def test_each_kind_of_circle_is_caught(tmp_path, back):
    files = {"a": "from kit.b import thing", "b": "import kit.c", "c": back}
    assert set(made_of(tmp_path, files).circle()) == {"kit.a", "kit.b", "kit.c"}


def test_a_circle_between_folders_is_caught(tmp_path):
    files = {"x/a": "import kit.y.a", "x/b": "", "y/a": "", "y/b": "import kit.x.b"}
    assert set(made_of(tmp_path, files).circle()) == {"kit.x", "kit.y"}
