"""The tables of the tree, its features and its plots."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cohortatlas.cohort.study import Study
from cohortatlas.describe.findings import Count, Estimate, Table, formula_name
from cohortatlas.describe.labels import Labels
from cohortatlas.describe.maps import binned_map, map_table
from cohortatlas.describe.marks import named
from cohortatlas.describe.rates import rate_counts, rate_rows
from cohortatlas.methods.guided_tree.features import catalogue, read_features
from cohortatlas.methods.guided_tree.fit.projection import people_who_differ
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.report.rules import in_words, rule
from cohortatlas.methods.guided_tree.report.score_tables import settled
from cohortatlas.methods.guided_tree.steering import View
from cohortatlas.methods.guided_tree.training import Training, class_positions
from cohortatlas.methods.guided_tree.tree import Address, route
from cohortatlas.stats.counting import people_in, shares

COMMONEST = 3
MAX_PURITY_RANGE = 0.05
"""If suppressed counts leave a purity more open than this, its estimate is given instead."""


class TreeTables:
    """Builds the tables, marking each name from the data with the people who have it."""

    def __init__(self, study: Study, training: Training, model: Model, group: str) -> None:
        self.study, self.training, self.model = study, training, model
        labels = Labels(study.cohort)
        self.class_names = [labels.category(group, name) for name in model.class_names]
        self._classes = class_positions(study.cohort, group, model.class_names)
        coding = training.coding.one_hot()
        holders = Labels(training.cohort).holders_of_features(coding)
        self._holders = dict(zip(catalogue(coding).index, holders, strict=True))
        for name, column in training.features.query("kind == 'rank'")["variable"].items():
            self._holders[name] = self._holders[f"{column} ={str(name)[len(column) + 3 :]}"]
        self._reached = route(model.tree, training.values, len(training.classes))
        self._behind_question = self._people_behind_questions()
        self.nodes = self._nodes()

    def of_tree(self, stability: pd.DataFrame) -> Iterator[Table]:
        """Yield `rules`, `splits`, `features_by_level`, `nodes` and `screening`."""
        nodes, model = self.nodes.rows, self.model
        is_leaf = nodes["feature"].isna()
        rules = [
            rule(model.tree, node.address, self.training, self._marked)
            for node in model.nodes
            if not node.question
        ]
        shown = ["node", "rule", "predicted", "patients", "purity", "rate", "rate_low", "rate_high"]
        yield replace(
            self.nodes,
            name="rules",
            caption="The tree as rules; exactly one applies to each patient. `rate` is the predicted "
            "class's real share of the leaf's training patients, with its 95% interval. `purity` is "
            "its share if the classes were equally common, and is approximate in small leaves.",
            rows=nodes[is_leaf].assign(rule=rules)[[*shown, *nodes.filter(regex="^_")]],
            counts=tuple(c for c in self.nodes.counts if not c.column.startswith("patients: ")),
            on_page=True,
        )
        shown = ["node", "level", "feature", "question", "decided_by", "_people_node"]
        yield Table(
            "splits",
            "The share of resamples of a node's training patients in which its feature is the guide's "
            "first proposal, and in which it is among the proposals.",
            nodes.loc[~is_leaf, shown].join(stability, on="node"),
            estimates=(Estimate(tuple(stability), "_people_node"),),
        )
        yield self._features_by_level()
        yield self.nodes
        screened = self.training.features.loc[self.training.axes, ["label", "gain"]].round(3)
        yield Table(
            "screening",
            "The screened features, with their entropy gain in bits.",
            self._of_features(screened.reset_index(names="feature"), ()),
            estimates=(Estimate(("gain",), "_holders"),),
            rows_rest_on="_holders",
            on_page=False,
        )

    def presence(self) -> Table:
        """Return the rates of the commonest features among all patients, as in the paper."""
        features, cohort = _commonest(self.training), self.study.cohort
        values = read_features(self.training.coding, cohort, features).T if features else ()
        by_class = [self._classes == c for c in range(len(self.class_names))]
        rates = [rate_rows(column, by_class, cohort.people) for column in values]
        rates = rates or [rate_rows(np.empty(0), [], cohort.people)]
        keys = pd.MultiIndex.from_product([features, self.class_names], names=["feature", "class"])
        rows = keys.to_frame(index=False).join(pd.concat(rates, ignore_index=True))
        rows.insert(1, "label", rows["feature"].map(self.training.features["label"]))
        return Table(
            "presence",
            "How many patients of each class have the commonest features.",
            self._of_features(rows.rename(columns={"events": "patients"}), ()),
            rate_counts("patients"),
            rows_rest_on="_holders",
            on_page=False,
        )

    def of_stars(self, views: dict[int, View]) -> Iterator[Table]:
        """Yield `star_axes` and `star_cells`, from the views of nodes by their numbers."""
        axes, cells, people = [], [], self.training.cohort.people
        for number, view in views.items():
            along = dict(zip(("separation_x", "separation_y"), view.separation, strict=True))
            vectors = view.axes.assign(node=number, **along).round(3)
            axes.append(self._of_features(vectors, self.model.nodes[number - 1].address))
            classes = pd.Index(self.model.class_names).get_indexer(view.points["class"])
            binned = binned_map(view.points[["x", "y"]].to_numpy(), people[view.rows], classes)
            binned["class"] = [self.class_names[position] for position in binned.pop("cluster")]
            cells.append(binned.assign(node=number))
        caption = "The star-coordinates axes of the root and of each split node."
        rows = pd.concat(axes, ignore_index=True)
        yield Table("star_axes", caption, rows, rows_rest_on="_holders", on_page=False)
        caption = "Cells of the star-coordinates plots, with their commonest class."
        yield map_table("star_cells", caption, pd.concat(cells, ignore_index=True))

    def _people_behind_questions(self) -> dict[Address, int]:
        """Count the people on each question's smaller side: a cut near a few tells their values."""
        behind = {}
        for node in self.model.nodes:
            if question := node.question:
                is_known = ~np.isnan(self.training.values(question.feature))
                sides = (self._reached[child] for child in node.children())
                people = [people_in(s[is_known[s]], self.training.cohort.people) for s in sides]
                behind[node.address] = min(*people, self._holders[question.feature])
        return behind

    def _marked(self, address: Address, text: str) -> str:
        return named(text, self._behind_question[address])

    def _of_features(self, rows: pd.DataFrame, address: Address) -> pd.DataFrame:
        """Mark `feature` and `label`, and add the `_holders` on whom each rests at a node."""
        here = self._reached[address]
        people = self.training.people(here)
        behind = {
            name: min(
                self._holders[name], people_who_differ(self.training.values(name)[here], people)
            )
            for name in rows["feature"].unique()
        }
        holders = np.array([behind[name] for name in rows["feature"]], int)
        marked = {
            c: pd.array(list(map(named, rows[c], holders)), "str") for c in ("feature", "label")
        }
        return rows.assign(**marked, _holders=holders)

    def _nodes(self) -> Table:
        model, training, people = self.model, self.training, self.training.cohort.people
        numbers = {node.address: number for number, node in enumerate(model.nodes, 1)}
        reached = [self._reached[address] for address in numbers]
        counts = np.array([node.counts for node in model.nodes])
        predicted = np.array([node.predicted(model.weights) for node in model.nodes])
        asked = [(node.address, node.question) for node in model.nodes]
        by_class = np.array(
            [
                [people_in(rows[training.classes[rows] == c], people) for rows in reached]
                for c in range(counts.shape[1])
            ]
        )
        mass, each = counts * model.weights, np.arange(len(counts))
        columns = {
            "node": list(numbers.values()),
            "parent": pd.array([numbers[at[:-1]] if at else None for at in numbers], "Int64"),
            "level": [len(at) + 1 for at in numbers],
            "feature": [q and self._marked(at, q.feature) for at, q in asked],
            "question": [q and self._marked(at, in_words(q, True, training)) for at, q in asked],
            "decided_by": [node.decided_by for node in model.nodes],
            "predicted": [self.class_names[position] for position in predicted],
            "purity": (mass[each, predicted] / mass.sum(axis=1)).round(3),
            "patients": counts.sum(axis=1),
            "_people_node": [people_in(rows, people) for rows in reached],
            "_people_predicted": by_class[predicted, each],
            "_predicted": predicted,
            "_unit": 1,
        }
        declared = [Count("patients", "_people_node"), *rate_counts("_events", "_n")]
        for c, name in enumerate(self.class_names):
            columns |= {f"_people {c}": by_class[c], f"_people root {c}": by_class[c, 0]}
            for column in (f"patients: {name}", f"_count {c}"):
                columns[column] = counts[:, c]
                declared.append(Count(column, f"_people {c}"))
            columns[f"_root {c}"] = counts[0, c]
            declared.append(Count(f"_root {c}", f"_people root {c}"))
        return Table(
            "nodes",
            "Each node's training patients, its no side before its yes side.",
            pd.DataFrame(columns).join(self._real_rates(predicted)),
            tuple(declared),
            (Estimate(("purity",), "_people_predicted", "_unit"),),
            formula=formula_name(purity_from_counts),
            on_page=False,
        )

    def _real_rates(self, predicted: np.ndarray) -> pd.DataFrame:
        """Return each node's rate of its class, among all training rows even if some were not drawn."""
        rows = self.study.rows("train")
        rows = rows[self._classes[rows] >= 0]
        cohort, classes = self.study.cohort.take(rows), self._classes[rows]
        reached = route(self.model.tree, self.model.asked_values(cohort).__getitem__, len(rows))
        rates = []
        for node, position in zip(self.model.nodes, predicted, strict=True):
            here = np.zeros(len(rows), bool)
            here[reached[node.address]] = True
            rates.append(rate_rows((classes == position).astype(float), [here], cohort.people))
        return pd.concat(rates, ignore_index=True).rename(columns={"n": "_n", "events": "_events"})

    def _features_by_level(self) -> Table:
        levels: dict[str, dict[int, int]] = {}
        for node in sorted(self.model.nodes, key=lambda node: len(node.address)):
            if node.question:
                found, level = levels.setdefault(node.question.feature, {}), len(node.address) + 1
                found[level] = max(found.get(level, 0), self._behind_question[node.address])
        rows = [
            (
                named(feature, people := max(found.values())),
                named(self.training.features.at[feature, "label"], people),
                ", ".join(named(str(level), behind) for level, behind in found.items()),
                people,
            )
            for feature, found in levels.items()
        ]
        return Table(
            "features_by_level",
            "The features that the tree asks about, and at which levels; the root is level 1.",
            pd.DataFrame(rows, columns=["feature", "label", "levels", "_people"]),
            rows_rest_on="_people",
            paper="Table 7",
        )


