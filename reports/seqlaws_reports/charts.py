"""The page's charts, as SVG that takes its ink from the page, light or dark."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from io import StringIO
from itertools import cycle
from typing import Any
from zlib import crc32

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from seqlaws.errors import printable
from seqlaws.names import DTYPE_NAMES
from seqlaws.results import CONFORMANCE, HeatMap, Result
from seqlaws.timings import Timing
from seqlaws_reports.quantities import duration
from seqlaws_reports.summary import unique
from seqlaws_reports.timing_tables import label

_INK = "#010203"  # replaced by the page's own colour once the chart is drawn
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "grid.alpha": 0.15,
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor", "grid.color"), _INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), _INK),
}
_COLOURS = ("#2f81d6", "#e08a1e", "#2aa876", "#c95fb0", "#8a7ae0", "#9a8a3a")
_MARKERS = "osD^vP"
_HEAT = LinearSegmentedColormap.from_list("heat", ["#f6c453", "#e8590c", "#b3123a"])


def svg(width: float, height: float, title: str, draw: Callable[[Figure], None]) -> Markup:
    style = {**_STYLE, "svg.hashsalt": str(crc32(ascii(title).encode()))}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of missing glyphs, which the browser draws anyway
        figure, text = Figure((width, height), layout="constrained"), StringIO()
        draw(figure)
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", transparent=True, metadata=nothing)
    # Matplotlib has escaped all the text.
    _, _, rest = text.getvalue().replace(_INK, "currentColor").partition("<svg ")
    return Markup('<svg role="img" aria-label="{}" ').format(title) + Markup(rest)


def styles(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    pairs = zip(names, cycle(_COLOURS), cycle(_MARKERS))
    return {name: {"color": colour, "marker": marker} for name, colour, marker in pairs}


def _short(name: str) -> str:
    return printable(name if len(name) <= 32 else f"...{name[-29:]}")


def legend(figure: Figure, handles: Mapping[str, Any]) -> None:
    names = list(map(_short, handles))
    figure.legend(handles.values(), names, loc="outside upper center", ncols=min(4, len(names)))


def heat_map(found: HeatMap) -> Markup:
    cells = np.ma.masked_less_equal(np.array(found.cells, ndmin=2), 0)
    axes_used = [axis for axis, size in enumerate(found.shape) if size > 1] or [0]
    columns = found.shape[axes_used[-1]]
    rows = int(np.prod(found.shape)) // columns

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        norm = LogNorm(1, max(10.0, float(cells.filled(0).max())))
        extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
        colours = _HEAT.with_extremes(bad=(0.5, 0.55, 0.6, 0.18))
        image = axes.imshow(
            cells, colours, norm, aspect="auto", extent=extent, interpolation="none"
        )
        others = ", ".join(map(str, axes_used[:-1]))
        axes.set(xlabel=f"axis {axes_used[-1]}", ylabel=f"axis {others}" if others else "")
        when = "" if found.shrunk else ", before shrinking"
        axes.set_title(f"Wrong elements of the output {found.shape}{when}")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if rows == 1:
            axes.set_yticks([])
        bar = figure.colorbar(image, label="allowances off", format="%g", aspect=8)
        bar.minorticks_off()

    return svg(6.4, 1.7 if rows < 5 else 2.6, "Where the output is wrong", draw)


def allowance_used(results: Sequence[Result]) -> Markup | None:
    """For each dtype, the worst error of each target that conforms."""
    shown = [r for r in results if r.law == CONFORMANCE and r.status == "passed"]
    ops, targets = unique(r.op for r in shown), unique(r.target for r in shown)
    dtypes = [dtype for dtype in DTYPE_NAMES if any(r.dtype == dtype for r in shown)]
    if not dtypes:
        return None

    def draw(figure: Figure) -> None:
        panels, handles = figure.subplots(1, len(dtypes), sharey=True, squeeze=False)[0], {}
        for axes, dtype in zip(panels, dtypes, strict=True):
            for place, (target, style) in enumerate(styles(targets).items()):
                own = [r for r in shown if (r.target, r.dtype) == (target, dtype)]
                heights = [ops.index(r.op) + _offset(place, len(targets)) for r in own]
                worst = [r.worst for r in own]
                (handles[target],) = axes.plot(worst, heights, ls="", ms=4, clip_on=False, **style)
            axes.set(title=dtype, xlim=(0, 1), ylim=(len(ops) - 0.5, -0.5), xticks=(0, 0.5, 1))
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid()
        panels[0].set_yticks(range(len(ops)), list(map(printable, ops)))
        legend(figure, handles)

    return svg(3 + 1.9 * len(dtypes), 1.1 + 0.26 * len(ops), "Allowance used", draw)


def _offset(place: int, count: int) -> float:
    return (place - (count - 1) / 2) * 0.6 / count


def ratios(timings: Sequence[Timing]) -> Markup | None:
    compared = {label(one) for one in timings if one.size is None and one.ratio}
    shown = [one for one in timings if label(one) in compared and one.seconds]
    labels, targets = unique(map(label, shown)), unique(one.target for one in timings)
    if not shown:
        return None

    def draw(figure: Figure) -> None:
        axes, looks, handles = figure.subplots(), styles(targets), {}
        for one in shown:
            height = labels.index(label(one)) + _offset(targets.index(one.target), len(targets))
            value, low, high = (
                (one.ratio.value, one.ratio.low, one.ratio.high) if one.ratio else (1, 1, 1)
            )
            axes.plot([low, high], [height] * 2, color=looks[one.target]["color"])
            (handles[one.target],) = axes.plot(value, height, ls="", ms=4, **looks[one.target])
        axes.set(xlabel="time against the first target; left is faster")
        axes.set_yticks(range(len(labels)), list(map(printable, labels)))
        axes.set_ylim(len(labels) - 0.5, -0.5)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}x"))
        axes.grid()
        legend(figure, handles)

    return svg(8, 1.2 + 0.24 * len(labels), "Time ratios", draw)


def curve(op: str, axis: str, lines: Mapping[str, list[Timing]], targets: list[str]) -> Markup:
    def draw(figure: Figure) -> None:
        axes, looks, handles = figure.subplots(), styles(targets), {}
        for target, points in lines.items():
            sizes, seconds = [p.size for p in points], [p.seconds for p in points]
            (handles[target],) = axes.loglog(sizes, seconds, ms=4, **looks[target])
        ticks = sorted({point.size or 0 for points in lines.values() for point in points})
        axes.set_xticks(ticks, list(map(str, ticks)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: duration(value)))
        low, high = axes.get_ylim()
        finer = FuncFormatter(lambda value, _: duration(value) if f"{value:e}"[0] in "25" else "")
        axes.yaxis.set_minor_formatter(finer if high < 30 * low else NullFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(title=printable(op), xlabel=printable(axis))
        axes.legend(handles.values(), list(map(_short, handles)))
        axes.grid()

    return svg(3.6, 2.7, f"Time of {op} against {axis}", draw)
