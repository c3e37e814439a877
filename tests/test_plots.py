"""The pieces that all figures and pages share."""

import base64
import re
from io import BytesIO, StringIO
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from lettering import drawn_texts, faults
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize, to_rgba_array
from matplotlib.image import AxesImage
from PIL import Image

from cohortatlas.plots.colour_bar import add_colour_bar
from cohortatlas.plots.dots import draw_dots
from cohortatlas.plots.figure import Figure, panels, save_figures
from cohortatlas.plots.fonts import FONT
from cohortatlas.plots.images import SmoothImage
from cohortatlas.plots.labels import label_points
from cohortatlas.plots.maps import cluster_legend, draw_cluster_points
from cohortatlas.plots.style import colour, house_style, use_style
from cohortatlas.plots.text import shorten, span, wrap
from cohortatlas.report.columns import columns_of

# Machado, Oliveira and Fernandes (2009), on linear RGB.
VISIONS = {
    "usual": np.eye(3),
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
}
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


@pytest.fixture
def panel():
    use_style()
    canvas, [ax] = panels()
    return canvas, ax


@pytest.mark.parametrize("vision", VISIONS)
def test_the_first_twelve_colours_are_far_apart_in_cielab(vision):
    rgb = to_rgba_array([colour(position) for position in range(12)])[:, :3]
    linear = np.where(rgb < 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    seen = (linear @ np.transpose(VISIONS[vision])).clip(0, 1)
    x, y, z = np.cbrt(seen @ TO_XYZ.T / TO_XYZ.sum(axis=1)).T
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    assert min(np.linalg.norm(one - other) for one, other in combinations(lab, 2)) > 15


def test_the_check_of_lettering_finds_both_kinds_of_fault(panel):
    canvas, ax = panel
    for x, words in ((0.5, "one"), (0.51, "two"), (0.99, "three")):
        canvas.text(x, 0.5, words)
    ax.set_axis_off()
    found = set(faults(canvas, drawn_texts(canvas)))
    assert found == {"'one' overlaps 'two'", "'three' leaves the canvas"}


def test_twenty_clusters_in_one_spot_are_all_numbered_and_listed(panel):
    canvas, ax = panel
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["x", "y"])
    draw_cluster_points(ax, rows.assign(cluster=1 + rows.index % 20))
    cluster_legend(canvas, {number: shorten(f"{number} {'W' * 90}") for number in range(1, 21)})
    texts = drawn_texts(canvas)
    assert {text.get_text() for text in texts} >= set(map(str, range(1, 21)))
    assert not list(faults(canvas, texts))


def test_labels_without_room_are_left_out_from_the_last(panel):
    canvas, ax = panel
    label_points(ax, np.full((90, 2), 0.5), [f"label {number}" for number in range(90)])
    texts = drawn_texts(canvas)
    shown = [text.get_text() for text in texts if text.get_text().startswith("label")]
    assert shown[0] == "label 0"
    assert 4 <= len(shown) < 90
    assert not list(faults(canvas, texts))


def test_shortened_names_fit_and_keep_what_tells_them_apart():
    for name in ("WARFARIN SODIUM " * 5, "illicit " * 20, "x" * 99):
        assert span(shorten(name, 30)) <= 30
        assert wrap(name, 20, lines=2).count("\n") == 1
        for end in (": Admit", " ≥ 6.5", " = F"):
            assert shorten(name + end, 30).endswith(f"…{end}")
    assert shorten("as it is") == wrap("as it is") == "as it is"


def test_a_pages_table_pads_no_digits_and_joins_intervals():
    rows = pd.DataFrame(
        {
            "auc": [0.86, 0.8614, None],
            "auc_low": [0.8, 0.84, None],
            "auc_high": [0.9, 0.88, None],
            "p_below": [1e-5, 0.05, 0.5],
            "mean": [0.123, 999.7, 12345.6],
            "withheld": [False, False, True],
        }
    )
    auc, p, mean = columns_of(rows)
    assert (auc.heading, auc.cells) == ("AUC", ["0.86", "0.861", "–"])
    assert auc.intervals == ["(0.8 to 0.9)", "(0.84 to 0.88)", ""]
    assert (p.heading, p.cells) == ("p below", ["1e-05", "0.05", "0.5"])
    assert mean.cells == ["0.123", "1,000", "12,346"]


