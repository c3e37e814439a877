"""How often code_clusters finds planted subtypes, and how often it claims some that are not there.

Even seeds are for working on the method. Odd seeds are kept for the published figure, which
`python -m benchmarks code_panel` measures. No cohort is left out for being hard.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logsumexp
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, silhouette_score

from benchmarks.harness import Comparison
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study, select_study
from cohortatlas.methods.code_clusters.settings import Settings
from cohortatlas.pipeline.runner import run_steps
from cohortatlas.settings.shared import Selection
from cohortatlas.stats.seeds import rng_for
from tests.planted_codes import cohort_from

SIZES = (600, 600, 1_000, 1_500, 2_500, 4_000)
LARGE = (("drugs", 30_000), ("cutting across", 100_000), ("uneven use", 50_000))
KEPT_PLANTED, KEPT_UNPLANTED = range(1, 12, 2), range(1, 36, 2)
# The many cohorts without subtypes get one network in place of the grid of 28, which would take three
# times as long. Refits then differ less, which makes a false alarm no harder. All else is default.
ONE_NETWORK = {"noise": "salt_and_pepper", "noise_level": 10, "latent_size": 10}
RIVAL_KS, RIVAL_ROWS, GOOD_ARI = range(2, 11), 5_000, 0.85


class Draw:
    """The random parts of one cohort. Each method returns a boolean (n_patients, n_codes)."""

    def __init__(self, rng: np.random.Generator, n: int, k: int) -> None:
        self.rng, self.n, self.k = rng, n, k
        self.subtype = rng.choice(k, n, p=0.04 + (1 - 0.04 * k) * rng.dirichlet(np.full(k, 2)))
        spread = rng.uniform(0, 0.9)
        self.use = rng.lognormal(-(spread**2) / 2, spread, (n, 1))

    def coins(self, chances: np.ndarray) -> np.ndarray:
        return self.rng.random((self.n, np.shape(chances)[-1]), np.float32) < chances

    def everyday(self, use: Any = None, mean: float = 0, n_codes: int = 0) -> np.ndarray:
        """Codes with Zipf's frequencies, of which heavy users have more."""
        zipf = 1 / (np.arange(n_codes or self.rng.choice([40, 120, 300])) + 3)
        rates = (mean or self.rng.uniform(2, 9)) * zipf / zipf.sum()
        return self.coins(-np.expm1(-(self.use if use is None else use) * rates))

    def chances(self, fewest: int, most: int, low: float, high: float) -> np.ndarray:
        """Each patient's chance of each subtype's own codes, which others have now and then."""
        owner = np.repeat(np.arange(self.k), self.rng.integers(fewest, most + 1, self.k))
        own = self.rng.uniform(low, high, len(owner))
        return np.where(self.subtype[:, None] == owner, own, self.rng.uniform(0.003, 0.03))

    def signatures(self) -> np.ndarray:
        return self.coins(self.chances(6, 12, 0.45, 0.9))

    def with_drugs(self, diagnoses: np.ndarray, most: int = 2) -> np.ndarray:
        """Each diagnosis, and one or more drugs that most of its patients take."""
        treated = np.repeat(diagnoses, self.rng.integers(1, most + 1, diagnoses.shape[1]), axis=1)
        taking = self.rng.uniform(0.6, 0.9, treated.shape[1])
        return np.hstack([diagnoses, self.coins(np.where(treated, taking, 0.005))])

    def conditions(self, count: int, most_drugs: int) -> np.ndarray:
        """Treated diagnoses that have nothing to do with one another, or with any subtype."""
        return self.with_drugs(self.coins(self.rng.uniform(0.08, 0.3, count)), most_drugs)

    def badly_joined(self, blocks: list[np.ndarray]) -> list[np.ndarray]:
        """The same codes after a join that kept most records once, and some 5, 20 or 100 times."""
        shares = np.array([0.06, 0.02, 0.005]) * self.rng.uniform(0.3, 2)
        times = self.rng.choice([1, 5, 20, 100], self.n, p=[1 - shares.sum(), *shares])
        rows = np.repeat(np.arange(self.n), times)[: self.n]
        self.subtype = self.subtype[rows]
        return [block[rows] for block in blocks]

    def graded(self, traits: int) -> np.ndarray:
        """Normal traits, each of which makes eight codes likelier."""
        scores = np.repeat(self.rng.normal(size=(self.n, traits)), 8, axis=1)
        slopes, levels = (
            self.rng.uniform(0.7, 1.8, 8 * traits),
            self.rng.uniform(-3, -1, 8 * traits),
        )
        return self.coins(expit(slopes * scores + levels))


