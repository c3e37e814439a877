"""The method's answer in words and numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from cohortatlas.clustering import verdict
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.describe.clusters import agreement_text, unstable_clusters
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.marks import counted, named, scored
from cohortatlas.methods.code_clusters.fit.candidates import MIN_CLUSTER_ROWS, TOO_ALIKE
from cohortatlas.methods.code_clusters.fit.choice import Choice
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.model import Map, Model
from cohortatlas.methods.code_clusters.report.evaluation import Evaluation, evaluate
from cohortatlas.methods.code_clusters.report.tables import descriptions, evidence, marked_names
from cohortatlas.methods.code_clusters.settings import MethodSettings
from cohortatlas.settings.shared import Span
from cohortatlas.stats.counting import people_in

MAX_NAMED = 3
ALGORITHM_NAMES = {"ward": "Ward's method", "kmeans": "k-means"}


def findings(
    study: Study,
    representations: Representations,
    maps: dict[str, Map],
    choice: Choice,
    model: Model,
    settings: MethodSettings,
) -> Findings:
    """Score the chosen clusters on test patients, and describe them."""
    evaluation = evaluate(study, representations, maps, choice, model.map, settings)
    names, preferred = marked_names(study, model), preferred_ks(choice)
    summary = {
        **choice.support.summary(scored),
        "n_clusters": model.n_clusters,
        "cluster_names": names,
        **asdict(representations.design),
        "algorithm": choice.algorithm,
        "gap_p": choice.gap_p,
        "by_index_codes": model.clusters.index_codes is not None,
        **{f"k_by_{index}": k for index, k in preferred.items()},
        **{name: scored(score, evaluation.n_people) for name, score in evaluation.scores.items()},
    }
    tables = [
        *descriptions(study, model, names, evaluation, settings.group),
        *evidence(study, representations, choice, evaluation),
    ]
    return Findings(
        " ".join(_answer(choice, names, evaluation, study.cohort, settings.k)),
        [
            *_copies(study, representations),
            *_trust(choice, evaluation, settings),
            *_disagreement(preferred, model.n_clusters),
        ],
        _methods(representations, choice, settings),
        summary,
        tables,
        private={"maps": evaluation.maps.drop(columns="person")},
    )


def preferred_ks(choice: Choice) -> dict[str, int]:
    """Return the k that each of the paper's indices would choose."""
    rows = choice.indices[choice.indices["algorithm"] == choice.algorithm].dropna().set_index("k")
    if len(rows) < 2:
        return {}
    return {
        "silhouette": int(rows["silhouette"].idxmax()),
        "davies_bouldin": int(rows["davies_bouldin"].idxmin()),
        "bic": int(rows["bic"].idxmin()),
    }


def _answer(
    choice: Choice, names: list[str], evaluation: Evaluation, cohort: Cohort, k: Span
) -> Iterator[str]:
    yield choice.support.answer(choice.k, is_fixed=k.min == k.max)
    if choice.systems:
        system = cohort.codes.vocabulary["system"]
        first, second = (
            named(
                name,
                people_in(cohort.codes.matrix @ (system == name).to_numpy() > 0, cohort.people),
            )
            for name in choice.systems
        )
        yield (
            f"Some patients are coded in {first} and others in {second}, and few in both, so the "
            "code system itself can divide them. Map both to one set of codes with a `grouper`, or "
            "analyse each by itself."
        )
    if not choice.division.is_candidate and k.min > 2:
        yield f"There may be fewer than {k.min}: lower the smallest `k` to find out."
    if choice.k == 1:
        return
    people = cohort.people.max() + 1
    rows = f"{counted(len(cohort), people)} {'patients' if people == len(cohort) else 'visits'}"
    listed = "; ".join(f"({n}) {name}" for n, name in enumerate(names[:MAX_NAMED], start=1))
    yield f"Among {rows}, {'they' if choice.k <= MAX_NAMED else 'the largest'} are: {listed}."
    yield (
        "Refits of the whole procedure agree with them on test patients with "
        f"{agreement_text(evaluation.scores, 'refit_ari', evaluation.n_people)}."
    )


def _copies(study: Study, representations: Representations) -> Iterator[str]:
    people = study.cohort.people
    if lost := int(people.max()) + 1 - people_in(~representations.is_copy, people):
        yield (
            "Some records recur exactly although few patients have similar ones, as when a join has "
            f"copied them under new ids. Repeats beyond chance ({counted(lost, lost)} training and "
            "validation patients) had no say in the clusters or the verdict, but the tables describe "
            "every row. Check how the extract was made."
        )


