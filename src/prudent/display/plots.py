"""Pictures from arrays. Each is a Matplotlib figure, made without pyplot's global state."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from numbers import Real
from typing import Any

import numpy as np

from prudent.display.document import cell, figure
from prudent.runtime.extras import require

MAX_SERIES = 10  # as many as can be told apart by colour
TREE_DEPTH = 4  # as many boxes as fit side by side
_MAX_TICKS = 40


def label(value: Any, width: int = 28) -> str:
    """A user's name as Matplotlib will draw it: short, and never read as mathematics."""
    words = cell(value)
    return (words if len(words) <= width else words[: width - 1] + "…").replace("$", r"\$")


def image(picture: Any) -> bytes:
    """The picture as PNG."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        picture.savefig(buffer, format="png", dpi=144)
    return buffer.getvalue()


@cache
def _figure_class() -> Any:
    base = require("matplotlib.figure", "plot").Figure
    return type("Figure", (base,), {"_repr_png_": image})  # shows in a notebook without pyplot


def _panels(count: int, height: float = 3.8) -> tuple[Any, Any]:
    across = min(count, 2)
    down = -(-count // across)
    size = (7.5 if across == 1 else 10, height * down)
    picture = _figure_class()(figsize=size, layout="constrained")
    panels = [picture.add_subplot(down, across, number + 1) for number in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return picture, panels


def _is_numeric(values: Sequence[Any]) -> bool:
    kinds = set(map(type, values)) - {type(None)}
    return all(issubclass(kind, Real) and not hasattr(kind, "name") for kind in kinds) and (
        not any(hasattr(kind, "__members__") or kind is bool for kind in kinds)
    )


def _finite(values: Sequence[Any]) -> Any:
    numbers = np.array([np.nan if value is None else value for value in values], float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _levels(values: Sequence[Any]) -> tuple[list[Any], Any]:
    """The distinct values, and each value's position among them (NaN for None)."""
    levels = [value for value in dict.fromkeys(values) if value is not None]
    levels = sorted(levels) if _is_numeric(levels) else levels
    position = {value: number for number, value in enumerate(levels)}
    return levels, np.array([position.get(value, np.nan) for value in values], float)


def _name_ticks(axis: Any, levels: list[Any], most: int = _MAX_TICKS) -> None:
    shown = range(0, len(levels), -(-len(levels) // most) or 1)
    names = [label(levels[number], 18) for number in shown]
    crowded = axis.axis_name == "x" and sum(map(len, names)) + len(names) > 50
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(shown, names, **slant)
    if crowded and axis.axes is axis.figure.axes[0]:  # the names must not take the plot's room
        axis.figure.set_figheight(axis.figure.get_figheight() + 0.09 * max(map(len, names)))


def _along(axis: Any, values: Sequence[Any]) -> Any:
    """Coordinates for values on an axis, which gains their names if they are not numbers."""
    if not _is_numeric(values):
        levels, positions = _levels(values)
        _name_ticks(axis, levels, 20)
        axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, max(len(levels), 1) - 0.5)})
        return positions
    numbers = _finite(values)
    if not (numbers % 1 > 0).any():
        axis.get_major_locator().set_params(integer=True, min_n_ticks=1)
    return numbers


