"""The rules of choice: the map that best shows the phenotype, of those that keep distances."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.fit.grid import (
    AUTOENCODER,
    ENCODER,
    SETTING,
    TrainedEncoder,
    TrainedRun,
    networks,
)
from cohortatlas.methods.latent_map.fit.held_out import Baseline
from cohortatlas.methods.latent_map.fit.metrics import has_enough_cases
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.fit.scoring import NeighbourScorer, Scorer
from cohortatlas.methods.latent_map.network import Encoder, Network
from cohortatlas.methods.latent_map.settings import ChoiceSettings

PAPER_SPEARMAN = 0.83
SHARE_OF_BEST = 0.9
MAX_RIVALS = 20
"""The most autoencoders, the tightest first, whose neighbours are scored."""
CHOSEN, PAPERS, FAITHFUL, TIGHTEST = "Chosen", "Paper's rule", "Best distances", "Tightest"
UNDERFITTED, DISTORTED = "a line, or undertrained", "distances distorted"
NOT_AS_CHOSEN = "not as in `choose`"


@dataclass(frozen=True)
class Choice:
    """Every setting's validation scores, and the networks that were picked from them."""

    grid: pd.DataFrame
    min_spearman: float
    is_plane: bool
    """False if no autoencoder learned a second dimension, so that the best of the rest counted."""
    decided_by: str
    """The grid's column: `auc`, `gmm_ratio`, or `spearman` if no phenotype could be scored."""
    rows: dict[str, int]
    networks: dict[str, Network | Encoder]
    """The grid's rows and networks for CHOSEN, and for the autoencoders with the other roles."""

    @property
    def saw_labels(self) -> bool:
        """Whether the chosen network was trained on the phenotype in focus."""
        return bool(self.grid.loc[self.rows[CHOSEN], "label_weight"] > 0)


def choose_map(
    study: Study,
    profiles: Profiles,
    baselines: list[Baseline],
    trained: list[list[TrainedRun]],
    scores: list[pd.DataFrame],
    encoders: list[TrainedEncoder],
    settings: ChoiceSettings,
) -> Choice:
    """Choose among every slice's settings and the encoders, on validation patients."""
    scorer = Scorer.of(study, profiles, settings, "validation")
    grid = pd.concat([part for part in scores if len(part)]).sort_values(SETTING, ignore_index=True)
    by_setting = {tuple(s[c] for c in SETTING): net for s, net in networks(list(chain(*trained)))}
    nets: list[Network | Encoder] = [by_setting[*row] for row in grid[SETTING].to_numpy(object)]
    nets += [member.encoder for member in encoders]
    grid, is_plane = _rule_out(grid, _variance_of_a_plane(baselines[0], scorer), settings)
    rows, floor, decided_by = _by_the_papers_rule(grid, settings)
    by_paper = rows.get(CHOSEN, -1)

    others = [
        {"map": ENCODER, "label_weight": member.label_weight}
        | scorer.scores(member.encoder.encode(scorer.points))
        for member in encoders
    ]
    others += [{"map": b.name} | scorer.scores(b.validation) for b in baselines]
    grid = pd.concat([grid, pd.DataFrame(others)], ignore_index=True)
    grid = grid.reindex(columns=dict.fromkeys(["map", *SETTING, "label_weight", *grid, "auc"]))
    is_network = grid.index < len(nets)
    is_sound = is_network & grid["spearman"].notna() & grid["ruled_out"].isna()
    if settings.rule == "risk" and not settings.choose.fixed() and is_sound.any():
        is_scorable = has_enough_cases(scorer.status)
        # Without validation cases, nothing would show a map that had learned its labels by heart.
        fit = grid[is_sound & (is_scorable | ~(grid["label_weight"] > 0))]
        pca = grid["spearman"][len(nets)]
        wanted = pca if settings.min_spearman is None else settings.min_spearman
        floor = min(wanted, fit["spearman"].max())
        allowed = fit[fit["spearman"] >= floor]
        if is_scorable:
            neighbours = NeighbourScorer.of(study, profiles, settings, scorer)
            rivals = allowed[allowed["map"] == AUTOENCODER].nsmallest(MAX_RIVALS, "gmm_ratio")
            for row in [*rivals.index, *fit.index[fit["map"] == ENCODER]]:
                grid.loc[row, "auc"] = neighbours.auc_of(nets[row])
            for row, baseline in enumerate(baselines, len(nets)):
                grid.loc[row, "auc"] = neighbours.auc(baseline.train, baseline.validation)
        aucs = grid["auc"][allowed.index]
        decided_by = "auc" if aucs.notna().any() else "spearman"
        best = allowed[aucs == aucs.max()] if decided_by == "auc" else allowed
        rows = {PAPERS if role == CHOSEN else role: row for role, row in rows.items()}
        rows = {CHOSEN: best["spearman"].idxmax()} | rows if len(best) else {}
    if CHOSEN not in rows:
        raise InputError(
            "No setting gave a map: each diverged or put all patients at one point. Lower "
            "`learning_rate`, add `layers`, or loosen `choose`.",
            public=True,
        )
    learned = is_network & (grid["ruled_out"] != UNDERFITTED) & grid["spearman"].notna()
    grid = grid.assign(
        ruled_out=grid.pop("ruled_out").mask(is_sound & (grid["spearman"] < floor), DISTORTED),
        on_front=grid.index.isin(front(grid[learned & (grid["map"] == AUTOENCODER)])),
        by_papers_rule=grid.index == by_paper,
        chosen=grid.index == rows[CHOSEN],
    ).astype({"batch_size": "Int64", "epochs": "Int64"})
    rows = {role: int(row) for role, row in rows.items()}
    picked = {role: nets[row] for role, row in rows.items()}
    return Choice(grid, float(floor), is_plane, decided_by, rows, picked)


