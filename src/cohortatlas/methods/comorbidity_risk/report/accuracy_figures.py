"""The paper's figures of cross-validated accuracy."""

from collections.abc import Iterator

import pandas as pd
import seaborn as sns
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from cohortatlas.describe.table_one import BOX_QUANTILES
from cohortatlas.methods.comorbidity_risk.report.accuracy import FACTORS
from cohortatlas.plots.figure import Figure, add_legend, panels
from cohortatlas.plots.style import DIVERGING, FAINT_INK, INK, colour, ink_on
from cohortatlas.plots.text import shorten

BOXES = (
    "Boxes span the quartiles of the groups' models, and whiskers the 5th to 95th percentiles. A "
    "part is left out where it is the accuracy of a group with too few events."
)
UNITS = {"importance": "Variance explained (%)", "effect": "Change in accuracy (percentage points)"}


def draw(tables: dict[str, pd.DataFrame]) -> Iterator[Figure]:
    """Yield the figures of accuracy by imputer, by stratum, and regressed on four factors."""
    if len(tables["imputers"]):
        yield _imputers(tables["imputers"])
    if len(tables["accuracy"]):
        yield _strata(tables["accuracy"])
    if len(factors := tables["factors"].dropna(subset="effect")):
        caption = (
            "The percentage of the variance in the models' accuracy that each factor explains beyond "
            "the others, among all models and within each level of a factor."
        )
        yield _factors(factors, "importance", caption, "Figure 5")
        caption = (
            "Percentage points of accuracy for a step in each factor: to the next sex in alphabetical "
            "order, the next age band, one more disease, or one more screened measure."
        )
        yield _factors(factors, "effect", caption, "Figure 6")


def _box(ax: Axes, x: float, row: pd.Series, shade: str, width: float) -> None:
    ax.set_ylabel("Cross-validated accuracy")
    known = row[list(BOX_QUANTILES)].astype(float)
    if known.isna().all():
        style = {"ha": "center", "va": "center", "size": 6.5, "color": FAINT_INK, "rotation": 90}
        ax.text(x, 0.5, "too few events", style, transform=ax.get_xaxis_transform())
        return
    # A suppressed end of the box or of a whisker is drawn back to the nearest known quantile.
    (low, q1), (q3, high) = known.bfill().ffill()[:2], known.ffill().bfill()[3:]
    box = {"whislo": low, "q1": q1, "med": known["median"], "q3": q3, "whishi": high}
    ax.bxp(
        [box],
        [x],
        widths=width,
        showfliers=False,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": shade, "linewidth": 0.6},
        medianprops={"color": INK},
    )


def _imputers(rows: pd.DataFrame) -> Figure:
    outcomes = rows.groupby("outcome", sort=False)
    canvas, axes = panels(len(outcomes), columns=2, height=2.6)
    for ax, (outcome, part) in zip(axes, outcomes, strict=True):
        for x, (_, row) in enumerate(part.iterrows()):
            _box(ax, x, row, colour(4), 0.4)
            ax.vlines(x + 0.33, row["mean_low"], row["mean_high"], INK, linewidth=0.9)
            ax.scatter(x + 0.33, row["mean"], 8, INK)
        ax.set_xticks(range(len(part)), part["imputer"])
        ax.set_title(shorten(outcome, 34))
    caption = (
        f"Accuracy under each imputer, on the same sample of groups. {BOXES} Dots are means, with 95% "
        "intervals that take the groups to be independent."
    )
    return Figure("imputers", caption, canvas, "imputers", "Figure 3")


def _strata(rows: pd.DataFrame) -> Figure:
    outcomes, sexes = rows.groupby("outcome", sort=False), sorted(rows["sex"].unique())
    canvas, axes = panels(len(outcomes), columns=2, height=2.8)
    for ax, (outcome, part) in zip(axes, outcomes, strict=True):
        bands = part["age_band"].unique().tolist()
        for _, row in part.iterrows():
            sex = sexes.index(row["sex"])
            x = bands.index(row["age_band"]) + 0.8 * ((sex + 0.5) / len(sexes) - 0.5)
            _box(ax, x, row, colour(sex), 0.65 / len(sexes))
            ax.scatter(x, row["median"], 12, colour(sex), edgecolors=INK, linewidths=0.5, zorder=3)
        ax.set_xticks(range(len(bands)), bands)
        ax.set(title=shorten(outcome, 34), xlabel="Age (years)", xlim=(-0.6, len(bands) - 0.4))
    handles = [Patch(color=colour(n), label=shorten(sex, 16)) for n, sex in enumerate(sexes)]
    add_legend(canvas, handles)
    caption = (
        f"Accuracy by sex and age. {BOXES} Accuracy is high wherever the outcome is rare, whatever "
        "the model."
    )
    return Figure("accuracy", caption, canvas, "accuracy", "Figure 4")


def _factors(rows: pd.DataFrame, value: str, caption: str, paper: str) -> Figure:
    outcomes = rows.groupby("outcome", sort=False)
    height = 1 + 0.19 * outcomes["within"].nunique().max()
    canvas, axes = panels(len(outcomes), columns=2, height=height)
    reach = 100 * max(rows[value].abs().max(), 0.01)
    for ax, (outcome, part) in zip(axes, outcomes, strict=True):
        grid = (100 * part.pivot(index="within", columns="factor", values=value)).round(1)
        sns.heatmap(
            grid.reindex(
                index=part["within"].unique(), columns=[f for f in FACTORS.values() if f in grid]
            ),
            ax=ax,
            vmin=-reach,
            vmax=reach,
            cmap=DIVERGING,
            annot=True,
            fmt="zg",
            annot_kws={"size": 7},
            cbar=False,
            linewidths=0.5,
            yticklabels=[shorten(name, 20) for name in part["within"].unique()],
        )
        for text in ax.texts:
            text.set_color(ink_on(colormaps[DIVERGING](0.5 + float(text.get_text()) / (2 * reach))))
        ax.set(title=shorten(outcome, 34), xlabel=UNITS[value], ylabel="Models")
        ax.tick_params(length=0, labelrotation=0)
    caption += " A cell is blank where the factor does not vary, or the models are too few."
    return Figure(f"factor_{value}", caption, canvas, "factors", paper)
