"""Repeating a person's visit adds no evidence, so it must not narrow an interval."""

from dataclasses import replace
from functools import cache

import awkward
import numpy as np
import pytest
from support import cohort_of, products_of, study_of

from cohortatlas.stats.intervals import bootstrap, proportion

VISITS = 6


def test_intervals_cover_the_truth_where_visits_are_alike():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        people = np.repeat(np.arange(150), rng.integers(1, 12, 150))
        events = rng.random(len(people)) < rng.beta(0.3, 0.7, 150)[people]
        drawn = bootstrap(lambda rows, events=events: events[rows].mean(), people, rng)
        covered.append([low < 0.3 < high for low, high in (proportion(events, people)[1:], drawn)])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


@cache
def tables_with_repeats(method):
    """The same rows twice over: as people's repeated visits, and as if each were another person."""
    patients, events, _ = awkward.tables()
    usual = patients[~patients["ward"].isin(set(patients["ward"]) - set(awkward.WARDS))]
    columns = usual.drop(columns="person").assign(test=usual["weight"])
    events = events[events["id"].isin(columns["id"])]
    study = study_of(cohort_of(columns, events=events, system="drug_name"))
    rows = np.arange(len(study.cohort)).repeat(VISITS)
    visits = study.cohort.take(rows)
    ids = visits.ids + "/" + (np.arange(len(rows)) % VISITS).astype(str)
    cohorts = [
        replace(visits, identity=visits.identity.assign(id=ids, person=person))
        for person in (visits.identity["person"], ids)
    ]
    studies = [replace(study, cohort=cohort, split=study.split[rows]) for cohort in cohorts]
    # With one split, the two studies give the same tree.
    stump = {"max_leaves": 2, "features": ["marker", "sign"]} if method == "guided_tree" else {}
    settings = awkward.QUICK[method] | stump
    return [products_of(method, own, **settings)["findings"].frames() for own in studies]


@pytest.mark.parametrize(
    ("method", "table", "score"),
    [
        ("guided_tree", "performance", "balanced_accuracy"),
        ("guided_tree", "performance", "natural_accuracy"),
        ("guided_tree", "confusion", "rate"),
        ("guided_tree", "presence", "rate"),
        ("latent_map", "risk", "auc"),
        ("latent_map", "calibration", "observed"),
        ("latent_map", "comparison", "gmm_ratio"),
        ("code_clusters", "clusters", "share"),
    ],
)
def test_a_methods_intervals_count_people(method, table, score):
    visits, strangers = (
        (frames[table][f"{score}_high"] - frames[table][f"{score}_low"]).mean()
        for frames in tables_with_repeats(method)
    )
    assert visits / strangers == pytest.approx(np.sqrt(VISITS), rel=0.2)
