"""Matplotlib figures, for papers and slides."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unitylab._display import in_notebook
from unitylab.data.errors import UsageError
from unitylab.data.history import History
from unitylab.views.charts import Curve, Plot, cell_boundaries, short, usual_plots
from unitylab.views.sketch import INKS


class _NotebookFigure(Figure):
    """Unknown to pyplot, which would show it a second time when the cell ends."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


def plot_history(history: History, columns: Sequence[str] = ()) -> Figure:
    """One plot against steps for each of `columns`, or the usual plots."""
    if not len(history):
        raise UsageError("There is nothing to plot before the first update. Call model.train(…) first.")
    for column in columns:
        history[column]  # an unknown name raises here, before a figure exists
    named = [Plot(name, [Curve(name, spread="return_std" * (name == "mean_return"))]) for name in columns]
    plots = named or usual_plots(history)
    across = min(len(plots), 2)
    down = math.ceil(len(plots) / across)
    figure = _new_figure(figsize=(3 + 3.3 * across, 0.8 + 2.2 * down), layout="constrained")
    for index, plot in enumerate(plots):
        _draw(figure.add_subplot(down, across, index + 1), plot, history)
    return figure


def _new_figure(**options: Any) -> Figure:
    if in_notebook():
        return _NotebookFigure(**options)
    from matplotlib import pyplot  # in a script, pyplot.show() should find the figure

    return pyplot.figure(**options)


def _draw(axes: Axes, plot: Plot, history: History) -> None:
    steps = history["steps"]
    for curve in plot.curves:
        values, color = history[curve.column], INKS[curve.ink]
        style = ".--" if curve.hollow else ".-"
        axes.plot(steps, values, style, color=color, markersize=4, label=curve.label)
        if curve.spread in history:
            spread = history[curve.spread]
            axes.fill_between(steps, values - spread, values + spread, color=color, alpha=0.18, linewidth=0)
    for step in cell_boundaries(history):
        axes.axvline(step, color=INKS["muted"], linestyle=":", linewidth=1)
    axes.set_title(plot.title, loc="left", fontweight="bold", fontsize=11, parse_math=False)
    axes.set_xlabel("steps")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(lambda value, _: short(value))
    axes.grid(axis="y", color=INKS["rule"])
    axes.spines[["top", "right"]].set_visible(False)
    if any(curve.label for curve in plot.curves):
        axes.legend(frameon=False, fontsize=9)