def _trust(choice: Choice, evaluation: Evaluation, settings: MethodSettings) -> Iterator[str]:
    is_fixed = settings.k.min == settings.k.max
    yield from choice.support.trust(scored)
    if is_fixed:
        are_alike = TOO_ALIKE in choice.division.evidence["ruled_out"].tolist()
        yield "The config fixes k" + ", and two of the clusters are nearly alike" * are_alike + "."
    elif not choice.division.is_candidate:
        yield (
            "At every k until the gain levelled off, a cluster was too small or two were too alike. "
            "Subtypes that differ in fewer than three codes would not be detected."
        )
    if len(ks := sorted({choice.k, *(refit.mixture.k for refit in choice.refits)})) > 1:
        yield f"The number is not firm: with its refits, the rule chose from {ks[0]} to {ks[-1]}."
    if choice.k == settings.k.max and not is_fixed:
        yield "The largest k tried was chosen, so a wider range may find more clusters."
    yield from unstable_clusters(evaluation.jaccard, strata=choice.support.verdict == "none")
    if "ari_to_truth" in evaluation.scores:
        unrefined = evaluation.comparison.set_index("representation")["ari_to_truth"]
        final, latent, pca = (
            scored(score, evaluation.n_people)
            for score in (evaluation.scores["ari_to_truth"], unrefined.iloc[0], unrefined["PCA"])
        )
        yield (
            f"Against the known classes, the test ARI is {final} (nearest latent centre: {latent}; "
            f"the same with PCA: {pca})."
        )


def _disagreement(preferred: dict[str, int], k: int) -> Iterator[str]:
    if k > 1 and set(preferred.values()) - {k}:
        yield (
            f"The usual indices do not all choose k = {k}: the silhouette is best at "
            f"{preferred['silhouette']}, Davies-Bouldin at {preferred['davies_bouldin']} and BIC at "
            f"{preferred['bic']}. They judge the shape of the latent space, not the fit to the codes."
        )


def _methods(representations: Representations, choice: Choice, settings: MethodSettings) -> str:
    design, n_codes = representations.design, len(representations.keys)
    balanced = f", undersampled to the smallest class of {settings.group}" if settings.group else ""
    copies = "Records that only repeated another were not fitted. " * bool(
        representations.is_copy.any()
    )
    further = f", a further layer of {design.hidden_size}" if design.hidden_size else ""
    mixture = (
        f"a mixture model of the {len(choice.clusters.columns)} commonest codes that allows for each "
        "patient's level of health-care use, and counts once a few codes that go only with one another"
    )
    assignment = (
        f"The clusters were refined on training patients by {mixture}."
        if settings.refine
        else f"Patients went to the nearest latent centre, and clusters were scored by {mixture}."
    )
    rule = (
        f"k was fixed at {settings.k.min}."
        if settings.k.min == settings.k.max
        else f"k was raised from {settings.k.min}, at most to {settings.k.max}, until the validation "
        "log-likelihood levelled off (within one standard error of the best). Up to there, the largest "
        f"k was chosen whose clusters all held {settings.min_cluster_share:.1%} of training patients "
        f"and {MIN_CLUSTER_ROWS} rows, and were distinct: of any two, each had three codes twice as "
        "common as in the other, or three codes differed fourfold (five, if most patients of both had "
        "the same two codes), always by at least 10 points and allowing for the number of codes. If "
        "there was none, no clusters were claimed, and patients were cut into strata by their number "
        "of codes."
    )
    return (
        f"Patients were split into training, validation and test sets, and described by the presence "
        f"of {n_codes:,} codes. {copies}Denoising autoencoders "
        f"({_listed(settings.noise).replace('_', ' ')}; "
        f"{_listed(settings.noise_level)} features corrupted; latent size "
        f"{_listed(settings.latent_size)}) were trained with Adam and early stopping on up to "
        f"{settings.sample:,} training patients{balanced}. The network whose clusters best predicted "
        f"validation patients' codes was kept ({design.noise.replace('_', ' ')}, level "
        f"{design.noise_level}, latent size {design.latent_size}{further}), and its latent space was "
        f"clustered by {ALGORITHM_NAMES[choice.algorithm]}. {assignment} {rule} The whole "
        f"procedure was repeated {settings.repeats} times, each with a new sample and network, its own "
        "choice of k, and a third of the training patients held out. The single population had levels "
        f"of use and graded traits. {verdict.METHODS} A cluster's stability is its mean Jaccard index, "
        "among test patients, with its partner in the refits. The map is t-SNE (perplexity "
        f"{settings.perplexity:g}) of the latent space and the membership probabilities. After "
        "Chushig-Muzo et al. (2022)."
    )


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
