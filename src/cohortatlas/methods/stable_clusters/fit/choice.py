"""Choosing among the folds' candidates on validation rows, or choosing none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import mean_agreement
from cohortatlas.clustering.gaps import ERROR_RATE
from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate, leading_components, refine
from cohortatlas.methods.stable_clusters.fit.evidence import Evidence
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.model import Anchors, Model
from cohortatlas.methods.stable_clusters.settings import ChoiceSettings

MIN_AGREEMENT = 0.5
AGREEMENT_TOLERANCE = 0.1
TESTS_PER_K = 2
MIN_CLUSTER_ROWS = 5
LOW_AGREEMENT = "low agreement"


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
) -> tuple[Choice, Model]:
    """Rank by agreement, see which clusters have gaps, and test whether there are any at all."""
    by_setting = zip(*proposals, strict=True)
    grid = pd.DataFrame([_score(across, folds[0], settings) for across in by_setting])
    evidence = Evidence(study, folds, proposals, grid)
    allowed = grid[grid["ruled_out"].isna()]
    # Among equals, wider neighbourhoods give the more legible map.
    ranked = allowed.sort_values(["pairwise_ari", "n_neighbors"], ascending=False)
    on_umap, on_pca = (ranked[ranked["map"] == name] for name in ("UMAP", "PCA"))

    # Sorting is stable, so PCA leads only with more clusters than UMAP.
    complete = [*_most_set_apart(on_umap, evidence), *_most_set_apart(on_pca, evidence)]
    complete.sort(key=lambda row: -grid.at[row, "k"])
    by_missing_gaps = sorted(evidence.separation, key=lambda row: np.sum(~evidence.set_apart(row)))
    proof, p_values = _first_with_clusters([*complete, *by_missing_gaps], evidence)

    if proof is None:
        row, separation = [*on_umap.index, len(grid) - 1][0], []
    else:
        row = complete[0] if complete else proof
        separation = list(evidence.separation[row])
    set_apart = {examined: evidence.set_apart(examined).sum() for examined in evidence.separation}
    grid = grid.assign(
        ruled_out=grid["ruled_out"].fillna(_low_agreement(allowed)),
        clusters_set_apart=pd.Series(set_apart, dtype=float),
        gap_p=pd.Series(p_values, dtype=float),
        chosen=(grid.index == row) & (proof is not None),
    )
    fold = int(grid.at[row, "best_fold"])
    model = build_model(folds[fold], proposals[fold][row], clustered=bool(separation))
    return Choice(grid, row, fold, separation), model


def _low_agreement(grid: pd.DataFrame) -> pd.Series:
    return pd.Series(LOW_AGREEMENT, grid.index[grid["pairwise_ari"] < MIN_AGREEMENT])


def _first_with_clusters(
    rows: list[int], evidence: Evidence
) -> tuple[int | None, dict[int, float]]:
    """The first row to prove that there are clusters, if any, and the p-values of those tried."""
    p_values = {}
    for row in dict.fromkeys(rows):
        p_values[row] = evidence.corrected_p_value(row)
        if p_values[row] <= ERROR_RATE:
            return row, p_values
    return None, p_values


def _most_set_apart(ranked: pd.DataFrame, evidence: Evidence) -> list[int]:
    """The row with the most clusters, all set apart, that agrees nearly as well as any such row.

    Empty if there is none. Gap tests are costly, so rows that could not win are not tested.
    """
    best: list[int] = []
    floor = MIN_AGREEMENT
    for row in ranked.groupby(["k", "assignment"]).head(TESTS_PER_K).index:
        k, agreement = ranked.loc[row, ["k", "pairwise_ari"]]
        could_win = agreement >= floor and all(k > ranked.at[other, "k"] for other in best)
        if could_win and evidence.set_apart(row).all():
            best, floor = [row], max(floor, agreement - AGREEMENT_TOLERANCE)
    return best


def _score(
    across: tuple[Candidate, ...], fold: Fold, settings: ChoiceSettings
) -> dict[str, object]:
    first = across[0]
    layout = fold.layouts[first.layout]
    agreement = mean_agreement(np.stack([candidate.validation_labels for candidate in across]))
    present = np.array([_clusters_present(candidate, settings) for candidate in across])
    best_fold = max(range(len(across)), key=lambda f: (present[f] == first.k, agreement[f]))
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
