"""Draw how long each position thought."""

import io
from collections.abc import Sequence

import matplotlib.figure
import numpy as np
from jaxtyping import ArrayLike, Int, UInt8
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.ticker import MaxNLocator

Rgb = UInt8[np.ndarray, "height width 3"]
MOST_PICTURES = 8


class Figure(matplotlib.figure.Figure):
    """A notebook shows Matplotlib's own only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        self.savefig(file := io.BytesIO(), format="png")
        return file.getvalue()


def plot_steps(steps: Int[ArrayLike, "batch *positions"], tokens: Sequence[str] = ()) -> Figure:
    """Draw the steps that each position took. Padding, which takes none, is left blank.

    Args:
        steps: of a `Pondered`. A batch of sequences is drawn with a row for each example, and a
            batch of pictures as a panel for each of the first eight.
        tokens: a name for each position of a sequence.

    Returns:
        A Matplotlib figure, which a notebook shows and `.savefig(path)` writes.
    """
    counts = np.ma.masked_equal(np.asarray(steps), 0)
    if counts.ndim not in (2, 3):
        raise ValueError(f"steps of shape {counts.shape} are not by token or by pixel")
    panels = counts[:MOST_PICTURES] if counts.ndim == 3 else counts[None]
    one_picture = counts.ndim == 3 and len(panels) == 1
    figure = Figure((5, 4) if one_picture else (8, 2.6), dpi=120, layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, panel in zip(row, panels, strict=True):
        aspect = "equal" if counts.ndim == 3 else "auto"
        image = axes.imshow(panel, vmin=0, vmax=np.max(counts.data), aspect=aspect)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        axes.set_xlabel("column" if counts.ndim == 3 else "position")
    row[0].set_ylabel("row" if counts.ndim == 3 else "example")
    figure.suptitle("The steps that each position took")
    if len(tokens):
        row[0].set_xticks(range(len(tokens)), tokens, rotation=45, ha="right", parse_math=False)
    figure.colorbar(image, ax=row, label="steps", ticks=MaxNLocator("auto", integer=True))
    return figure


def pixels(figure: Figure) -> Rgb:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
