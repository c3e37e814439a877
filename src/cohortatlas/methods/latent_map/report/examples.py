"""The patients whose trajectories and similar patients are drawn."""

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.errors import InputError
from cohortatlas.methods.latent_map.fit.phenotypes import patient_status, status_by_time
from cohortatlas.methods.latent_map.fit.profiles import Profiles
from cohortatlas.methods.latent_map.model import Model
from cohortatlas.methods.latent_map.settings import MethodSettings
from cohortatlas.methods.latent_map.timeline import measurement_times
from cohortatlas.stats.seeds import rng_for

EXAMPLES = 6
CANDIDATES = 2_000
ENOUGH_DAYS = 4


def examples(
    study: Study, profiles: Profiles, model: Model, settings: MethodSettings
) -> dict[str, pd.DataFrame]:
    """Return the `shown` patients and their `trajectories`, with the status in focus of each."""
    rows = (
        _named(study, settings)
        if settings.show_patients
        else _some(study, profiles, model, settings)
    )
    shown = study.cohort.take(rows)
    patients = model.predict(shown)[["x", "y"]].assign(id=shown.ids, status=np.nan)
    days = model.trajectories(shown).assign(status=np.nan)
    if focus := settings.focus_label():
        patients["status"] = patient_status(shown, settings)[focus]
        # A status that is merely repeated on each of a patient's rows says nothing of the day.
        each_time = status_by_time(study.cohort, settings, measurement_times(study.cohort))[focus]
        if model.timeline and (each_time.groupby(level="row").nunique() > 1).any():
            each_bin = status_by_time(shown, settings, model.timeline.bins(shown))[focus]
            points = [pd.Index(shown.ids).get_indexer(days["id"]), days["time"]]
            days["status"] = each_bin.reindex(pd.MultiIndex.from_arrays(points)).array
    # A single profile is no trajectory.
    return {"shown": patients, "trajectories": days[days["id"].duplicated(keep=False)]}


def _named(study: Study, settings: MethodSettings) -> np.ndarray:
    rows = pd.Index(study.cohort.ids).get_indexer(settings.show_patients)
    if (rows < 0).any():
        raise InputError(
            f"Entry {np.argmax(rows < 0) + 1} of `show_patients` is not an id in this analysis. "
            "Put ids in quotes, with their leading zeros.",
            public=True,
        )
    return pd.unique(rows)


def _some(study: Study, profiles: Profiles, model: Model, settings: MethodSettings) -> np.ndarray:
    """Pick random test patients, cases and others by turns, preferring those often measured."""
    rows = rng_for(study.seed, "examples").permutation(profiles.rows_of("test"))[:CANDIDATES]
    candidates = study.cohort.take(rows)
    owners = pd.Index(candidates.ids).get_indexer(model.trajectories(candidates)["id"])
    days = np.bincount(owners, minlength=len(rows)).clip(max=ENOUGH_DAYS)
    focus = settings.focus_label()
    is_case = patient_status(candidates, settings)[focus] == 1 if focus else False
    ranked = pd.DataFrame({"row": rows, "days": days, "is_case": is_case})
    ranked["turn"] = ranked.groupby(["days", "is_case"]).cumcount()
    ranked = ranked.sort_values(["days", "turn", "is_case"], ascending=[False, True, False])
    return ranked["row"].to_numpy()[:EXAMPLES]
