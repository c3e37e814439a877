"""Choosing among the folds' candidates on validation rows, or choosing none."""

from collections import Counter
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
from cohortatlas.methods.stable_clusters.model import Model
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
    """Of the candidate's clusters in that fold; empty if there are no clusters."""


def choose(
    study: Study, folds: list[Fold], proposals: list[list[Candidate]], settings: ChoiceSettings
) -> Choice:
    """The most clusters that are all set apart by gaps and reproduce nearly as well as any do.

    Failing that, the most reproducible candidate with any gap; failing that, no clusters.
    """
    by_setting = list(zip(*proposals, strict=True))
    grid = pd.DataFrame([_score(across, folds[0], settings) for across in by_setting])
    ranked = grid[grid["ruled_out"].isna() & (grid["map"] == "UMAP")]
    ranked = ranked.sort_values("pairwise_ari", ascending=False, kind="stable")
    searched = int((grid["map"] == "UMAP").sum()) * len(folds)
    gap_test = cache(lambda fold: _gap_test(study, folds[fold], fold))

    tried: Counter[tuple[int, str]] = Counter()
    with_gaps: dict[int, np.ndarray] = {}
    complete: list[int] = []
    floor = MIN_AGREEMENT
    for row, k, assignment, agreement, fold in ranked[
        ["k", "assignment", "pairwise_ari", "best_fold"]
    ].itertuples():
        if agreement < floor:
            break
        tried[k, assignment] += 1
        if tried[k, assignment] > TESTS_PER_K or (complete and k <= grid.at[complete[-1], "k"]):
            continue
        p_values = gap_test(fold).p_values(by_setting[row][fold].row_labels, k)
        grid.at[row, "gap_p"] = min(1.0, p_values.min() * k * searched)
        grid.at[row, "clusters_set_apart"] = is_set_apart(p_values).sum()
        if has_clusters(p_values, searched):
            with_gaps[row] = p_values
            if is_set_apart(p_values).all():
                complete.append(row)
                floor = max(floor, agreement - AGREEMENT_TOLERANCE)

    fallbacks = [*with_gaps, *ranked.index, len(grid) - 1]
    row = complete[-1] if complete else fallbacks[0]
    grid["chosen"] = (grid.index == row) & (row in with_gaps)
    return Choice(grid, row, int(grid.at[row, "best_fold"]), list(with_gaps.get(row, [])))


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
        "gap_p": np.nan,
        "clusters_set_apart": np.nan,
    }


def _clusters_present(candidate: Candidate, settings: ChoiceSettings) -> int:
    """Clusters that are not tiny, and not empty among validation rows unless chance allows it."""
    sizes = np.bincount(candidate.row_labels, minlength=candidate.k)
    held_out = np.bincount(candidate.validation_labels, minlength=candidate.k)
    shares = sizes / sizes.sum()
    is_large = (shares >= settings.min_cluster_share) & (sizes >= MIN_CLUSTER_ROWS)
    return int(np.sum(is_large & ((held_out > 0) | (shares * held_out.sum() < 5))))


def _gap_test(study: Study, fold: Fold, number: int) -> GapTest:
    space = fold.space
    training, held_out = (
        space.coding.matrix(study.cohort.take(rows))
        for rows in (fold.rows, np.concatenate([fold.validation_rows, fold.left_out]))
    )
    rng = rng_for(study.seed, "gaps", number)
    return GapTest.prepare(
        space.scaled(training), space.scaled(held_out), space.steps(training), rng
    )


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
        clusters = clusters.reordered(size_order(candidate))
    return Model(fold.space, fold.anchors, fold.multiplicity, layout, clusters, by_features)


def size_order(candidate: Candidate) -> np.ndarray:
    return np.argsort(-np.bincount(candidate.row_labels, minlength=candidate.k), kind="stable")
