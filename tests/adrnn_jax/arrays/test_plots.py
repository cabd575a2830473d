import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from adrnn_jax.arrays import pictures, plots
from adrnn_jax.arrays.layout import Layout

GRID, ROW = Layout(2, (0, 1, 5), classes=(1, 7)), Layout(1, (0, 1))
X, TRUTH, ANSWER = np.array([[[0, 1], [5, 0]], [[0, 1], [-1, 1]], [[0, 0], [1, 1]]])


def images(figure):
    """By title or label, of a figure that can be saved as a vector."""
    figure.savefig(io.BytesIO(), format="svg")
    return {x.get_title() or x.get_ylabel(): x.images[0].get_array() for x in figure.axes}


def legend(figure):
    pairs = zip(figure.legends[0].get_texts(), figure.legends[0].get_patches(), strict=True)
    return {x.get_text(): [round(255 * c) for c in y.get_facecolor()[:3]] for x, y in pairs}


def titles(figure):
    return [place.get_suptitle() for place in figure.subfigs]


def test_a_number_has_the_legends_colour_in_every_panel_and_in_a_film():
    figure = plots.compare(GRID, [X], [TRUTH], [ANSWER])
    key, drawn = legend(figure) | {"right": plots.WHITE}, images(figure)
    assert len(set(map(tuple, key.values()))) == len(key) == 7
    for name, words in {
        "input": ["0", "1", "5", "0"],
        "truth": ["1", "7", "not graded", "7"],
        "answer": ["1", "1", "7", "7"],
        "wrong": ["right", "wrong", "not graded", "right"],
    }.items():
        assert_array_equal(drawn[name].reshape(4, 3), [key[word] for word in words])
    assert titles(figure) == ["Example 1: 1 of 3 positions wrong"]
    frame = pictures.frame(GRID, X, ANSWER.astype(float))
    assert_array_equal(frame[[0, -1]][:, [0, -1]], [[key["0"], key["1"]], [key["5"], key["7"]]])


def test_many_symbols_have_a_colour_each():
    colours = pictures.coloured(Layout(1, tuple(range(100))), np.arange(100))
    assert len(np.unique(colours, axis=0)) == 100


def test_a_long_row_is_cropped_to_its_wrong_position_which_is_ringed():
    zeros = np.zeros(5000, int)
    (axes,) = plots.compare(ROW, [zeros], [zeros], [(np.arange(5000) == 4000) * 1]).axes
    assert axes.get_xlim() == (3743.5, 4255.5)
    assert axes.collections[-1].get_offsets().tolist() == [[4000, 3]]


@pytest.mark.parametrize("axes", [1, 2])
def test_floats_with_one_label(axes):
    layout = Layout(axes, None, (0.0, 0.0), (1.0, 1.0), (3, 8), one_label=True)
    x, (first, second) = np.ones((4,) * axes + (2,)), np.arange(2)
    figure = plots.compare(layout, [x, x], [first, second], [second, second])
    assert titles(figure) == [
        "Example 1: wrong\ntruth 3, answer 8",
        "Example 2: right\ntruth 8, answer 8",
    ]
    assert all((pixels == 191).all() for pixels in images(figure).values())
    assert titles(plots.plot_answer(layout, x, first, np.True_)) == ["The answer is 3, in doubt"]


def test_the_doubt_has_a_panel_only_if_there_is_any():
    assert list(images(plots.plot_answer(GRID, X, ANSWER, X < 0))) == ["input", "answer"]
    figure = plots.plot_answer(GRID, X, ANSWER, X == 5)
    assert_array_equal((images(figure)["in doubt"] == legend(figure)["in doubt"]).all(-1), X == 5)


def test_a_grids_channels_are_drawn_at_eight_steps_unless_they_are_constant():
    states = np.ones((15, 2, 2, 2))
    states[..., 1] = np.arange(15)[:, None, None]
    figure = plots.plot_states(GRID, X, range(10, 25), states)
    assert list(drawn := images(figure)) == ["input", "channel 1"]
    assert drawn["channel 1"][0].compressed()[::2].tolist() == list(range(0, 15, 2))
    assert figure.axes[1].get_xticklabels()[-1].get_text() == "step 24"
    assert list(images(plots.plot_states(GRID, X, [1], states[:1]))) == ["input"]


def test_a_rows_channel_has_space_across_and_every_step_down():
    states = np.tri(20, 6)[..., None]
    figure = plots.plot_states(ROW, np.zeros(6, int), range(20), states)
    assert_array_equal(images(figure)["channel 0"], states[..., 0])
    assert figure.axes[1].yaxis_inverted()