def _shared(d: Draw) -> list[np.ndarray]:
    common = np.where(d.rng.random((d.k, 8)) < 0.4, 0.7, 0.03)
    return [d.coins(d.chances(4, 8, 0.55, 0.9)), d.coins(common[d.subtype]), d.everyday()]


def _healthy(d: Draw) -> list[np.ndarray]:
    d.subtype = np.where(d.rng.random(d.n) < 0.4, 0, d.subtype)
    chances = d.chances(6, 10, 0.5, 0.9)
    return [d.coins(np.where(d.subtype[:, None] == 0, chances.min(), chances)), d.everyday()]


def _use_scales_all(d: Draw) -> list[np.ndarray]:
    return [d.coins(1 - (1 - d.chances(9, 14, 0.5, 0.9)) ** d.use), d.everyday()]


def _use_by_subtype(d: Draw) -> list[np.ndarray]:
    return [d.signatures(), d.everyday(d.use * d.rng.lognormal(0, 0.6, (d.k, 1))[d.subtype])]


def _cutting(d: Draw) -> list[np.ndarray]:
    has_it = d.coins(d.rng.uniform(0.15, 0.4, 1))
    condition = np.where(has_it, d.rng.uniform(0.7, 0.9, d.rng.integers(2, 5)), 0.01)
    return [d.signatures(), d.coins(condition), d.everyday()]


def _severity(d: Draw) -> list[np.ndarray]:
    chances = d.chances(9, 14, 0.5, 0.8)
    graded = expit(np.log(chances / (1 - chances)) + d.rng.normal(0, 0.9, (d.n, 1)))
    return [d.coins(np.where(chances > 0.1, graded, chances)), d.everyday()]


def _few_codes(d: Draw) -> list[np.ndarray]:
    """Many different patients have exactly the same codes, and they are real evidence."""
    return [d.coins(d.chances(3, 4, 0.85, 0.98)), d.everyday(mean=0.7)]


def _copies(d: Draw) -> list[np.ndarray]:
    rows = np.repeat(np.arange(d.n), d.rng.geometric(0.3, d.n))[: d.n]
    return [d.everyday()[rows]]


def _two_systems(d: Draw) -> list[np.ndarray]:
    codes, is_later = d.everyday(), d.coins(d.rng.uniform(0.3, 0.7, 1))
    return [codes & ~is_later, codes & is_later]


def _three_each(d: Draw) -> list[np.ndarray]:
    tickets = d.rng.exponential(size=(d.n, 150)) * (np.arange(150) + 2)
    return [tickets <= np.sort(tickets)[:, [2]]]


