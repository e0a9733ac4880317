"""Plain pictures that stand in for live views where there is no kernel: in a saved notebook, or on GitHub."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from PIL import Image

from unitylab.data.agents import Agents
from unitylab.data.canvas import Canvas
from unitylab.views.toolkit.markup import number
from unitylab.views.toolkit.pictures import to_image, to_png
from unitylab.views.toolkit.sketch import DENSITY, WIDTH, Sketch

Bundle = tuple[dict[str, Any], dict[str, Any]]  # data and metadata, each by MIME type
_PICTURE_SIZE = 340


def bundle(image: Image.Image, text: str) -> Bundle:
    return {"image/png": small_png(image), "text/plain": text}, {
        "image/png": {"width": image.width // DENSITY}
    }


def small_png(image: Image.Image) -> str:
    """With a palette, a PNG is quicker to write and a third of the size."""
    return to_png(image.quantize(method=Image.Quantize.FASTOCTREE))


def inspector_still(
    title: str, remarks: Sequence[str], agents: Agents, picture: Canvas | None
) -> Image.Image:
    scene = None if picture is None else to_image(picture, _PICTURE_SIZE * DENSITY)
    if scene is not None:
        scene.thumbnail((_PICTURE_SIZE * DENSITY,) * 2)
    height = max(24 * len(agents) + 30, scene.height // DENSITY if scene else 0)
    sketch = Sketch(WIDTH, 46 + height + 34)
    draw_heading(sketch, title, " ".join(remarks))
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
    draw_heading(sketch, title, "")
    sketch.text((2, 42), remark, size=14)
    sketch.text((2, sketch.height - 14), f"This is a picture. {invitation}", "blue", 14)
    image = sketch.to_image()
    if scene is not None:
        image.paste(scene, (0, 58 * DENSITY))
    return image


def draw_heading(sketch: Sketch, title: str, remark: str) -> None:
    width = sketch.text((2, 16), title, "text", 17, bold=True)
    sketch.text((width + 16, 17), remark, size=14)