def _legend(axes: Any, handles: Sequence[Any], names: Iterable[Any]) -> None:
    """Given explicitly, because Matplotlib hides a label that starts with an underscore."""
    legend = axes.legend(
        handles, ["-"] * len(handles), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    for entry, name in zip(legend.get_texts(), names, strict=True):
        entry.set_text(label(name))


def curves(
    x_name: str, x: Sequence[Any], panels: Mapping[str, Sequence[Any]], title: str = ""
) -> Any:
    """One panel for each quantity, over a common axis."""
    picture, grid = _panels(len(panels))
    for axes, (name, values) in zip(grid, panels.items(), strict=True):
        across, up = _along(axes.xaxis, x), _along(axes.yaxis, values)
        order = np.argsort(across, kind="stable")
        joined = _is_numeric(x) and _is_numeric(values) and len(set(x)) == len(x)
        marker = "o" if len(x) <= 60 else "" if joined else "."
        axes.plot(across[order], up[order], marker=marker, markersize=4, linestyle="-" * joined)
        axes.set(xlabel=label(x_name), title=label(name, 50))
        axes.grid(alpha=0.25)
    if title:
        picture.suptitle(label(title, 90), fontsize="medium")
    return picture


def learning_curve(curve: Mapping[str, Sequence[float]], measure: str) -> Any:
    """Strength, with its limits as a band, beside the loss."""
    picture = curves(
        "seconds", curve["seconds"], {measure: curve["strength"], "loss": curve["loss"]}
    )
    axes = picture.axes[0]
    axes.fill_between(curve["seconds"], curve["low"], curve["high"], alpha=0.2, linewidth=0)
    axes.axhline(0, color="0.5", linewidth=0.8)
    return picture


def maps(
    axes_values: Mapping[str, Sequence[Any]], panels: Mapping[str, Sequence[Any]], title: str = ""
) -> Any:
    """One coloured map for each quantity, over two axes."""
    (x_name, x), (y_name, y) = axes_values.items()
    (x_levels, across), (y_levels, up) = _levels(x), _levels(y)
    if len(x_levels) * len(y_levels) > 25_000_000:
        raise ValueError(f"{x_name} and {y_name} take too many values for a map. Plot over one.")
    picture, grid = _panels(len(panels), 4.2)
    placed = ~np.isnan(across + up)
    for axes, (name, values) in zip(grid, panels.items(), strict=True):
        levels, positions = ([], _finite(values)) if _is_numeric(values) else _levels(values)
        cells = np.full((len(y_levels), len(x_levels)), np.nan)
        cells[up[placed].astype(int), across[placed].astype(int)] = positions[placed]
        style: dict[str, Any] = {}
        if levels:
            palettes = require("matplotlib", "plot").colormaps
            few = len(levels) <= MAX_SERIES
            colours = (
                palettes["tab10"](range(len(levels)))
                if few
                else palettes["turbo"](np.linspace(0, 1, len(levels)))
            )
            palette = require("matplotlib.colors", "plot").ListedColormap(colours)
            style = {"cmap": palette, "vmin": -0.5, "vmax": len(levels) - 0.5}
        drawn = axes.imshow(cells, origin="lower", aspect="auto", interpolation="nearest", **style)
        bar = picture.colorbar(drawn, ax=axes)
        if levels:
            _name_ticks(bar.ax.yaxis, levels, 20)
        elif not (positions % 1 > 0).any():
            bar.locator = require("matplotlib.ticker", "plot").MaxNLocator(
                integer=True, min_n_ticks=1
            )
        _name_ticks(axes.xaxis, x_levels, 11)
        _name_ticks(axes.yaxis, y_levels, 11)
        axes.set(xlabel=label(x_name), ylabel=label(y_name), title=label(name, 50))
        axes.yaxis.set_inverted(y_name == "row")
    if title:
        picture.suptitle(label(title, 90), fontsize="medium")
    return picture


def shares(series: Mapping[Any, Any], title: str) -> Any:
    """Shares of a whole at each step, stacked, until they have settled."""
    picture, (axes,) = _panels(1)
    names, layers = _merged(list(series), np.array(list(series.values())))
    moving = np.flatnonzero(abs(layers - layers[:, -1:]).max(axis=0) > 1e-3)
    layers = layers[:, : 5 + int(1.3 * moving.max(initial=0))]
    ordered = _is_numeric(list(series)) and len(names) > 3
    shades = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0, 1, len(names)))
    steps = _along(axes.xaxis, range(layers.shape[1]))
    drawn = axes.stackplot(steps, layers, step="mid", colors=shades if ordered else None)
    _legend(axes, drawn[::-1], names[::-1])
    axes.set(xlabel="step", ylabel="probability", title=label(title, 70), ylim=(0, 1))
    axes.margins(x=0)
    return picture


def _merged(names: list[Any], layers: Any) -> tuple[list[Any], Any]:
    """Few enough to tell apart: numbers in ranges, and of other names the rarest together."""
    if len(names) <= MAX_SERIES:
        return names, layers
    if _is_numeric(names):
        parts = np.array_split(np.arange(len(names)), MAX_SERIES)
        ends = (dict.fromkeys(cell(names[n]) for n in (part[0], part[-1])) for part in parts)
        return list(map(" to ".join, ends)), np.array([layers[part].sum(axis=0) for part in parts])
    top, rest = np.split(np.argsort(-layers.sum(axis=1)), [MAX_SERIES - 1])
    top.sort()
    merged = np.vstack([layers[top], layers[rest].sum(axis=0)])
    return [*(names[n] for n in top), f"{len(rest):,} others"], merged


