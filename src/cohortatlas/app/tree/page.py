"""Steering a tree by clicks."""

import json
import re
from typing import Any

import numpy as np

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.finder import Finder, aliases_of
from cohortatlas.app.forms import Form
from cohortatlas.app.tree.draft import Draft
from cohortatlas.app.tree.star import star
from cohortatlas.errors import InputError
from cohortatlas.io.typed import typed_number
from cohortatlas.methods.guided_tree.fit.guide import credible
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.report.rules import in_words, rule
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Address, Question, leaves

DRAFTS = "_drafts"
EDITS = ("ask", "split", "stop", "clear", "finish", "undo", "redo", "load", "save")
STALE = (
    "Nothing was done, because the tree had changed since you saw it, perhaps in another tab. "
    "This is the tree as it stands."
)
_THRESHOLD = re.compile(r"(.+?)\s*([<>]=?|[≥≤])\s*([−+-]?[\d.,]+)")


class TreePage:
    """The page of one analysis's tree."""

    template = "tree.html"
    search_field, search_action = "question", "split"

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: PublishedAnalysis) -> None:
        self.model: Model = analysis.model()
        training = self.training = analysis.work(Training, "training")
        asked = {node.question.feature for node in self.model.nodes if node.question}
        is_same = np.bincount(training.classes).tolist() == self.model.tree[()].counts
        if not is_same or not asked <= set(training.features.index):
            raise analysis.outdated()
        labels = training.features.sort_values("gain", ascending=False, kind="stable")["label"]
        self.finder = Finder(
            labels.map(analysis.glossary.phrase).to_dict(),
            training.cohort.spec,
            aliases_of(training.cohort, analysis.glossary),
        )
        self.draft = Draft(
            self.model,
            training,
            analysis.private.with_name(DRAFTS) / f"{analysis.name}.yaml",
            analysis.results.parent / f"{analysis.name}.decisions.yaml",
        )

    def respond(self, form: Form) -> dict[str, Any]:
        """Carry out the form's action, and return what the template shows."""
        name = form.target if form.action == "select" else form.text("at")
        address = next((at for at in self.draft.tree if self.name(at) == name), ())
        shown: dict[str, Any] = {"notice": ""}
        try:
            if form.action in EDITS:
                if form.text("version") != self.draft.version:
                    raise InputError(STALE)
                shown["notice"] = self._edit(form, address)
        except InputError as error:
            shown["problem"] = error
        tree = self.draft.tree
        while address not in tree:
            address = address[:-1]
        form.set("at", self.name(address))
        view = self.draft.steering().view(address)
        return shown | {
            "tree": tree,
            "node": tree[address],
            "rule": rule(tree, address, self.training),
            "star": star(view, self.training.class_names),
            "separation": view.separation,
            "proposals": [(proposal, bool(credible([proposal]))) for proposal in view.proposals],
            "leaves": leaves(tree),
        }

    def _edit(self, form: Form, address: Address) -> str:
        """Change or save the tree, and return anything that the user should be told."""
        draft, steering = self.draft, self.draft.steering()
        match form.action:
            case "undo" | "redo":
                draft.move(1 if form.action == "redo" else -1)
                return ""
            case "save":
                return self._save()
            case "load":
                return self._load(form.target)
            case "ask":
                try:
                    steering.split(address, self._spelled(form.target))
                    form.set("question", "")
                except InputError as error:
                    form.mistakes["question"] = str(error)
            case "split":
                steering.split(address, form.target)
            case "stop":
                steering.stop(address)
            case "clear":
                steering.clear(address)
            case "finish":
                steering.finish()
                if steering.tree == draft.tree:
                    return "Nothing is open. Clear a node, and the guide can grow that part."
        draft.adopt(steering.tree)
        return ""

    def _spelled(self, text: str) -> str:
        """Return a typed question as a decisions file would have it."""
        if text not in self.finder.labels and (parts := _THRESHOLD.fullmatch(text)):
            name, sign, value = parts.groups()
            return f"{self._spelled(name)} {sign} {typed_number(value)!r}"
        found = self.finder.resolve(text)
        if len(found) == 1 and found[0] in self.finder.labels:
            return found[0]
        if not re.search("[=<>≥≤]", text) and (alike := self.finder.search(text)):
            raise InputError(
                f"'{text}' names no single feature. Choose from the list, or write a name in "
                f"full, such as '{self.finder.labels[alike[0]]}'."
            )
        if not text:
            raise InputError("Write a code, a title or a column.")
        return text

    def _save(self) -> str:
        kept, file = self.draft.save(), self.draft.saved_file
        earlier = f" The earlier file is now {kept.name}." if kept else ""
        return (
            f"Saved as {file}.{earlier} To test this tree, give the analysis "
            f"“decisions: {file.name}” in the config, and run again."
        )

    def _load(self, name: str) -> str:
        if not name:
            self.draft.adopt(self.model.tree)
            return "This is the pipeline's tree."
        if not (path := next((p for p in self.draft.saved_files() if p.name == name), None)):
            raise InputError(f"{name} is no longer there.")
        self.draft.load(path)
        return f"This is the tree of {name}."

    def name(self, address: Address) -> str:
        """Return the name by which forms refer to a node."""
        return json.dumps(address)

    def answer(self, question: Question, yes: bool) -> str:
        """Name one side of a split, and say if those without a value go there."""
        values = self.training.values(question.feature)
        takes_unknown = yes == question.gaps_to_yes and np.isnan(values).any()
        return ("yes" if yes else "no") + (" or unknown" if takes_unknown else "")

    def words(self, question: Question, yes: bool = True) -> str:
        """Word one answer to a question."""
        return in_words(question, yes, self.training)
