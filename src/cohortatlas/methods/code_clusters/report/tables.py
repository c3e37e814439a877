"""The method's tables. Scores are from held-out patients, descriptions from the whole cohort."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.clusters import Clustering
from cohortatlas.describe.findings import Estimate, Table
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.maps import binned_map, cell_size, map_table
from cohortatlas.describe.marks import named
from cohortatlas.describe.rates import PEOPLE_COLUMNS, people_behind, rate_counts
from cohortatlas.describe.table_one import (
    BOX_QUANTILES,
    people_behind_quantiles,
    quantile_estimates,
    quantiles,
)
from cohortatlas.methods.code_clusters.fit.choice import Choice
from cohortatlas.methods.code_clusters.fit.naming import cluster_names
from cohortatlas.methods.code_clusters.fit.representations import Representations
from cohortatlas.methods.code_clusters.fit.sweep import INDICES
from cohortatlas.methods.code_clusters.model import Model
from cohortatlas.methods.code_clusters.report.evaluation import Evaluation
from cohortatlas.methods.code_clusters.report.profiles import (
    STRATA,
    Partition,
    correlation_table,
    profile_table,
    synthetic_patient_table,
)
from cohortatlas.stats.counting import people_in, people_with


def marked_names(study: Study, model: Model) -> list[str]:
    """Return the model's names of its clusters, with each code marked by its people there."""
    training = study.part("train")
    codes, k = training.codes.select(model.keys), len(model.names)
    labels = model.clusters.labels(codes)
    people = [people_with(codes[labels == c], training.people[labels == c]) for c in range(k)]
    people = [training.codes.behind_labels(model.keys, own) for own in people]

    def mark(title: str, cluster: int, column: int) -> str:
        return named(title, people[cluster][column])

    return cluster_names(codes, labels, k, model.vocabulary["label"].tolist(), mark)


def descriptions(
    study: Study, model: Model, names: list[str], evaluation: Evaluation, group: str | None
) -> Iterator[Table]:
    """Yield the tables that say who is in each cluster, and in each group if there is one."""
    cohort, labels, k = study.cohort, Labels(study.cohort), len(model.names)
    codes, people = cohort.codes.select(model.keys), cohort.people
    clustering = Clustering(cohort, model.clusters.labels(codes), k, "all patients", labels)
    holders = np.array([people_in(inside, people) for inside in clustering.members])
    clusters = Partition(
        "cluster", list(range(1, k + 1)), holders, clustering.clusters, codes, people
    )

    sizes = clustering.sizes(
        {"name": names, "jaccard": evaluation.jaccard, "_tested": evaluation.people},
        STRATA * (model.n_clusters < k),
    )
    # Sizes are of the whole cohort, but stability rests on its test patients alone.
    yield replace(sizes, estimates=(Estimate(("jaccard",), "_tested"),))
    yield profile_table(clusters, model, labels, "Figures 4 to 7")
    yield synthetic_patient_table(clusters, model, labels)
    if cohort.age_column:
        yield _ages(clusters, cohort.numbers(cohort.age_column))
    if group:
        classes = cohort.labels(group).remove_unused_categories()
        holders = np.array([labels.holders_of_category(group, c) for c in classes.categories])
        values = list(map(named, classes.categories, holders))
        groups = Partition("group", values, holders, classes.codes.astype(int), codes, people)
        yield profile_table(groups, model, labels, "Figure 1")
        yield _clusters_by_group(clusters, groups)
        if correlations := correlation_table(clusters, groups, model):
            yield correlations


def _ages(clusters: Partition, ages: np.ndarray) -> Table:
    members = clusters.members & ~np.isnan(ages)
    rows = pd.DataFrame(
        [quantiles(ages[m], BOX_QUANTILES) for m in members], columns=[*BOX_QUANTILES]
    )
    rows.insert(0, "cluster", clusters.values)
    people = np.array([people_in(inside, clusters.people) for inside in members])
    return Table(
        "ages",
        "Percentiles of age by cluster. Age played no part in forming the clusters.",
        rows.assign(
            _spread=pd.Series(ages).std(), **people_behind_quantiles(people, BOX_QUANTILES)
        ),
        estimates=quantile_estimates(BOX_QUANTILES),
        paper="Figures 4b and 6b",
        on_page=False,
    )


def _clusters_by_group(clusters: Partition, groups: Partition) -> Table:
    cells = []
    for cluster, inside in zip(clusters.values, clusters.members, strict=True):
        labels, people = groups.labels[inside], groups.people[inside]
        for label, (group, holders) in enumerate(zip(groups.values, groups.holders, strict=True)):
            in_group = labels == label
            behind = people_behind(in_group, people)
            cells.append((cluster, group, in_group.sum(), len(labels), holders, *behind))
    rows = pd.DataFrame(
        cells, columns=["cluster", "group", "n", "_size", "_holders", *PEOPLE_COLUMNS]
    )
    return Table(
        "clusters_by_group",
        "Patients of each group in each cluster.",
        rows.assign(share_of_cluster=rows["n"] / rows["_size"]),
        rate_counts("n", "_size", ("share_of_cluster",)),
        rows_rest_on="_holders",
        paper="Tables 1 and 3",
    )


def evidence(
    study: Study, representations: Representations, choice: Choice, evaluation: Evaluation
) -> Iterator[Table]:
    """Yield the tables behind the choice of network and k, and the cells of the maps."""
    people = study.cohort.people
    validated = people_in(study.rows("validation"), people)
    yield Table(
        "number_of_clusters",
        "The evidence for each k. Gain is the rise in log-likelihood for each validation patient over "
        "one cluster; distinctness is how many codes tell the two most alike clusters apart.",
        choice.division.evidence.assign(_people=validated),
        estimates=(Estimate(("gain", "distinctness"), "_people"),),
    )
    yield Table(
        "validity_indices",
        "Validity indices of the latent clusters, on the undersampled training patients.",
        choice.indices.assign(_people=people_in(representations.chosen.rows, people)),
        estimates=(Estimate(INDICES, "_people"),),
        paper="Figure 3",
        on_page=False,
    )
    yield Table(
        "comparison",
        "Each representation's clusters without refinement, scored on test patients at the chosen k.",
        evaluation.comparison.assign(_people=evaluation.n_people),
        estimates=(Estimate((*INDICES, "ari_to_final", "ari_to_truth"), "_people"),),
        paper="Additional file 1",
    )
    yield Table(
        "grid",
        "Each representation's validation loss, and how much better its clusters predict validation "
        "patients' codes than no clusters do.",
        representations.grid.assign(_people=validated),
        estimates=(Estimate(("validation_loss", "ward_score", "kmeans_score"), "_people"),),
        on_page=False,
    )
    yield _maps(evaluation.maps)


def _maps(maps: pd.DataFrame) -> Table:
    cells = []
    for panel, rows in maps.groupby("panel", sort=False):
        points, people = rows[["x", "y"]].to_numpy(), rows["person"].to_numpy()
        size = cell_size(points, people, rows["cluster"].to_numpy())
        final, own = (
            binned_map(points, people, rows[c].to_numpy(), size) for c in ("cluster", "own_cluster")
        )
        cells.append(final.assign(own_cluster=own["cluster"], panel=panel))
    caption = (
        "Test patients in each cell of each map, with the commonest final cluster and the commonest "
        "of the representation's own."
    )
    return map_table("maps", caption, pd.concat(cells, ignore_index=True))
