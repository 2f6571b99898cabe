"""Charts for reports, drawn by Bokeh. Each function gives markup for a template, in which users' text stays text."""

import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from numpy.typing import ArrayLike

from nearkin.reports.excerpts import shortened

MARK = Markup('<div class="chart"')
"""How every chart starts. A page without one leaves the script out."""

PALETTE = (
    *("#3b6fd4", "#e8833a", "#2f9e6e", "#d1495b", "#8661c9", "#1d9fb3", "#c99a1c", "#cf5fa6", "#7a9a2e", "#8c5e3c"),
    *("#23408e", "#a8480f", "#17664a", "#8f2438", "#553399", "#74a7f2", "#f2a98a", "#6cc9a1", "#b79ce8", "#6b7686"),
)
_INK, _RULE, _FONT = "#4a5568", "#e6e9ef", "system-ui, sans-serif"
_DRAW = """
for (const chart of document.querySelectorAll(".chart"))
  Bokeh.embed.embed_item(JSON.parse(chart.firstElementChild.textContent), chart);
"""


def color(number: int) -> str:
    return PALETTE[number % len(PALETTE)]


@cache
def script() -> Markup:
    from bokeh.resources import Resources

    return Markup("\n".join([*Resources("inline", components=["bokeh"], log_level="warn").js_raw, _DRAW]))


@cache
def script_source() -> str:
    """What a content security policy allows the script by."""
    return f"'sha256-{b64encode(sha256(script().encode()).digest()).decode()}'"


def bars(labels: Sequence[str], values: ArrayLike, value_title: str, colors: Sequence[str] | None = None) -> Markup:
    """One horizontal bar for each label, from the top down. Values may be negative."""
    lengths = np.asarray(values, float)
    columns = {"y": np.arange(len(labels)), "label": list(labels), "value": lengths}
    columns["color"] = list(colors or [color(0 if value >= 0 else 3) for value in lengths])
    plot = _plot(60 + 24 * len(labels), value_title, y_range=(len(labels) - 0.4, -0.6))
    drawn = plot.hbar(y="y", right="value", height=0.72, color="color", source=columns)
    if lengths.min(initial=0) >= 0:
        plot.x_range.start = 0
    _name_ticks(plot.yaxis, labels)
    plot.ygrid.visible = False
    return _markup(plot, value_title, drawn, [("", "@label"), (value_title, "@value{0,0.[000]}")])


def histogram(
    values: ArrayLike, value_title: str, count_title: str = "documents", bins: int | ArrayLike = 40
) -> Markup:
    """Only the counts go into the page, so there may be any number of values."""
    numbers = np.asarray(values, float)
    counts, edges = np.histogram(numbers[np.isfinite(numbers)], bins)
    plot = _plot(260, value_title, count_title)
    columns = {"left": edges[:-1], "right": edges[1:], "count": counts}
    drawn = plot.quad("left", "right", "count", 0, fill_color=color(0), line_color="white", source=columns)
    plot.y_range.start, plot.xgrid.visible = 0, False
    tooltips = [(value_title, "@left{0,0.[000]} to @right{0,0.[000]}"), (count_title, "@count{0,0}")]
    return _markup(plot, value_title, drawn, tooltips)


def line(x: ArrayLike, y: ArrayLike, x_title: str, y_title: str, chosen: float | None = None) -> Markup:
    """`chosen` is a place on the x axis to mark."""
    plot, columns = _plot(260, x_title, y_title), {"x": np.asarray(x, float), "y": np.asarray(y, float)}
    plot.line("x", "y", color=color(0), line_width=2, source=columns)
    drawn = plot.scatter("x", "y", color=color(0), size=7, source=columns)
    if chosen is not None:
        plot.vspan(x=[chosen], color=color(1), line_dash="dashed", line_width=2)
    return _markup(plot, y_title, drawn, [(x_title, "@x{0,0.[000]}"), (y_title, "@y{0,0.[000]}")])


def scatter(
    x: ArrayLike,
    y: ArrayLike,
    hover: Mapping[str, Sequence[str]],
    titles: tuple[str, str] | None = None,
    colors: Sequence[str] | None = None,
    captions: Sequence[tuple[float, float, str]] = (),
    diagonal: bool = False,
) -> Markup:
    """Up to a few thousand points. `hover` has, under each caption, a text for each point.

    Without `titles` for the axes it is a map, and has none. `captions` are written at their x and y.
    """
    from bokeh.models.annotations.geometry import Slope

    columns: dict[str, Any] = {"x": np.asarray(x, np.float32), "y": np.asarray(y, np.float32)}
    columns |= {f"hover{place}": list(texts) for place, texts in enumerate(hover.values())}
    columns["color"] = list(colors or [color(0)] * len(columns["x"]))
    plot = _plot(400 if titles else 620, *titles or (), tools="pan,box_zoom,wheel_zoom,reset", toolbar_location="above")
    plot.axis.visible = plot.grid.visible = titles is not None
    plot.match_aspect = titles is None
    size = 6 if len(columns["x"]) > 500 else 10
    drawn = plot.scatter("x", "y", color="color", size=size, alpha=0.7, line_color=None, source=columns)
    if diagonal:
        plot.add_layout(Slope(gradient=1, y_intercept=0, line_color=_INK, line_dash="dashed"))
    if captions:
        across, up, texts = zip(*captions, strict=True)
        style = {
            "text_font": {"value": _FONT},
            "text_font_size": "12px",
            "text_font_style": "bold",
            "text_color": "#1a2233",
        }
        box = {"background_fill_color": "white", "background_fill_alpha": 0.8, "padding": 3, "border_radius": 4}
        plot.text(across, up, [shortened(text, 28) for text in texts], anchor="center", **style, **box)
    tooltips = [(caption, f"@hover{place}") for place, caption in enumerate(hover)]
    return _markup(plot, " against ".join(reversed(titles)) if titles else "map", drawn, tooltips)


