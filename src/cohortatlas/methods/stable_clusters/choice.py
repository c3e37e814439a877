"""Choosing among the folds' candidates on validation rows, or choosing none."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import mean_agreement
from cohortatlas.clustering.gaps import GapTest, has_clusters, is_set_apart
from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.candidates import Candidate, leading_components, refine
from cohortatlas.methods.stable_clusters.folds import Fold
from cohortatlas.methods.stable_clusters.model import Anchors, Model
from cohortatlas.methods.stable_clusters.settings import ChoiceSettings
from cohortatlas.seeds import rng_for

MIN_AGREEMENT = 0.5
AGREEMENT_TOLERANCE = 0.1
TESTS_PER_K = 2
MIN_CLUSTER_ROWS = 5


@dataclass(frozen=True)
class Choice:
    grid: pd.DataFrame
    """A row for each candidate, with its validation scores."""
    row: int
    """The chosen candidate or, if there are no clusters, the one whose map is drawn."""
    fold: int
    """The fold that agrees best with the others."""
    gap_p_values: list[float]
    """For each cluster, of the gap to its least distinct neighbour; empty if there are none."""


def choose(
    study: Study, folds: list[Fold], proposals: list[list[Candidate]], settings: ChoiceSettings
) -> Choice:
    """UMAP's best supported candidate, unless PCA's sets more clusters apart."""
    by_setting = list(zip(*proposals, strict=True))
    grid = pd.DataFrame([_score(across, folds[0], settings) for across in by_setting])
    allowed = grid[grid["ruled_out"].isna()].sort_values(
        "pairwise_ari", ascending=False, kind="stable"
    )
    gap_test = cache(lambda fold: _gap_test(study, folds[fold], fold))
    separation: dict[int, np.ndarray] = {}

    def question(row: int) -> tuple[GapTest, np.ndarray, int]:
        fold = grid.at[row, "best_fold"]
        return gap_test(fold), by_setting[row][fold].row_labels, grid.at[row, "k"]

    def set_apart(row: int) -> np.ndarray:
        if row not in separation:
            separation[row] = GapTest.pair_p_values(*question(row)).max(axis=1)
        return is_set_apart(separation[row])

    on_umap, on_pca = (allowed[allowed["map"] == name] for name in ("UMAP", "PCA"))
    complete = [*_most_set_apart(on_umap, set_apart), *_most_set_apart(on_pca, set_apart)]
    complete.sort(key=lambda row: -grid.at[row, "k"])
    partial = sorted(separation, key=lambda row: np.sum(~set_apart(row)))
    grid["clusters_set_apart"] = pd.Series({row: set_apart(row).sum() for row in separation})
    grid[["gap_p", "chosen"]] = np.nan, False

    searched = len(grid) * len(folds)
    for row in dict.fromkeys([*complete, *partial]):
        p_values = GapTest.p_values(*question(row))
        grid.at[row, "gap_p"] = min(1, p_values.min() * len(p_values) * searched)
        if has_clusters(p_values, searched):
            row = complete[0] if complete else row
            grid.at[row, "chosen"] = True
            return Choice(grid, row, int(grid.at[row, "best_fold"]), list(separation[row]))
    row = [*on_umap.index, len(grid) - 1][0]
    return Choice(grid, row, int(grid.at[row, "best_fold"]), [])


def _most_set_apart(ranked: pd.DataFrame, set_apart: Callable[[int], np.ndarray]) -> list[int]:
    """The row with the most clusters, all set apart, that agrees nearly as well as any such row.

    Empty if there is none. Gap tests are costly, so rows that could not win are not tested.
    """
    best: list[int] = []
    floor = MIN_AGREEMENT
    for row in ranked.groupby(["k", "assignment"]).head(TESTS_PER_K).index:
        k, agreement = ranked.loc[row, ["k", "pairwise_ari"]]
        could_win = agreement >= floor and all(k > ranked.at[other, "k"] for other in best)
        if could_win and set_apart(row).all():
            best, floor = [row], max(floor, agreement - AGREEMENT_TOLERANCE)
    return best


def _score(
    across: tuple[Candidate, ...], fold: Fold, settings: ChoiceSettings
) -> dict[str, object]:
    first = across[0]
    layout = fold.layouts[first.layout]
    agreement = mean_agreement(np.stack([candidate.validation_labels for candidate in across]))
    present = np.array([_clusters_present(candidate, settings) for candidate in across])
    best_fold = int(np.argmax(agreement + 2 * (present == first.k)))
    ruled_out = None
    if any(candidate.mixture is None for candidate in across):
        ruled_out = "too few distinct patients"
    elif present.mean() < first.k - 0.5:
        ruled_out = "empty or tiny clusters"
    return {
        "map": "PCA" if layout.n_neighbors is None else "UMAP",
        "n_neighbors": layout.n_neighbors,
        "min_dist": layout.min_dist,
        "k": first.k,
        "assignment": first.assignment,
        "pairwise_ari": np.nan if ruled_out == "too few distinct patients" else agreement.mean(),
        "clusters_present": present.mean(),
        "ruled_out": ruled_out,
        "best_fold": best_fold,
    }


def _clusters_present(candidate: Candidate, settings: ChoiceSettings) -> int:
    """Clusters that are not tiny, and not empty among validation rows unless chance allows it."""
    sizes = np.bincount(candidate.row_labels, minlength=candidate.k)
    held_out = np.bincount(candidate.validation_labels, minlength=candidate.k)
    shares = sizes / sizes.sum()
    is_large = (shares >= settings.min_cluster_share) & (sizes >= MIN_CLUSTER_ROWS)
    return int(np.sum(is_large & ((held_out > 0) | (shares * held_out.sum() < 5))))


def _gap_test(study: Study, fold: Fold, number: int) -> GapTest:
    held_out = study.cohort.take(np.concatenate([fold.validation_rows, fold.left_out]))
    rng = rng_for(study.seed, "gaps", number)
    return fold.space.gap_test(study.cohort.take(fold.rows), held_out, rng)


def chosen_model(folds: list[Fold], proposals: list[list[Candidate]], choice: Choice) -> Model:
    candidate = proposals[choice.fold][choice.row]
    return build_model(folds[choice.fold], candidate, clustered=bool(choice.gap_p_values))


def build_model(fold: Fold, candidate: Candidate, *, clustered: bool) -> Model:
    """The fold's model for a candidate, with clusters numbered from the largest."""
    layout = fold.layouts[candidate.layout].anchors
    by_features = clustered and candidate.assignment == "features"
    if not clustered or candidate.mixture is None:
        clusters = Gaussians.from_labels(layout, np.zeros(len(layout), int), k=1)
    else:
        clusters = candidate.mixture
        if by_features:
            on_map = clusters.labels(layout)[fold.anchor_of_row]
            clusters = refine(leading_components(fold).astype(np.float32), on_map, candidate.k)
        clusters = clusters.reordered(candidate.size_order())
    is_umap = fold.layouts[candidate.layout].n_neighbors is not None
    anchors = Anchors(fold.anchors, fold.multiplicity, layout) if is_umap else None
    return Model(fold.space, anchors, clusters, by_features)
