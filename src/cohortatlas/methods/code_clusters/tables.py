"""The method's tables. Scores are from held-out patients, descriptions from the whole cohort."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Basis, Count, Table
from cohortatlas.describe.maps import binned_map, cell_size, map_table
from cohortatlas.describe.table_one import BOX_QUANTILES, quantiles
from cohortatlas.methods.code_clusters.choice import Choice
from cohortatlas.methods.code_clusters.evaluation import Evaluation
from cohortatlas.methods.code_clusters.model import Model
from cohortatlas.methods.code_clusters.profiles import (
    MIN_PROFILE_PATIENTS,
    Division,
    commonest,
    correlations,
)
from cohortatlas.results.characteristics import behind_quantiles, quantile_bases
from cohortatlas.results.counts import fewest
from cohortatlas.results.disclosure import disclose_table
from cohortatlas.results.overlap import numbered, people_in
from cohortatlas.stats.counting import cross_count
from cohortatlas.stats.intervals import proportion


def descriptions(
    study: Study, model: Model, jaccard: np.ndarray, group: str | None
) -> Iterator[Table]:
    cohort = study.cohort
    codes = cohort.codes.select(model.keys)
    people = numbered(cohort.identity["person"])
    numbers = list(range(1, model.n_clusters + 1))
    labels, training = model.clusters.labels(codes), study.rows("train")
    clusters = Division("cluster", numbers, labels, codes, people, training)
    read = model.vocabulary.iloc[: model.n_read].rename_axis("code").reset_index()
    listed = read[codes.sum(axis=0) >= MIN_PROFILE_PATIENTS].sort_values("code")

    yield _clusters(clusters, people, model.names, jaccard)
    yield (profiles := _profiles(clusters.profiles(listed), "cluster", "Figures 4 to 7"))
    yield _synthetic_patients(model, public := disclose_table(profiles).rows)
    if cohort.age_column:
        yield _ages(clusters, cohort.numbers(cohort.age_column))
    if group:
        classes = cohort.labels(group).remove_unused_categories()
        values, labels = list(classes.categories), classes.codes.astype(int)
        groups = Division("group", values, labels, codes, people, training, clusters)
        rows = groups.profiles(listed)
        yield _profiles(rows, "group", "Figure 1", _exposed(model, public, rows["code"]))
        # Their margins would give away the size of a very small cluster or group.
        smallest = fewest(np.r_[clusters.people, groups.people])
        yield _clusters_by_group(clusters, groups, smallest)
        if len(r := correlations(clusters, groups, read["system"])):
            yield Table(
                "profile_correlations",
                "Pearson correlation between each cluster's and each group's code profile.",
                r.assign(smallest=smallest),
                bases=(Basis("smallest"),),
                paper="Tables 2 and 4",
                on_page=False,
            )


def _clusters(
    clusters: Division, people: np.ndarray, names: list[str], jaccard: np.ndarray
) -> Table:
    share, low, high = np.transpose(
        [proportion(clusters.labels == c, people) for c in range(len(names))]
    )
    shares = {"share": share, "share_low": low, "share_high": high}
    columns = {"cluster": clusters.values, "name": names, "n": clusters.sizes, **shares}
    return Table(
        "clusters",
        "Clusters in the whole cohort, with 95% intervals. Jaccard is the mean overlap, among test "
        "patients, with the best match in a refit to a new sample, at this k or a nearby one.",
        # In full, a ratio of two counts would give both away.
        pd.DataFrame(columns | {"jaccard": jaccard.round(2), "people": clusters.set_apart}),
        (Count("n", rates=tuple(shares), people="people"),),
    )


def _exposed(model: Model, public: pd.DataFrame, codes: pd.Series) -> pd.Series:
    """Which are index codes whose totals would give away their holders in other clusters.

    All of a cluster have its index code, so withholding that count hides no other.
    """
    own = public["cluster"].map(
        {label + 1: model.keys[column] for label, column in model.clusters.indexed().items()}
    )
    return codes.isin(public.loc[(public["code"] == own) & public["count"].isna(), "code"])


def _profiles(rows: pd.DataFrame, by: str, paper: str, exposed: pd.Series | bool = False) -> Table:
    totals = (("code",),)
    return Table(
        f"{by}_profiles",
        f"Patients with each code, by {by}, and the ranks of the commonest among training patients.",
        # A count that sets one person apart is withheld.
        rows.assign(sets_apart=np.where(exposed, 1, 0)),
        (
            Count("n", people="people"),
            Count("count", of="n", rates=("rate",), adds_up_within=totals, people="sets_apart"),
        ),
        paper=paper,
        on_page=False,
    )


def _synthetic_patients(model: Model, profiles: pd.DataFrame) -> Table:
    """From disclosed profiles, since a code's rank would tell of its withheld count."""
    top = commonest(profiles, "cluster")
    rows, patients = [], []
    for (cluster, system), ranked in top.groupby(["cluster", "system"]):
        keys = ranked["code"].tolist()
        for step, label in enumerate(ranked["label"], start=1):
            for kind, held in (("simple", keys[step - 1 : step]), ("complex", keys[:step])):
                rows.append((cluster, system, kind, step, label))
                patients.append(held)
    table = pd.DataFrame(rows, columns=["cluster", "system", "kind", "step", "label"])
    # A place for no patient at all keeps the columns where no code is common enough.
    placed = model.place(patients or [[]]).iloc[: len(table)]
    return Table(
        "synthetic_patients",
        "Invented patients with one of a cluster's commonest codes (simple), or with that code and "
        "all commoner ones (complex), and where they fall.",
        table.assign(x=placed["x"].round(1), y=placed["y"].round(1), falls_in=placed["cluster"]),
        paper="Figure 8",
        on_page=False,
    )


