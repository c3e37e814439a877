"""A cohort with much to give away, and every method's findings on it."""

from functools import cache

import numpy as np
import pandas as pd
import stable_fits
from support import cohort_of, study_of

from cohortatlas.cohort.undersample import balanced_training_rows
from cohortatlas.methods import method_module

N = 1_203
OLDEST, HEAVIEST = 117.25, 431.77
WARDS = ["=1+1", "<script>$x$", "../a"]
RARE_WARD = "Zoster suite"
WHERE = "consent == 1"


@cache
def cohort():
    """Five did not consent, four lay on a rare ward, three are of a rare class, and two are minors.
    Two kinds of patient lie far apart; a few of the first have what is common in the second."""
    rng, row = np.random.default_rng(0), np.arange(N)
    kind = rng.integers(2, size=N)
    ids = [f"MRN-{number:07d}" for number in row]
    disease = rng.random(N) < 0.4
    patients = {
        "id": ids,
        "seen": (pd.Timestamp("1987-01-01") + pd.to_timedelta(row % 365, "D")).strftime("%Y-%m-%d"),
        "consent": 1 * (row >= 5),
        "age": np.r_[[50] * 5, OLDEST, 17, 17, rng.integers(40, 70, N - 8)],
        "sex": rng.choice(["F", "M"], N),
        "ward": np.where(row % 300 == 20, RARE_WARD, rng.choice(WARDS, N)),
        "status": np.where(row % 400 == 30, "odd", np.where(kind, WARDS[0], "well")),
        "kind": np.where(kind, WARDS[0], "well"),
        "weight": np.where(row == 9, HEAVIEST, rng.normal(70, 9, N).round(1)),
        "marker": np.where(row % 250 == 40, np.nan, rng.normal(2.5 * kind).round(2)),
        **{f"x{n}": rng.normal(12 * kind).round(2) for n in range(3)},
        "sign": 1 * (rng.random(N) < np.where(kind, 0.5, 0.03)),
        "disease": 1 * disease,
        "subtype": 1 * (disease & (row % 90 > 0)),
        "died": 1 * (rng.random(N) < 0.1 + 0.4 * disease),
    }
    has_code = rng.random((N, 16)) < np.where(kind[:, None] == np.arange(16) % 2, 0.6, 0.012)
    who, code = np.nonzero(has_code)
    events = pd.DataFrame({"id": np.array(ids)[who], "code": (401 + code).astype(str)})
    return cohort_of(pd.DataFrame(patients), events=events)


def _steps(method, settings, *modules):
    given = {"method": method, "cohort": "c"} | settings
    return method_module(method, "settings").Settings(**given), *(
        method_module(method, module) for module in modules
    )


def stable_clusters(study):
    features = ["x*", "ward", "sign", "weight", "marker"]
    options = {"features": features, "outcomes": ["died", "status"], "scale": "none"}
    return stable_fits.fit(study, **options, folds=2, k=2)[1]


def guided_tree(study):
    given = {"group": "status", "features": ["marker", "sign", "ward", "weight"], "resamples": 2}
    modules = ("screening", "steering", "model", "evaluation", "findings")
    settings, screening, steering, model, evaluation, findings = _steps(
        "guided_tree", given, *modules
    )
    screened = screening.screen(study, balanced_training_rows(study, "status"), settings)
    grown = steering.Steering(screened, settings)
    grown.finish()
    fitted = model.Model.of(grown.tree, screened, settings)
    scores = evaluation.evaluate(study, screened, fitted, settings)
    return findings.findings(study, screened, fitted, scores, settings)


def comorbidity_risk(study):
    given = {"diseases": ["disease", "subtype", "sign"], "outcomes": {"death": "died"}}
    given |= {"measures": {"weight": [70, 200], "marker": [1]}, "age_bands": [18], "folds": 2}
    modules = ("sample", "groups", "bands", "combination", "evaluation", "findings")
    settings, sample, groups, bands, combination, evaluation, findings = _steps(
        "comorbidity_risk", given, *modules
    )
    drawn = sample.draw_sample(study, settings)
    searched = groups.search_groups(drawn, settings)
    band = bands.fit_band(drawn, searched, 0, settings)
    model, grid = combination.combine(drawn, searched, [band], settings.pooled_rows)
    scores = evaluation.evaluate(study, drawn, model, settings)
    return findings.findings(drawn, model, grid, scores, settings)


def code_clusters(study):
    given = {"group": "kind", "noise": "salt_and_pepper", "noise_level": 1, "latent_size": 3}
    given |= {"repeats": 1, "map_sample": 100, "k": 2}
    modules = ("learning", "choice", "layout", "naming", "design", "evaluation", "findings")
    settings, learning, choice, layout, naming, design, evaluation, findings = _steps(
        "code_clusters", given, *modules
    )
    learned = learning.learn(study, balanced_training_rows(study, "kind"), settings)
    chosen, maps = choice.choose(study, learned, settings), layout.lay_out(study, learned, settings)
    model = naming.build_model(study, len(learned.keys), maps[design.DENOISING], chosen.clusters)
    scores = evaluation.evaluate(study, learned, maps, chosen, settings)
    return findings.findings(study, learned, chosen, model, scores, settings)


def latent_map(study):
    given = {"features": ["x0", "x1", "weight"], "fence": None, "variables": ["ward", "marker"]}
    given |= {"phenotypes": ["disease", "subtype", "sign"], "baselines": []}
    given |= {"layers": [[]], "learning_rate": 0.03, "epochs": 2, "batch_size": 32}
    modules = ("settings", "profiles", "stack", "scoring", "baselines", "choice", "model")
    settings, grid, rows, stack, scoring, baselines, choice, model, evaluation, findings = _steps(
        "latent_map", given, *modules, "evaluation", "findings"
    )
    profiles = rows.reduce_profiles(study, settings)
    judge = scoring.Judge.of(study, profiles, settings, "validation")
    (name,) = grid.slice_names(settings)
    runs = stack.train_slice(profiles.points_of("train"), settings, name, study.seed)
    rivals = baselines.lay_out_baselines(profiles, settings, study.seed)
    chosen = choice.choose([scoring.score_slice(runs, judge)], runs, rivals, judge, settings)
    fitted = model.Model.build(study, profiles, chosen.networks[choice.CHOSEN], settings)
    return findings.findings(evaluation.evaluate(study, profiles, fitted, chosen, rivals, settings))


@cache
def findings_of(method):
    fits = (stable_clusters, guided_tree, comorbidity_risk, code_clusters, latent_map)
    return next(f for f in fits if f.__name__ == method)(study_of(cohort(), where=WHERE))
