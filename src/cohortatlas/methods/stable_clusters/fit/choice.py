"""Choosing a division among the folds' candidates, and the verdict on it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from cohortatlas.clustering.agreement import adjusted_rand, contingency
from cohortatlas.clustering.class_search import refined
from cohortatlas.clustering.distinct_classes import DISTINCT
from cohortatlas.clustering.gaussians import Gaussians
from cohortatlas.clustering.latent_classes import VARYING
from cohortatlas.clustering.separation import MIN_SEPARATION
from cohortatlas.clustering.verdict import MIN_AGREEMENT, MIN_GAIN, Support, Verdict
from cohortatlas.cohort.study import Study
from cohortatlas.methods.stable_clusters.fit.candidates import Candidate, leading_components, refine
from cohortatlas.methods.stable_clusters.fit.classes import NUMBERS_ONLY
from cohortatlas.methods.stable_clusters.fit.evidence import Evidence
from cohortatlas.methods.stable_clusters.fit.folds import Fold
from cohortatlas.methods.stable_clusters.fit.grid import all_proposals, has_all_clusters, score_grid
from cohortatlas.methods.stable_clusters.model import Anchors, ClassModel, Model
from cohortatlas.methods.stable_clusters.settings import ChoiceSettings
from cohortatlas.stats.counting import people_in

GOOD_JACCARD, AGREEMENT_TOLERANCE = 0.75, 0.1
GOOD_AGREEMENT = 0.7
"""As an adjusted Rand index between folds."""
HALVES = 2.75
"""A little more than that between the halves of one Gaussian."""
SLICE_GAIN = 0.15
"""Nats a patient. Each further slice of one class can gain this, so close classes must gain more."""
PLAINLY_APART = 5
"""Standard deviations. Classes so far apart are not taken for slices."""
CLEAR_GAIN = 0.04
"""Nats a patient: about what classes 3.5 standard deviations apart give."""
SAME_DIVISION = 0.85
"""As an adjusted Rand index."""
TESTS_PER_K = 2
COARSER_TESTS = 6
NESTED_SHARE = 0.9
RESTATES, CUTS = "restates one column", "cuts at a heap"


@dataclass(frozen=True)
class Choice:
    """The chosen division, and what supports it."""

    grid: pd.DataFrame
    """A row for each candidate, with its validation scores."""
    row: int
    fold: int
    """The fold that agrees best with the others."""
    layout: int
    """The map that is drawn."""
    support: Support
    gap_p_values: list[float]
    """For each cluster, of the gap to its least distinct neighbour."""
    numbering: list[int]
    """The fold's clusters, in the order in which the saved model numbers them."""


def choose(
    study: Study,
    folds: list[Fold],
    mixtures: list[list[Candidate]],
    classes: list[list[Candidate]],
    settings: ChoiceSettings,
) -> tuple[Choice, Model]:
    """Choose a division, test whether it follows real classes, and build the model to save."""
    proposals = all_proposals(mixtures, classes)
    grid = score_grid(folds, proposals, settings)
    evidence = Evidence(study, folds, proposals, grid)
    row = _finer_division(evidence, _division(evidence))
    support = _support(evidence, row)

    number = int(grid.at[row, "best_fold"])
    fold, candidate = folds[number], proposals[number][row]
    layout = _clearest_layout(fold, candidate)
    if not fold.is_unseen.all():
        candidate = _refitted_to_everyone(study, fold, candidate)
    grid = grid.assign(
        gap_p=pd.Series(evidence.gap_p_values, dtype=float),
        chosen=grid.index == row,
    )
    p_values, numbering = evidence.nearest_gaps(row).tolist(), candidate.size_order().tolist()
    choice = Choice(grid, row, number, layout, support, p_values, numbering)
    return choice, build_model(fold, candidate, layout, support.verdict)


def _division(evidence: Evidence) -> int:
    """The row of the best latent classes, or of a map's mixture.

    Latent classes stand if anything supports them, unless a map has clusters that are all set
    apart and are more, or as many and more reproducible.
    """
    grid, latent = evidence.grid, _best_latent_classes(evidence)
    # Among equals, wider neighbourhoods give the more legible map.
    rivals = _allowed(grid).sort_values(["pairwise_ari", "n_neighbors"], ascending=False)
    k = np.inf
    if latent is not None and _is_supported(evidence, latent):
        k, agreement = grid.loc[latent, ["k", "pairwise_ari"]]
        rivals = rivals.query(f"k > {k} or k == {k} and pairwise_ari > {agreement + 0.01}")
    complete = [
        row
        for name in ("UMAP", "PCA")
        for row in _most_set_apart(rivals[rivals["map"] == name], evidence)
    ]
    # Sorting is stable, so PCA leads only with more clusters than UMAP.
    for row in sorted(complete, key=lambda row: -grid.at[row, "k"]):
        # A map can cut two classes at a heap, and join their pieces into a cluster of their own.
        within = latent if grid.at[row, "k"] > k else None
        if _follows_a_gap(evidence, row) and not evidence.cuts_at_a_heap(row, within):
            return row
    return _most_reproducible(evidence) if latent is None else latent