def heat_map(
    rows: Sequence[str], columns: Sequence[str], counts: ArrayLike, row_title: str, column_title: str
) -> Markup:
    """`counts` is (rows, columns). A cell's shade is its share of its row."""
    cells = np.asarray(counts, float).reshape(len(rows), len(columns))
    down, across = np.nonzero(cells)
    shares = cells[down, across] / cells.sum(axis=1)[down]
    source = {"x": across, "y": down, "count": cells[down, across], "share": shares, "shade": 0.06 + 0.94 * shares}
    source |= {"row": [rows[at] for at in down.tolist()], "column": [columns[at] for at in across.tolist()]}
    source |= {"ink": ["white" if share > 0.55 else _INK for share in shares]}
    source |= {"text": [f"{count:,.0f}" for count in source["count"]]}
    ranges = {"x_range": (-0.5, len(columns) - 0.5), "y_range": (len(rows) - 0.5, -0.5)}
    plot = _plot(None, column_title, row_title, frame_height=26 * max(len(rows), 1), x_axis_location="above", **ranges)
    drawn = plot.rect("x", "y", 1, 1, fill_color="#2855b0", fill_alpha="shade", line_color="white", source=source)
    if len(columns) <= 20:
        plot.text("x", "y", "text", anchor="center", text_color="ink", text_font_size="11px", source=source)
    _name_ticks(plot.xaxis, columns, 22)
    _name_ticks(plot.yaxis, rows)
    plot.xaxis.major_label_orientation = 0.9 if len(columns) > 4 else 0
    plot.grid.visible, plot.min_border_right = False, 60
    tooltips = [(row_title, "@row"), (column_title, "@column"), ("count", "@count{0,0} (@share{0.0%} of the row)")]
    return _markup(plot, f"{row_title} by {column_title}", drawn, tooltips)


def word_cloud(weights: Mapping[str, float], ink: str = PALETTE[0]) -> Markup:
    """The heaviest words are largest, and in the middle. The browser sets them, so every script is shaped right."""
    ranked = sorted(weights.items(), key=lambda word: -word[1])
    highest = max(weights.values(), default=0) or 1
    word = Markup('<bdi style="font-size:{:.2f}rem;opacity:{:.2f}">{}</bdi>')
    words = [
        word.format(0.7 + 1.4 * size, 0.6 + 0.4 * size, shortened(text, 30))
        for text, weight in ranked[1::2][::-1] + ranked[::2]
        for size in [math.sqrt(max(weight, 0) / highest)]
    ]
    return Markup('<p class="cloud" style="color:{}">{}</p>').format(ink, Markup(" ").join(words))


def _plot(height: int | None, x_title: str = "", y_title: str = "", **options: Any) -> Any:
    from bokeh.plotting import figure

    options = {"tools": "", "toolbar_location": None, "outline_line_color": None} | options
    plot: Any = figure(height=height, sizing_mode="stretch_width", **options)
    plot.toolbar.logo, plot.grid.grid_line_color = None, _RULE
    plot.xaxis.axis_label, plot.yaxis.axis_label = _plain(x_title), _plain(y_title)
    for axis in plot.axis:
        axis.update(axis_line_color=_RULE, major_tick_line_color=None, minor_tick_line_color=None)
        axis.update(major_label_text_font=_FONT, major_label_text_color=_INK, major_label_text_font_size="12px")
        axis.update(axis_label_text_font=_FONT, axis_label_text_color=_INK, axis_label_text_font_style="normal")
    return plot


def _name_ticks(axis: Any, names: Sequence[str], length: int = 32) -> None:
    """Positions with names, and not Bokeh's categories, which must be distinct."""
    axis.ticker = list(range(len(names)))
    axis.major_label_overrides = {place: _plain(shortened(name, length)) for place, name in enumerate(names)}


def _plain(text: str) -> str:
    """Bokeh takes an axis's text for TeX if it has `$$`, `\\(` or `\\[`. An invisible word joiner breaks those up."""
    return text.replace("$", "$\u2060").replace("\\", "\\\u2060")


def _markup(plot: Any, description: str, drawn: Any, tooltips: list[tuple[str, str]]) -> Markup:
    from bokeh.embed import json_item
    from bokeh.models import HoverTool

    plot.add_tools(HoverTool(renderers=[drawn], tooltips=tooltips, limit=3, visible=False))
    element = MARK + Markup(' role="img" aria-label="{}"><script type="application/json">{}</script></div>')
    return element.format(f"Chart: {description}", htmlsafe_json_dumps(json_item(plot), ensure_ascii=False))