def _ages(clusters: Division, ages: np.ndarray) -> Table:
    members = [
        (clusters.labels == label) & ~np.isnan(ages) for label in range(len(clusters.values))
    ]
    rows = [
        (value, *quantiles(ages[inside], BOX_QUANTILES))
        for value, inside in zip(clusters.values, members, strict=True)
    ]
    people = np.array([people_in(inside, clusters.person) for inside in members])
    behind = behind_quantiles(people, BOX_QUANTILES)
    return Table(
        "ages",
        "Percentiles of age by cluster. Age played no part in forming the clusters.",
        pd.DataFrame(rows, columns=["cluster", *BOX_QUANTILES]).assign(**behind),
        bases=quantile_bases(BOX_QUANTILES),
        paper="Figures 4b and 6b",
        on_page=False,
    )


def _clusters_by_group(clusters: Division, groups: Division, smallest: int) -> Table:
    cells = pd.MultiIndex.from_product([clusters.values, groups.values], names=["cluster", "group"])
    n = cross_count(clusters.labels, groups.labels, *cells.levshape).ravel()
    rows = pd.DataFrame({"n": n}, cells).reset_index()
    rows["share_of_cluster"] = rows["n"] / rows.groupby("cluster")["n"].transform("sum")
    return Table(
        "clusters_by_group",
        "Patients of each group in each cluster.",
        rows.assign(smallest=smallest),
        (Count("n", rates=("share_of_cluster",), adds_up_within=(("cluster",), ("group",))),),
        (Basis("smallest"),),
        paper="Tables 1 and 3",
    )


def evidence(
    study: Study, grid: pd.DataFrame, choice: Choice, evaluation: Evaluation
) -> Iterator[Table]:
    yield Table(
        "number_of_clusters",
        "The evidence for each k. Gain is the rise in log-likelihood for each validation patient over "
        "one cluster, and the gain of labels is what remains when each patient has one cluster; "
        "distinctness is that of the two most alike clusters; the least Jaccard index is "
        "that of the cluster that refits reproduce worst, among training patients.",
        choice.evidence,
    )
    yield Table(
        "validity_indices",
        "Validity indices of the latent clusters, on the undersampled training patients.",
        choice.indices,
        paper="Figure 3",
        on_page=False,
    )
    yield Table(
        "comparison",
        "Each representation's clusters without refinement, scored on test patients at the chosen k.",
        evaluation.comparison,
        paper="Additional file 1",
    )
    yield Table(
        "grid",
        "Each representation's validation loss, and how much better its clusters predict validation "
        "patients' codes than no clusters do.",
        grid,
        on_page=False,
    )
    yield _maps(evaluation.maps.merge(study.cohort.identity))


def _maps(maps: pd.DataFrame) -> Table:
    cells = []
    for panel, rows in maps.groupby("panel", sort=False):
        points, people = rows[["x", "y"]].to_numpy(), numbered(rows["person"])
        size = cell_size(points, rows["cluster"].to_numpy())
        final, own = (
            binned_map(points, people, rows[c].to_numpy(), size) for c in ("cluster", "own_cluster")
        )
        cells.append(final.assign(own_cluster=own["cluster"], panel=panel))
    caption = (
        "Test patients in each cell of each map, with the commonest final cluster and the commonest "
        "of the representation's own."
    )
    return map_table("maps", caption, pd.concat(cells, ignore_index=True))