def _finer_division(evidence: Evidence, coarse: int) -> int:
    """The supported row with the most clusters that all lie far apart, or else the coarse one.

    Among many classes, some are small or oddly shaped. No model then has every class reproduce,
    and too few held-out patients lie between each two to prove all the gaps.
    """
    grid = evidence.grid
    rows = _allowed(grid).query(f"k > {grid.at[coarse, 'k']} and pairwise_ari >= {GOOD_AGREEMENT}")
    for row in rows.sort_values(["k", "pairwise_ari"], ascending=False).index:
        if evidence.lies_far_apart(row):
            is_better = _is_supported(evidence, row) and evidence.explains_more(row, coarse)
            return row if is_better else coarse
    return coarse


def _is_supported(evidence: Evidence, row: int) -> bool:
    return _support(evidence, row).verdict != "none"


def _support(evidence: Evidence, row: int) -> Support:
    grid, study = evidence.grid, evidence.study
    rows = np.concatenate([np.r_[fold.rows, fold.unseen_rows] for fold in evidence.folds])
    # Classes that lie on top of each other describe one population's tails.
    is_allowed = pd.isna(grid.at[row, "ruled_out"]) and not grid.at[row, "separation"] < HALVES
    is_allowed = is_allowed and not evidence.cuts_at_a_heap(row)
    support = Support.of(
        has_gap=_follows_a_gap(evidence, row),
        agreement=grid.at[row, "pairwise_ari"],
        # What was ruled out, and is drawn only for want of better, is no evidence of classes.
        gains=evidence.gains(row) if is_allowed else np.empty(0),
        people=people_in(rows, study.cohort.people),
    )
    return replace(support, clear_gain=CLEAR_GAIN)


def _allowed(grid: pd.DataFrame) -> pd.DataFrame:
    return grid[grid["ruled_out"].isna()]


def _best_latent_classes(evidence: Evidence) -> int | None:
    """The best model of all features, unless it only adds slices to distinct classes of the numbers.

    Categories are independent within a class, so flags that follow one severity look like classes.
    A copula allows for that, and real classes gain over it.
    """
    grid = evidence.grid
    is_profile = grid["covariance"] == NUMBERS_ONLY
    is_varying = grid["covariance"] == VARYING
    row = _best_of(evidence, grid["covariance"].notna() & ~is_profile & ~is_varying)
    if row is not None:
        own = _best_of(evidence, is_varying & _improves_on(grid, row) | (grid.index == row))
        if own is not None and own != row and _is_supported(evidence, own):
            row = own
    if row is not None and grid.at[row, "separation"] >= PLAINLY_APART:
        return row
    plain = _best_of(evidence, is_profile)
    if plain is None:
        return row
    separation, jaccard = grid.loc[plain, ["separation", "least_jaccard"]]
    if separation < DISTINCT or jaccard < GOOD_JACCARD:
        return row
    if row is None:
        return plain
    both = (evidence.proposals[0][own].validation_labels for own in (row, plain))
    is_same = grid.at[row, "k"] == grid.at[plain, "k"] and adjusted_rand(*both) >= SAME_DIVISION
    return row if is_same or evidence.divides_further(row, plain) else plain


def _improves_on(grid: pd.DataFrame, row: int) -> pd.Series:
    """Which models have reproducible classes that are as distinct as the row's, and as many.

    Varying covariances are nearly always likelier, even where one of them spans two classes. They
    may have fewer only if the row's classes are close enough to be slices.
    """
    k, separation = grid.loc[row, ["k", "separation"]]
    return (
        (grid["least_jaccard"] >= GOOD_JACCARD)
        & (grid["separation"] >= np.clip(separation, DISTINCT, PLAINLY_APART))
        & ((grid["k"] >= k) | (separation < DISTINCT))
    )


def _best_of(evidence: Evidence, is_kind: pd.Series) -> int | None:
    """The likeliest of the distinct and reproducible models; failing any, the fewest strata.

    Rows that prove to restate a column are ruled out on the way, as are those that cut at a heap.
    """
    grid = evidence.grid
    while len(rows := _allowed(grid[is_kind])):
        if len(distinct := rows[rows["separation"] >= MIN_SEPARATION]):
            stable = _good_enough(distinct, "least_jaccard")
            slices = (stable["k"] - 1) * (stable["separation"] < DISTINCT)
            merit = stable["log_likelihood"] - SLICE_GAIN * slices
            row = _fewest(stable[merit >= merit.max() - MIN_GAIN])
        else:
            row = _fewest(_good_enough(rows, "pairwise_ari"))
        if evidence.restates_one_column(row):
            grid.at[row, "ruled_out"] = RESTATES
        elif len(rows) > 1 and evidence.cuts_at_a_heap(row):
            grid.at[row, "ruled_out"] = CUTS
        else:
            return row
    return None


def _good_enough(rows: pd.DataFrame, score: str) -> pd.DataFrame:
    """The rows that reproduce well by this score, or else nearly as well as any does."""
    return rows[rows[score] >= min(GOOD_JACCARD, rows[score].max() - AGREEMENT_TOLERANCE)]


