"""Plain pictures that stand in for live views where there is no kernel: in a saved notebook, or on GitHub."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from unitylab.data.agents import Agents
from unitylab.data.canvas import Canvas
from unitylab.data.history import History
from unitylab.views.charts import WIDTH, headline, training_chart
from unitylab.views.markup import number
from unitylab.views.pictures import to_image, to_png
from unitylab.views.sketch import DENSITY, Sketch

Bundle = tuple[dict[str, Any], dict[str, Any]]  # data and metadata, each by MIME type
_PICTURE_SIZE, _LINE = 340, 18


def bundle(image: Image.Image, text: str) -> Bundle:
    return {"image/png": small_png(image), "text/plain": text}, {
        "image/png": {"width": image.width // DENSITY}
    }


def small_png(image: Image.Image) -> str:
    """With a palette, a PNG is quicker to write and a third of the size."""
    return to_png(image.quantize(method=Image.Quantize.FASTOCTREE))


def training_still(title: str, remark: str, history: History) -> Image.Image:
    facts = headline(history)
    sketch = training_chart(history, top=86 + _LINE * len(_sentences(facts)))
    _heading(sketch, title, remark)
    _facts(sketch, facts)
    return sketch.to_image()


def inspector_still(
    title: str, remarks: Sequence[str], agents: Agents, picture: Canvas | None
) -> Image.Image:
    scene = None if picture is None else to_image(picture, _PICTURE_SIZE * DENSITY)
    if scene is not None:
        scene.thumbnail((_PICTURE_SIZE * DENSITY,) * 2)
    height = max(24 * len(agents) + 30, scene.height // DENSITY if scene else 0)
    sketch = Sketch(WIDTH, 46 + height + 34)
    _heading(sketch, title, " ".join(remarks))
    rows = [("agent", "status", "episode", "step", "return so far")]
    rows += [
        (f"{a.agent_id}", a.status, f"{a.episode}", f"{a.step}", number(a.return_so_far, 2)) for a in agents
    ]
    for index, (agent, status, *figures) in enumerate(rows):
        y = 56 + 24 * index
        sketch.text((2, y), agent, size=14, bold=index == 0)
        sketch.text((70, y), status, size=14, bold=index == 0)
        for x, figure in zip((260, 330, 470), figures, strict=True):
            sketch.text((x, y), figure, size=14, align="end", bold=index == 0)
        sketch.line([(0, y + 12), (474, y + 12)], "rule")
    sketch.text((2, sketch.height - 14), "This is a picture. Run the cell to use the inspector.", "blue", 14)
    image = sketch.to_image()
    if scene is not None:
        image.paste(scene, ((WIDTH - _PICTURE_SIZE) * DENSITY, 46 * DENSITY))
    return image


def episode_still(title: str, remark: str, picture: Canvas | None, invitation: str) -> Image.Image:
    scene = None if picture is None else to_image(picture, _PICTURE_SIZE * DENSITY)
    sketch = Sketch(WIDTH, 90 + (scene.height // DENSITY if scene else 0))
    _heading(sketch, title, "")
    sketch.text((2, 42), remark, size=14)
    sketch.text((2, sketch.height - 14), f"This is a picture. {invitation}", "blue", 14)
    image = sketch.to_image()
    if scene is not None:
        image.paste(scene, (0, 58 * DENSITY))
    return image


def _heading(sketch: Sketch, title: str, remark: str) -> None:
    width = sketch.text((2, 16), title, "text", 17, bold=True)
    sketch.text((width + 16, 17), remark, size=14)


def _facts(sketch: Sketch, facts: Mapping[str, str]) -> None:
    x = 2.0
    for name, value in facts.items():
        if "%" not in value:
            x += 30 + max(sketch.text((x, 44), name), sketch.text((x, 64), value, "text", 17, bold=True))
    for row, line in enumerate(_sentences(facts)):
        sketch.text((2, 88 + _LINE * row), line)


def _sentences(facts: Mapping[str, str]) -> list[str]:
    """The facts that are too long to stand side by side."""
    return [f"{name}: {value}" for name, value in facts.items() if "%" in value]
