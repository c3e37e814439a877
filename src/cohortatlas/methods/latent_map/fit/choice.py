"""The rule of choice: the tightest phenotype among the maps that keep distances well enough."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study, person_lottery
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.features import worst_status
from cohortatlas.methods.latent_map.fit.grid import SETTING, TrainedRun, networks
from cohortatlas.methods.latent_map.fit.held_out import Baseline
from cohortatlas.methods.latent_map.fit.phenotypes import patient_status
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.scoring import AUTOENCODER, Scorer, score_baselines
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.network import Network
from cohortatlas.methods.latent_map.settings import ChoiceSettings

PAPER_SPEARMAN = 0.83
SHARE_OF_BEST = 0.9
CHOSEN, FAITHFUL, TIGHTEST = "Chosen", "Best distances", "Tightest"
UNDERFITTED = "a line, or undertrained"


@dataclass(frozen=True)
class Choice:
    """Every setting's validation scores, and the networks that were picked from them."""

    grid: pd.DataFrame
    min_spearman: float
    is_plane: bool
    """False if no network learned a second dimension, so that the best of the rest was chosen."""
    by_density: bool
    """False if no phenotype could be scored, so that distances alone decided."""
    rows: dict[str, int]
    networks: dict[str, Network]
    """The grid's rows and networks for CHOSEN, FAITHFUL and, if by density, TIGHTEST."""


def choose_map(
    study: Study,
    profiles: Profiles,
    baselines: list[Baseline],
    trained: list[list[TrainedRun]],
    scores: list[pd.DataFrame],
    settings: ChoiceSettings,
) -> tuple[Choice, Model]:
    """Choose a setting from every slice's scores, and build the model around its network."""
    scorer = Scorer.of(study, profiles, settings, "validation")
    choice = _choose(scores, list(chain(*trained)), baselines, scorer, settings)
    return choice, _build_model(study, profiles, choice.networks[CHOSEN], settings)


def _build_model(
    study: Study, profiles: Profiles, network: Network, settings: ChoiceSettings
) -> Model:
    # Shuffled, so that the file's order does not decide which identical patients are retrieved.
    rows = profiles.rows_of("train")
    order = person_lottery(study.cohort.take(rows), study.seed, "past").argsort(kind="stable")
    past = study.cohort.take(rows[order])
    return Model(
        profiles.space,
        network,
        min(settings.neighbours, max(5, len(past) // 10)),
        past.identity[["id"]],
        network.encode(profiles.points_of("train")[order]),
        worst_status(past, profiles.space.rules),
        patient_status(past, settings),
    )


def _choose(
    scores: list[pd.DataFrame],
    trained: list[TrainedRun],
    baselines: list[Baseline],
    scorer: Scorer,
    settings: ChoiceSettings,
) -> Choice:
    grid = pd.concat([part for part in scores if len(part)]).sort_values(SETTING, ignore_index=True)
    usable = grid["spearman"].notna()
    wanted = _matches(grid, settings)
    if not (usable & wanted).any():
        raise InputError(
            "No setting gave a map: each diverged or put all patients at one point. Lower "
            "`learning_rate`, add `layers`, or loosen `choose`.",
            public=True,
        )
    explained, needed = grid["variance_explained"], _variance_of_a_plane(baselines[0], scorer)
    best = explained[usable & wanted].max()
    is_plane = bool(best >= needed)
    learned = usable & ~(explained < (needed if is_plane else _near(best)))
    top = grid["spearman"][wanted & learned].max()
    floor = min(PAPER_SPEARMAN, _near(top))
    floor = floor if settings.min_spearman is None else min(settings.min_spearman, top)
    faults = {
        "diverged or collapsed": ~usable,
        "not as in `choose`": ~wanted,
        UNDERFITTED: ~learned,
        "distances distorted": grid["spearman"] < floor,
    }
    ruled_out = pd.Series(np.select(list(faults.values()), list(faults), ""), dtype="str")
    allowed = grid[ruled_out == ""]
    rows = {CHOSEN: allowed["spearman"].idxmax(), FAITHFUL: grid["spearman"].idxmax()}
    if by_density := bool(allowed["gmm_ratio"].notna().any()):
        rows |= {
            CHOSEN: allowed["gmm_ratio"].idxmin(),
            TIGHTEST: grid["gmm_ratio"][learned].idxmin(),
        }

    by_setting = {tuple(setting[c] for c in SETTING): net for setting, net in networks(trained)}
    picked = {role: by_setting[tuple(grid.loc[row, SETTING])] for role, row in rows.items()}
    grid = grid.assign(
        ruled_out=ruled_out.replace("", None),
        on_front=grid.index.isin(front(grid[learned])),
        chosen=grid.index == rows[CHOSEN],
    )
    others = score_baselines(baselines, scorer).assign(on_front=False, chosen=False)
    grid = pd.concat([grid, others], ignore_index=True)
    grid = grid.astype({"batch_size": "Int64", "epochs": "Int64"})
    return Choice(
        grid, float(floor), is_plane, by_density, {r: int(i) for r, i in rows.items()}, picked
    )


def front(grid: pd.DataFrame) -> pd.Index:
    """Return the Pareto front: settings that none beats in both Spearman and GMM ratio."""
    ordered = grid.sort_values(["spearman", "gmm_ratio"], ascending=[False, True])
    ratios = ordered["gmm_ratio"].dropna()
    return ratios.index[ratios < ratios.cummin().shift(fill_value=np.inf)]


def _variance_of_a_plane(pca: Baseline, scorer: Scorer) -> float:
    """Return the share of variance halfway between what one and two principal components explain.

    Many networks fall onto a line or a curve. That can keep distances fairly well, and any area
    ratio on it is an accident, which a search for the lowest would be sure to find.
    """
    first, second = pca.validation.var(axis=0) / scorer.variance
    return first + second / 2


def _near(best: float) -> float:
    return best - (1 - SHARE_OF_BEST) * abs(best)


def _matches(grid: pd.DataFrame, settings: ChoiceSettings) -> pd.Series:
    wanted = grid["map"] == AUTOENCODER
    for name, value in settings.choose.fixed().items():
        wanted &= grid[name] == (str(value) if name == "layers" else value)
        if not wanted.any():
            tried = ", ".join(map(str, grid[name].unique()))
            raise InputError(
                f"choose.{name} must be one of the grid's values: {tried}.", public=True
            )
    return wanted
