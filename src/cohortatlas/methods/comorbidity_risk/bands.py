"""Fitting the model of every kept group in one age band."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cohortatlas.methods.comorbidity_risk.coding import members_by_set, stratum_number
from cohortatlas.methods.comorbidity_risk.forest import Forest, combine_opinions, plant
from cohortatlas.methods.comorbidity_risk.group_model import fit_group
from cohortatlas.methods.comorbidity_risk.imputation import MIN_COLLINEARITY
from cohortatlas.methods.comorbidity_risk.sample import Sample
from cohortatlas.methods.comorbidity_risk.settings import TreeSettings

GROUP_SCORES = [
    "n_features",
    "folds",
    "accuracy",
    "brier",
    *(f"accuracy_{kind}" for kind in MIN_COLLINEARITY),
]


@dataclass(frozen=True)
class BandFit:
    """For one outcome."""

    forest: Forest
    groups: pd.DataFrame
    """The search's row for each of the forest's groups, with its cross-validated GROUP_SCORES."""
    rows: np.ndarray
    """The band's training rows in the sample."""
    opinions: np.ndarray
    """What their groups say of them, out of fold."""


def fit_band(
    sample: Sample, searched: dict[str, pd.DataFrame], band: int, settings: TreeSettings
) -> dict[str, BandFit]:
    return {
        outcome: _fit(
            sample, outcome, groups[groups["kept"] & (groups["band"] == band)], band, settings
        )
        for outcome, groups in searched.items()
    }


def _fit(
    sample: Sample, outcome: str, groups: pd.DataFrame, band: int, settings: TreeSettings
) -> BandFit:
    rows = sample.rows(outcome, "train")
    rows = rows[sample.people.band[rows] == band]
    people, follow_up = sample.people.take(rows), sample.outcomes[outcome].take(rows)
    n_levels = sample.coding.n_levels
    rows_of = {sex: np.flatnonzero(people.sex == sex) for sex in groups["sex"].unique()}
    holders = {sex: members_by_set(people.diseases[own]) for sex, own in rows_of.items()}
    compared = np.linspace(0, len(groups) - 1, settings.compared_groups).round()

    imputers, trees, scores = [], [], []
    person, log_odds, variance = [np.empty(0, np.int64)], [np.empty(0)], [np.empty(0)]
    for number, (sex, diseases) in enumerate(zip(groups["sex"], groups["diseases"], strict=True)):
        members = rows_of[sex][holders[sex](diseases)]
        event = follow_up.causes[members] & diseases != 0
        data = (
            people.levels.take(members, axis=0),
            event,
            follow_up.event_weight[members],
            n_levels,
        )
        model = fit_group(*data, settings)
        accuracies = {settings.imputer: model.accuracy} if number in compared else {}
        for kind in MIN_COLLINEARITY.keys() - accuracies if accuracies else ():
            accuracies[kind] = fit_group(
                *data, settings.model_copy(update={"imputer": kind})
            ).accuracy
        by_imputer = [accuracies.get(kind, np.nan) for kind in MIN_COLLINEARITY]
        scores.append([model.screened.sum(), model.folds, model.accuracy, model.brier, *by_imputer])
        imputers.append(model.imputer)
        trees.append(model.tree)
        person.append(members)
        log_odds.append(model.log_odds)
        variance.append(model.variance)

    strata = stratum_number(groups["band"].to_numpy(), groups["sex"].to_numpy())
    return BandFit(
        plant(strata, groups["diseases"].to_numpy(), imputers, trees, len(n_levels)),
        groups.reset_index(drop=True).join(pd.DataFrame(scores, columns=GROUP_SCORES, dtype=float)),
        rows,
        combine_opinions(len(rows), np.hstack(person), np.hstack(log_odds), np.hstack(variance)),
    )