def front(grid: pd.DataFrame) -> pd.Index:
    """Return the Pareto front: settings that none beats in both Spearman and GMM ratio."""
    ordered = grid.sort_values(["spearman", "gmm_ratio"], ascending=[False, True])
    ratios = ordered["gmm_ratio"].dropna()
    return ratios.index[ratios < ratios.cummin().shift(fill_value=np.inf)]


def _rule_out(
    grid: pd.DataFrame, needed: float, settings: ChoiceSettings
) -> tuple[pd.DataFrame, bool]:
    """Add why an autoencoder is `ruled_out`, and return whether any explains the variance needed."""
    usable, wanted = grid["spearman"].notna(), _matches(grid, settings)
    explained = grid["variance_explained"]
    best = explained[usable & wanted].max()
    is_plane = bool(best >= needed)
    faults = {
        "diverged or collapsed": ~usable,
        UNDERFITTED: explained < (needed if is_plane else _near(best)),
        NOT_AS_CHOSEN: ~wanted,
    }
    reasons = pd.Series(np.select(list(faults.values()), list(faults), ""), dtype="str")
    return grid.assign(ruled_out=reasons.replace("", None)), is_plane


def _by_the_papers_rule(
    grid: pd.DataFrame, settings: ChoiceSettings
) -> tuple[dict[str, int], float, str]:
    """Return the autoencoders' rows by role, the lowest Spearman allowed, and what decided."""
    sound = grid[grid["ruled_out"].isna()]
    if sound.empty:
        return {}, np.nan, "spearman"
    top = sound["spearman"].max()
    floor = min(PAPER_SPEARMAN, _near(top))
    floor = floor if settings.min_spearman is None else min(settings.min_spearman, top)
    allowed = sound[sound["spearman"] >= floor]
    rows = {CHOSEN: allowed["spearman"].idxmax(), FAITHFUL: grid["spearman"].idxmax()}
    if allowed["gmm_ratio"].isna().all():
        return rows, floor, "spearman"
    learned = grid[grid["ruled_out"].isna() | (grid["ruled_out"] == NOT_AS_CHOSEN)]
    rows |= {CHOSEN: allowed["gmm_ratio"].idxmin(), TIGHTEST: learned["gmm_ratio"].idxmin()}
    return rows, floor, "gmm_ratio"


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
