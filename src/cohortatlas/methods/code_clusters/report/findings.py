"""The method's answer in words and numbers."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

from cohortatlas.clustering.gaps import ERROR_RATE
from cohortatlas.cohort.cohort import Cohort
from cohortatlas.cohort.study import Study
from cohortatlas.describe.clusters import agreement_text, unstable_clusters
from cohortatlas.describe.findings import Findings
from cohortatlas.describe.marks import counted, scored
from cohortatlas.methods.code_clusters.fit.candidates import MARGIN
from cohortatlas.methods.code_clusters.fit.choice import DISSOLVED, Choice
from cohortatlas.methods.code_clusters.fit.evidence import BLURRED, MAX_NEGLIGIBLE, NEGLIGIBLE
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.model import Map, Model
from cohortatlas.methods.code_clusters.report.evaluation import Evaluation, evaluate
from cohortatlas.methods.code_clusters.report.tables import descriptions, evidence, marked_names
from cohortatlas.methods.code_clusters.settings import MethodSettings
from cohortatlas.settings.shared import Span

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
    evaluation = evaluate(study, representations, maps, choice, settings)
    names, preferred = marked_names(study, model), preferred_ks(choice)
    summary = {
        "n_clusters": choice.k,
        "cluster_names": names,
        **asdict(representations.design),
        "algorithm": choice.algorithm,
        "gap_p": choice.gap_p,
        "by_index_codes": choice.is_indexed,
        **{f"k_by_{index}": k for index, k in preferred.items()},
        **{name: scored(score, evaluation.n_people) for name, score in evaluation.scores.items()},
    }
    tables = [
        *descriptions(study, model, names, evaluation, settings.group),
        *evidence(study, representations, choice, evaluation),
    ]
    return Findings(
        _answer(names, evaluation, study.cohort, settings.k),
        [*_trust(choice, evaluation, settings), *_disagreement(preferred, choice.k)],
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


def _answer(names: list[str], evaluation: Evaluation, cohort: Cohort, k: Span) -> str:
    if len(names) == 1 and k.min > 2:
        return (
            f"No clusters were found at k = {k.min} to {k.max}. There may be fewer: lower the "
            "smallest `k` to find out."
        )
    if len(names) == 1:
        return (
            "No clusters were found. These patients' codes are best read as one population, whose "
            "members differ in how many codes they have."
        )
    people = cohort.people.max() + 1
    rows = f"{counted(len(cohort), people)} {'patients' if people == len(cohort) else 'visits'}"
    listed = "; ".join(f"({n}) {name}" for n, name in enumerate(names[:MAX_NAMED], start=1))
    lead = "They are" if len(names) <= MAX_NAMED else "The largest are"
    return (
        f"In all, {rows} fall into {len(names)} clusters. {lead}: {listed}. Refits "
        "to new samples agree with the clusters on test patients with "
        f"{agreement_text(evaluation.scores, 'refit_ari', evaluation.n_people)}."
    )


def _trust(choice: Choice, evaluation: Evaluation, settings: MethodSettings) -> Iterator[str]:
    is_fixed = settings.k.min == settings.k.max
    if choice.is_indexed:
        yield (
            "Held-out patients confirm that codes go together, but these patients shade into one "
            "another, so the clusters are useful divisions and not natural kinds. Each but one holds "
            "the patients with an index code; a patient with several goes to the rarest. "
            "`index_codes: false` gives the mixture's classes instead."
        )
    elif choice.has_gap:
        yield (
            "Held-out patients confirm that there are clusters. One population "
            f"would show this less than {ERROR_RATE:.0%} of the time, after the search over k."
        )
    elif is_fixed:
        yield "The config fixes k. Held-out patients do not confirm that there are any clusters."
    else:
        yield (
            "Subtypes that overlap heavily, are very small, or differ in fewer than three codes "
            "would not be detected."
        )
    if choice.k == settings.k.max and not is_fixed:
        yield "The largest k tried was chosen, so a wider range may find more clusters."
    yield from unstable_clusters(evaluation.jaccard)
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
    further = f", a further layer of {design.hidden_size}" if design.hidden_size else ""
    mixture = (
        f"a mixture model of the {len(choice.clusters.columns)} commonest codes that allows for each "
        "patient's level of health-care use"
    )
    assignment = (
        f"The clusters were refined on training patients by {mixture}."
        if settings.refine
        else f"Patients went to the nearest latent centre, and clusters were scored by {mixture}."
    )
    lowered = ", then lowered likewise by the classification likelihood" * settings.refine
    rule = (
        f"k was fixed at {settings.k.min}."
        if settings.k.min == settings.k.max
        else f"Of k = {settings.k.min} to {settings.k.max}, leaving out any with a cluster below "
        f"{settings.min_cluster_share:.1%} of patients, with two nearly alike, or with some that "
        f"dissolved in refits (mean overlap of {DISSOLVED} or less with the best match at any k "
        f"within {MARGIN}) and no greater lead of lasting "
        "over dissolved clusters than a smaller k had, the "
        "smallest was chosen whose validation log-likelihood was within one standard error, or "
        f"{NEGLIGIBLE:.0%} of the gain (at most {MAX_NEGLIGIBLE}), of the best{lowered}, "
        "but not below any k whose clusters were all clearly distinct and well recovered. "
        "It was accepted only if held-out "
        "patients confirmed a cluster "
        f"(Bonferroni-corrected at {ERROR_RATE:.0%})."
    )
    if choice.is_indexed:
        rule += (
            f" Giving each validation patient one class kept under {BLURRED:.0%} of the mixture's gain "
            "in log-likelihood at its most predictive k, so its classes were replaced by clusters of "
            "one index code each, which had a higher classification likelihood. "
            "Index codes were added one at a time on "
            "training patients, a patient with several went to the rarest, and their number was "
            "chosen by validation log-likelihood as before."
        )
    return (
        f"Patients were split into training, validation and test sets, and described by the presence "
        f"of {n_codes:,} codes. Denoising autoencoders ({_listed(settings.noise).replace('_', ' ')}; "
        f"{_listed(settings.noise_level)} features corrupted; latent size "
        f"{_listed(settings.latent_size)}) were trained with Adam and early stopping on up to "
        f"{settings.sample:,} training patients{balanced}. The network whose clusters best predicted "
        f"validation patients' codes was kept ({design.noise.replace('_', ' ')}, level "
        f"{design.noise_level}, latent size {design.latent_size}{further}), and its latent space was "
        f"clustered by {ALGORITHM_NAMES[choice.algorithm]}. {assignment} {rule} Stability was "
        f"measured on test patients over {settings.repeats} refits to new samples, as each "
        "cluster's mean Jaccard index with its partner at the same k. The map is t-SNE "
        f"(perplexity {settings.perplexity:g}). After Chushig-Muzo et al. (2022)."
    )


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))