def _fewest(rows: pd.DataFrame) -> int:
    """The likeliest of the rows with the fewest classes."""
    return int(rows["log_likelihood"][rows["k"] == rows["k"].min()].idxmax())


def _most_reproducible(evidence: Evidence) -> int:
    """The row on which folds agree best, of those with all their clusters if there are any."""
    grid = evidence.grid
    is_whole = has_all_clusters(grid)
    merit = grid["pairwise_ari"].fillna(-9) + 2 * is_whole
    ranked = merit.sort_values(ascending=False, kind="stable").index
    for row in ranked[: is_whole.sum()]:
        if not evidence.restates_one_column(row):
            return int(row)
        grid.at[row, "ruled_out"] = RESTATES
    return int(ranked[0])


def _follows_a_gap(evidence: Evidence, row: int) -> bool:
    """Whether the row, or another division that it refines, proves a gap."""
    if pd.notna(evidence.grid.at[row, "ruled_out"]) or evidence.cuts_at_a_heap(row):
        return False
    rows = [row, *islice(_coarser(evidence, row), COARSER_TESTS)]
    # There is a gap between the arms of one bent population too.
    return any(map(evidence.has_gap, rows)) and evidence.beats_a_curve(row)


def _coarser(evidence: Evidence, row: int) -> Iterator[int]:
    """For each kind of model and k up to its own, the most reproducible row that this one refines."""
    candidates, seen = evidence.proposals[0], set()
    rows = _allowed(evidence.grid).drop(row).query(f"k <= {candidates[row].k}")
    for other in rows.sort_values(["k", "pairwise_ari"], ascending=[True, False]).index:
        kind = candidates[other].k, candidates[other].layout is None
        shared = contingency(candidates[row].row_labels, candidates[other].row_labels)
        if kind not in seen and shared.max(axis=1).sum() >= NESTED_SHARE * shared.sum():
            seen.add(kind)
            yield other


def _most_set_apart(ranked: pd.DataFrame, evidence: Evidence) -> list[int]:
    """The row with the most clusters, all set apart, that agrees nearly as well as any such row.

    Empty if there is none. Gap tests are costly, so rows that could not win are not tested.
    """
    best: list[int] = []
    floor = MIN_AGREEMENT
    for row in ranked.groupby(["k", "assignment"]).head(TESTS_PER_K).index:
        k, agreement = ranked.loc[row, ["k", "pairwise_ari"]]
        could_win = agreement >= floor and all(k > ranked.at[other, "k"] for other in best)
        if could_win and evidence.sets_all_apart(row):
            best, floor = [row], max(floor, agreement - AGREEMENT_TOLERANCE)
    return best


def _clearest_layout(fold: Fold, chosen: Candidate) -> int:
    """The candidate's own map or, for latent classes, the one on which they overlap least."""
    if chosen.layout is not None:
        return chosen.layout
    labels, scores = chosen.row_labels.astype(int), {}
    for number, layout in list(enumerate(fold.layouts))[len(fold.layouts) > 1 :]:
        positions = layout.anchors[fold.anchor_of_row]
        on_map = Gaussians.from_labels(positions, labels, chosen.k).labels(positions)
        scores[number] = round(adjusted_rand(labels, on_map), 2), layout.n_neighbors
    return max(scores, key=scores.__getitem__)


def _refitted_to_everyone(study: Study, fold: Fold, candidate: Candidate) -> Candidate:
    """Under cross-fitting, latent classes go on to learn from the patients whom the fold left out."""
    if not isinstance(model := candidate.mixture, ClassModel):
        return candidate
    everyone = study.cohort.take(np.union1d(fold.rows, fold.unseen_rows))
    data = model.scaling.observations(fold.space.coding.matrix(everyone))
    classes = refined(model.classes, data)
    labels = classes.probabilities(data).argmax(axis=1)
    return replace(candidate, mixture=replace(model, classes=classes), row_labels=labels)


def build_model(
    fold: Fold, candidate: Candidate, layout: int, verdict: Verdict = "overlapping"
) -> Model:
    """Return the fold's model for a candidate, with clusters numbered from the largest."""
    positions, order = fold.layouts[layout].anchors, candidate.size_order()
    clusters, by_features = candidate.mixture, candidate.assignment == "features"
    if clusters is None:
        clusters, by_features = (
            Gaussians.from_labels(positions, np.zeros(len(positions), int), 1),
            False,
        )
    elif isinstance(clusters, ClassModel):
        clusters = replace(clusters, classes=clusters.classes.reordered(order))
    else:
        if by_features:
            on_map = clusters.labels(positions)[fold.anchor_of_row]
            clusters = refine(leading_components(fold).astype(np.float32), on_map, candidate.k)
        clusters = clusters.reordered(order)
    is_umap = fold.layouts[layout].n_neighbors is not None
    anchors = Anchors(fold.anchors, fold.multiplicity, positions) if is_umap else None
    return Model(fold.space, anchors, clusters, by_features, verdict)