def purity_from_counts(least: pd.DataFrame, most: pd.DataFrame) -> pd.DataFrame:
    """Return each node's purity, wherever the counts' bounds settle it, and its class.

    A node whose size is suppressed gets neither, since its class is that of its few patients.
    """
    (count_low, root_low), (count_high, root_high) = (
        [bound.filter(regex=f"^_{part} ").to_numpy(float) for part in ("count", "root")]
        for bound in (least, most)
    )
    light, heavy = shares(count_low, root_high), shares(count_high, root_low)
    is_predicted = least[["_predicted"]].to_numpy() == np.arange(light.shape[1])
    worst, best = np.where(is_predicted, light, heavy), np.where(is_predicted, heavy, light)
    low, high = (shares(side[is_predicted], side.sum(axis=1)) for side in (worst, best))
    purity = settled(low, high, MAX_PURITY_RANGE).round(2)
    columns = pd.DataFrame({"purity": purity, "predicted": least["predicted"]})
    return columns.where(least["patients"] == most["patients"], axis=0)


def _commonest(training: Training) -> list[str]:
    """Pick screened yes/no features that are never missing: a few codes a system, or else columns."""
    screened = training.features.loc[training.axes]
    screened = screened.assign(rate=training.matrix @ training.weights[training.classes])
    screened = screened[screened["is_yes_no"]].dropna().sort_values("rate", ascending=False)
    codes = screened[screened["kind"] == "code"]
    if codes.empty:
        return screened.index[: 2 * COMMONEST].tolist()
    by_system = codes.groupby([code.partition(":")[0] for code in codes.index], sort=False)
    return [code for _, system in by_system for code in system.index[:COMMONEST]]
