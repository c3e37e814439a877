"""Gathering the groups' trees, and fitting the one risk that combines all of a patient's diseases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import PredictorCoding
from cohortatlas.methods.comorbidity_risk.fit.group_models import BandFit, join_forests, nodes_among
from cohortatlas.methods.comorbidity_risk.fit.hazards import fit_smooth
from cohortatlas.methods.comorbidity_risk.fit.sample import Sample
from cohortatlas.methods.comorbidity_risk.fit.terms import terms_for
from cohortatlas.methods.comorbidity_risk.forest import Forest
from cohortatlas.methods.comorbidity_risk.model import Model, OutcomeModel
from cohortatlas.methods.comorbidity_risk.settings import PoolSettings
from cohortatlas.methods.comorbidity_risk.smooth import SmoothRisk

MAX_COMBINATIONS = 300


def combine(
    sample: Sample,
    searched: dict[str, pd.DataFrame],
    bands: list[dict[str, BandFit]],
    settings: PoolSettings,
) -> Model:
    """Fit the combined risks on training rows, and return them with the groups' trees."""
    risks: dict[str, SmoothRisk] = {}
    for names in sample.same_event:
        risks |= _fit_event(sample, names, searched, settings.pooled_rows)
    outcomes = {}
    for name, outcome in sample.definitions.items():
        forest = join_forests([band[name].forest for band in bands])
        forest = replace(forest, validated=nodes_among(sample, name, forest, "validation"))
        groups = pd.concat([band[name].groups for band in bands], ignore_index=True)
        described = _described(groups, forest, sample.coding)
        outcomes[name] = OutcomeModel(outcome, described, forest, smooth=risks[name])
    tested = {name: groups[groups["p"].notna()] for name, groups in searched.items()}
    return Model(sample.coding, outcomes, tested)


def _fit_event(
    sample: Sample, names: Sequence[str], searched: dict[str, pd.DataFrame], pooled_rows: int
) -> dict[str, SmoothRisk]:
    """Fit one model for outcomes that differ only in their horizon, so that risks never cross."""
    rows = sample.followed(names[-1], "train")[:pooled_rows]
    people, follow_up = sample.people.take(rows), sample.outcomes[names[-1]].take(rows)
    kept = pd.concat([searched[name] for name in names]).query("kept")
    strongest = kept.sort_values("p", kind="stable")["diseases"].unique()
    combinations = strongest[np.bitwise_count(strongest) > 1][:MAX_COMBINATIONS]
    terms = terms_for(sample.coding, people, combinations)
    own = {name: sample.definitions[name].horizon for name in names}
    horizons = sorted({horizon for horizon in own.values() if horizon})
    risks = fit_smooth(terms, people, follow_up.time, follow_up.ending, horizons)
    return {name: risks[horizons.index(end) if end else 0] for name, end in own.items()}


def _described(groups: pd.DataFrame, forest: Forest, coding: PredictorCoding) -> pd.DataFrame:
    described = coding.named_groups(groups).assign(
        **forest.nodes.described(forest.roots),
        n_diseases=np.bitwise_count(forest.diseases).astype(int),
    )
    added = coding.joined_names(groups["diseases"] ^ groups["parent"])
    sides = zip(coding.joined_names(groups["parent"]), added, strict=True)
    described["comparator"] = pd.array(
        [f"{has} without {lacks}".strip() for has, lacks in sides], "str"
    )
    scores = groups.drop(columns=["band", "sex", "diseases", "n", "parent", "higher", "kept"])
    counts = ["n_features", "folds", "comparator_n", "comparator_events"]
    return described.join(scores.astype(dict.fromkeys(counts, int)))