Shape = Callable[[Draw], list[np.ndarray]]
PLANTED: dict[str, Shape] = {
    "plain": lambda d: [d.signatures(), d.everyday()],
    "short signatures": lambda d: [d.coins(d.chances(3, 5, 0.75, 0.95)), d.everyday()],
    "shared codes": _shared,
    "healthy majority": _healthy,
    "use scales all": _use_scales_all,
    "use by subtype": _use_by_subtype,
    "drugs": lambda d: [d.with_drugs(d.coins(d.chances(3, 4, 0.7, 0.95))), d.everyday()],
    "unrelated conditions": lambda d: [d.signatures(), d.conditions(3, 2), d.everyday()],
    "cutting across": _cutting,
    "severity": _severity,
    "dense profiles": lambda d: [d.coins(d.rng.beta(0.5, 1.5, (d.k, 40))[d.subtype])],
    "subtypes, bad join": lambda d: d.badly_joined([d.signatures(), d.everyday()]),
    "few codes each": _few_codes,
    "few codes each, bad join": lambda d: d.badly_joined(_few_codes(d)),
}  # fmt: skip
UNPLANTED: dict[str, Shape] = {
    "even use": lambda d: [d.everyday(1)],
    "uneven use": lambda d: [d.everyday(d.rng.lognormal(-0.5, d.rng.uniform(0.6, 1.3), (d.n, 1)))],
    "two levels of use": lambda d: [d.everyday(np.where(d.coins(np.array([0.25])), 2.5, 0.5))],
    "many without codes": lambda d: [d.everyday(d.use * d.coins(np.array([0.55])))],
    "few different sets": lambda d: [d.everyday(mean=1.5, n_codes=12)],
    "copied records": _copies,
    "bad join": lambda d: d.badly_joined([d.everyday()]),
    "short records, bad join": lambda d: d.badly_joined([d.everyday(mean=2)]),
    "two systems": _two_systems,
    "three codes each": _three_each,
    "diagnoses with a drug": lambda d: [d.conditions(6, 1), d.everyday()],
    "diagnoses with drugs": lambda d: [d.conditions(4, 3), d.everyday()],
    "one graded trait": lambda d: [d.graded(1), d.everyday()],
    "graded traits": lambda d: [d.graded(int(d.rng.integers(2, 5))), d.everyday()],
}  # fmt: skip


@dataclass(frozen=True)
class Case:
    """One cohort of the panel."""

    shape: str
    seed: int
    n: int = 0
    """Drawn from SIZES unless given."""

    def cohort(self) -> tuple[Cohort, np.ndarray]:
        """Return the cohort, and each patient's subtype."""
        rng = rng_for(self.seed, "code panel", self.shape)
        k = int(rng.integers(2, 9)) if self.shape in PLANTED else 1
        draw = Draw(rng, self.n or int(rng.choice(SIZES)), k)
        blocks = (PLANTED | UNPLANTED)[self.shape](draw)
        cohort = cohort_from(np.hstack(blocks))
        if self.shape == "two systems":
            systems = np.repeat(["icd10cm", "icd9cm"], blocks[0].shape[1])
            vocabulary = cohort.codes.vocabulary.assign(system=systems)
            vocabulary.index = pd.Index(vocabulary["system"] + ":" + vocabulary["code"])
            cohort = replace(cohort, codes=replace(cohort.codes, vocabulary=vocabulary))
        return cohort, draw.subtype


def study_of(cohort: Cohort, case: Case) -> tuple[Study, Settings]:
    grid = {} if case.shape in PLANTED else ONE_NETWORK
    settings = Settings(method="code_clusters", cohort="panel", **grid)
    return select_study(cohort, Selection(), settings, case.seed), settings


def k_means(codes: sparse.csr_array) -> np.ndarray:
    """k-means on the codes, with k by the silhouette."""
    dense = codes.toarray()
    fits = [KMeans(k, n_init=2, random_state=0).fit(dense[:RIVAL_ROWS]) for k in RIVAL_KS]
    score = partial(silhouette_score, dense[:RIVAL_ROWS], sample_size=1_000, random_state=0)
    return max(fits, key=lambda fit: score(fit.labels_)).predict(dense)