def histograms(samples: Mapping[Any, Sequence[float]], x_name: str = "total reward") -> Any:
    """The distribution of each sample, on common bins, with its mean as a dotted line."""
    picture, (axes,) = _panels(1)
    arrays = [np.asarray(values, float) for values in samples.values()]
    arrays = [values[np.isfinite(values)] for values in arrays]
    pooled = np.concatenate(arrays)
    bins = int(np.clip(len(pooled) // len(arrays), 100, 2500) ** 0.5)
    edges = np.histogram_bin_edges(pooled, bins)
    if len(pooled) and not (pooled % 1).any() and np.ptp(pooled) < 1e9:  # whole bins of integers
        width = np.ptp(pooled) // bins + 1
        edges = np.arange(pooled.min() - 0.5, pooled.max() + width, width)
    handles = []
    for number, values in enumerate(arrays):
        share = np.histogram(values, edges)[0] / max(len(values), 1)
        axes.stairs(share, edges, fill=True, alpha=0.3 / len(arrays), color=f"C{number}")
        handles.append(axes.stairs(share, edges, linewidth=1.5, color=f"C{number}"))
        if len(values):
            axes.axvline(values.mean(), color=f"C{number}", linestyle=":")
    _legend(axes, [*handles, *axes.plot([], [], ":", color="0.3")], [*samples, "mean"])
    axes.set(xlabel=label(x_name), ylabel="share of episodes", title="Distribution of outcomes")
    return picture


def plane(
    names: Sequence[Any], axes_values: Mapping[str, Sequence[float]], frontier: Sequence[int]
) -> Any:
    """Named points, with a line through those on the frontier."""
    picture, (axes,) = _panels(1, 4.5)
    (x_name, x), (y_name, y) = axes_values.items()
    axes.plot([x[n] for n in frontier], [y[n] for n in frontier], "o-")
    axes.plot(
        *([v[n] for n in range(len(x)) if n not in frontier] for v in (x, y)), "x", color="C3"
    )
    _legend(axes, axes.lines, ["efficient", "not efficient"])
    sharing: dict[tuple[str, str], list[int]] = {}  # names on one spot would cover each other
    for number, point in enumerate(zip(x, y, strict=True)):
        sharing.setdefault((figure(point[0], 4), figure(point[1], 4)), []).append(number)
    for numbers in sharing.values():
        words, point = ", ".join(label(names[n]) for n in numbers), (x[numbers[0]], y[numbers[0]])
        axes.annotate(words, point, xytext=(0, 7), textcoords="offset points", ha="center")
    axes.set(xlabel=label(x_name), ylabel=label(y_name), title="The efficient frontier")
    axes.margins(0.15)
    axes.grid(alpha=0.25)
    return picture


def bars(values: Mapping[Any, float], x_name: str) -> Any:
    """One horizontal bar for each name, from the top down."""
    picture, (axes,) = _panels(1, 1.2 + 0.35 * min(len(values), _MAX_TICKS))
    lengths = np.nan_to_num(_finite(list(values.values())))
    axes.bar_label(
        axes.barh(range(len(values)), lengths), [figure(v, 4) for v in values.values()], padding=3
    )
    _name_ticks(axes.yaxis, list(values))
    axes.set(title=label(x_name, 70))
    axes.invert_yaxis()
    axes.margins(x=0.15)
    return picture


def tree(
    parents: Sequence[int], names: Sequence[Any], visits: Sequence[int], values: Sequence[float]
) -> Any:
    """The top of a search tree. Node 0 is the root, and a parent comes before its children."""
    children: dict[int, list[int]] = {0: []}
    depth = {0: 0}
    for node, parent in enumerate(parents):
        if node and depth.get(parent, TREE_DEPTH) < TREE_DEPTH:
            children[parent].append(node)
            children[node], depth[node] = [], depth[parent] + 1
    height, waiting, leaves = dict.fromkeys(depth, 0.0), [0], 0
    while waiting:
        node = waiting.pop()
        height[node], leaves = -leaves, leaves + (not children[node])
        waiting += sorted(children[node], key=visits.__getitem__)  # the most visited on top
    for node in reversed(depth):
        height[node] = float(np.mean([height[n] for n in children[node] or [node]]))
    picture, (axes,) = _panels(1, 1 + 0.45 * leaves)
    picture.set_figwidth(max(7.5, 2 * (1 + max(depth.values()))))
    for node, x in depth.items():
        if node:
            width, above = 0.5 + 7 * visits[node] / max(visits[0], 1), height[parents[node]]
            elbow = [x - 1, x - 0.6, x - 0.4, x], [above, above, height[node], height[node]]
            axes.plot(*elbow, color="C0", alpha=0.6, linewidth=width)
        name = label(names[node], 18) if node else "now"
        words = f"{name}\n{visits[node]:,} visits, value {figure(values[node], 3)}"
        frame = {"boxstyle": "round", "facecolor": "white", "edgecolor": "0.7"}
        axes.text(x, height[node], words, ha="center", va="center", size=8, bbox=frame)
    axes.set(title="The top of the search tree")
    axes.set(xlim=(-0.45, max(depth.values()) + 0.45), ylim=(0.4 - leaves, 0.6))
    axes.set_axis_off()
    return picture