def lettered():
    canvas, [ax] = panels()
    ax.plot([0.1, 0.5], [-1, 3], "o-")
    ax.set_title("AVATAR's difficult fluid: ≤10 × µ, Größe, Привет", weight="bold")
    ax.set_xlabel("To Wave – office … β₂")
    yield Figure("lettered", "", canvas, "table")


def test_a_saved_png_is_what_matplotlib_writes_with_the_whole_font(tmp_path):
    save_figures(lettered(), tmp_path, dpi=100, simulated=False)
    with house_style():
        mpl.rcParams["font.family"] = FONT
        [figure] = lettered()
        figure.canvas.savefig(tmp_path / "stock.png", dpi=100, bbox_inches="tight")
    with Image.open(tmp_path / "lettered.png") as ours, Image.open(tmp_path / "stock.png") as stock:
        assert np.array_equal(ours.convert("RGBA"), stock)
        assert ours.info["dpi"] == stock.info["dpi"]


def pixels_of(canvas):
    canvas.savefig(png := BytesIO(), format="png", dpi=144)
    return np.asarray(Image.open(png), float)


@pytest.mark.parametrize("limits", [(-1, 4), (1, 2), (4, -1)])
def test_a_smooth_image_looks_as_matplotlibs_own(limits):
    ramp = np.linspace(0, 255, 60)
    colours = np.dstack(np.broadcast_arrays(ramp, ramp[:, None], 0, ramp)).astype(np.uint8)
    drawn = []
    for kind in (SmoothImage, AxesImage):
        canvas, [ax] = panels()
        image = kind(ax, origin="lower", extent=(0, 3, 0, 1), interpolation="bilinear")
        image.set(data=colours, clip_path=ax.patch)
        ax.add_image(image)
        ax.set(xlim=limits, ylim=(-1, 2))
        drawn.append(pixels_of(canvas))
    assert np.abs(drawn[0] - drawn[1]).mean() < 0.5


def test_dots_lie_in_a_vector_file_where_they_do_in_a_png():
    canvas, [ax] = panels()
    draw_dots(ax, np.random.default_rng(0).random((30, 2)), 60, "red", alpha=1)
    canvas.savefig(svg := StringIO(), format="svg", dpi=144)
    # An SVG file stores the lowest row first.
    image = Image.open(BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', svg.getvalue())[1])))
    in_vector = np.argwhere(np.asarray(image)[..., 3] > 127)
    page = pixels_of(canvas)[::-1]
    in_png = np.argwhere(page[..., 0] - page[..., 1] > 127)
    corner = ax.get_position().min * canvas.get_size_inches() * 144
    assert len(in_vector) == pytest.approx(len(in_png), rel=0.05)
    np.testing.assert_allclose(in_vector.mean(axis=0) + corner[::-1], in_png.mean(axis=0), atol=3)


@pytest.mark.parametrize("norm", [Normalize(-3, 8), LogNorm(0.1, 50)])
@pytest.mark.parametrize("limits", [None, (1, 5)])
def test_a_colour_bar_looks_as_matplotlibs_own(norm, limits):
    (ours, [left]), (stock, [right]) = panels(), panels()
    add_colour_bar(ours, ScalarMappable(norm), limits, ax=left, extend="both")
    bar = stock.colorbar(ScalarMappable(norm), ax=right, extend="both")
    bar.outline.set_visible(False)
    bar.ax.set_ylim(limits)
    assert np.abs(pixels_of(ours) - pixels_of(stock)).mean() < 0.1