def bernoulli_mixture(codes: sparse.csr_array) -> np.ndarray:
    """Latent classes with independent codes: the best BIC of three starts at each k from 1."""
    rng, fitted = np.random.default_rng(0), codes[:RIVAL_ROWS]
    fits: list[tuple[float, int, np.ndarray, np.ndarray]] = []
    n, n_codes = fitted.shape
    for k in [1, *np.repeat(RIVAL_KS, 3)]:
        if k > 2 + min(fits, key=lambda fit: fit[0], default=(0, 1))[1]:
            break
        members, before = rng.dirichlet(np.ones(k), n), -np.inf
        for step in range(100):
            sizes = members.sum(axis=0) + 1e-9
            p = (fitted.T @ members + 0.1) / (sizes + 0.2)
            slopes, offsets = np.log(p / (1 - p)), np.log1p(-p).sum(axis=0) + np.log(sizes / n)
            joint = fitted @ slopes + offsets
            each = logsumexp(joint, axis=1, keepdims=True)
            members, rise, before = np.exp(joint - each), each.mean() - before, each.mean()
            if step > 10 and rise < 1e-4:
                break
        fits.append(((k * (n_codes + 1) - 1) * np.log(n) - 2 * n * before, k, slopes, offsets))
    _, _, slopes, offsets = min(fits, key=lambda fit: fit[0])
    return (codes @ slopes + offsets).argmax(axis=1)


def outcome(case: Case) -> dict[str, Any]:
    """Return our verdict, and each method's k and ARI over all patients."""
    cohort, subtype = case.cohort()
    study, settings = study_of(cohort, case)
    start, codes = time.process_time(), cohort.codes.matrix
    made = run_steps(study, settings, until="choice")
    verdict = made["choice"].support.verdict
    division = made["choice"].clusters.labels(made["representations"].codes(study))
    row = {"shape": case.shape, "seed": case.seed, "n": len(cohort), "k": len(set(subtype))}
    row |= {"verdict": verdict, "seconds": time.process_time() - start}
    found = {"ours": division * (verdict != "none"), "Bernoulli mixture": bernoulli_mixture(codes)}
    if case.shape in PLANTED:
        # A classifier that is told the training patients' subtypes shows what can be reached.
        training = study.rows("train")[:RIVAL_ROWS]
        told = LogisticRegression(max_iter=300).fit(codes[training], subtype[training])
        found |= {"k-means": k_means(codes), "told the subtypes": told.predict(codes)}
    for name, labels in found.items():
        row |= {f"{name} k": len(set(labels)), f"{name} ari": adjusted_rand_score(subtype, labels)}
    return row


def kept_cases() -> list[Case]:
    cases = [Case(shape, seed) for shape in PLANTED for seed in KEPT_PLANTED]
    cases += [Case(shape, seed) for shape in UNPLANTED for seed in KEPT_UNPLANTED]
    return cases + [Case(shape, 101, n) for shape, n in LARGE]


def comparisons(rows: pd.DataFrame) -> Iterator[Comparison]:
    """Yield a line for each shape, and one for all with and all without subtypes."""
    planted, unplanted = rows[rows["k"] > 1], rows[rows["k"] == 1]
    for shape, own in [*planted.groupby("shape"), ("all with subtypes", planted)]:
        scores = [
            f"{name} {((own[f'{name} k'] == own['k']) & (own[f'{name} ari'] >= GOOD_ARI)).sum()} "
            f"(mean ARI {own[f'{name} ari'].mean():.2f})"
            for name in ("ours", "k-means", "Bernoulli mixture", "told the subtypes")
        ]
        quality = f"right k and ARI {GOOD_ARI}: {', '.join(scores)}"
        yield Comparison(f"{shape}, {len(own)} cohorts", own["seconds"].sum(), quality=quality)
    for shape, own in [*unplanted.groupby("shape"), ("all without subtypes", unplanted)]:
        calls = [f"{(own['verdict'] == v).sum()} {v}" for v in ("separated", "overlapping")]
        quality = f"{', '.join(calls)}; Bernoulli mixture {(own['Bernoulli mixture k'] > 1).sum()}"
        yield Comparison(f"{shape}, {len(own)} cohorts", own["seconds"].sum(), quality=quality)


def run() -> Iterator[Comparison]:
    yield from comparisons(pd.DataFrame(map(outcome, kept_cases())))
