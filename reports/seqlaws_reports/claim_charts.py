"""The charts of measured claims."""

from markupsafe import Markup
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from seqlaws.claims import Curves, Grid
from seqlaws.errors import printable
from seqlaws_reports.charts import legend, styles, svg

_SHADES = LinearSegmentedColormap.from_list("shades", ["#2f81d614", "#2f81d6ff"])


def curves(found: Curves) -> Markup:
    def draw(figure: Figure) -> None:
        axes, handles = figure.subplots(), {}
        for name, style in styles(list(found.lines)).items():
            line = found.lines[name]
            (handles[name],) = axes.plot(found.x, [point.value for point in line], ms=3, **style)
            lows, highs = [point.low for point in line], [point.high for point in line]
            axes.fill_between(found.x, lows, highs, color=style["color"], alpha=0.2, lw=0)
        axes.set(xlabel=printable(found.x_label), ylabel=printable(found.y_label))
        axes.set_title(printable(found.title))
        axes.grid()
        legend(figure, handles)

    return svg(5.6, 3.7, printable(found.title), draw)


def grid(found: Grid) -> Markup:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        image = axes.imshow(found.cells, _SHADES, vmin=0, vmax=1, interpolation="none")
        axes.set_xticks(range(len(found.columns)), list(map(printable, found.columns)))
        axes.set_yticks(range(len(found.rows)), list(map(printable, found.rows)))
        axes.set_title(printable(found.title))
        figure.colorbar(image, shrink=0.8)

    return svg(4.4, 3.7, printable(found.title), draw)
