"""Steering a tree by clicks. The tree lives in the server until it is saved."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from cohortatlas.app.analyses import Analysis
from cohortatlas.app.forms import Form
from cohortatlas.app.tree.saving import save_keeping
from cohortatlas.app.tree.star import star
from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.fit.guide import credible
from cohortatlas.methods.guided_tree.model import Model
from cohortatlas.methods.guided_tree.report.rules import in_words, rule
from cohortatlas.methods.guided_tree.steering import Steering
from cohortatlas.methods.guided_tree.training import Training
from cohortatlas.methods.guided_tree.tree import Address, Node, Question, Tree, leaves


class TreePage:
    """The page of one analysis's tree, with the history of its edits."""

    template = "tree.html"

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: Analysis) -> None:
        self.model: Model = analysis.model()
        self.training = analysis.work(Training, "training")
        asked = {node.question.feature for node in self.model.nodes if node.question}
        is_same = np.bincount(self.training.classes).tolist() == self.model.tree[()].counts
        if not is_same or not asked <= set(self.training.features.index):
            raise analysis.outdated()
        self.file = analysis.results.parent / f"{analysis.name}.decisions.yaml"
        self.history: list[Tree] = [self.model.tree]
        self.saved = self.model.tree

    def respond(self, form: Form) -> dict[str, Any]:
        """Carry out the form's action, and return what the template shows."""
        # Addresses, unlike numbers, mean the same patients in a second tab.
        named = {self.name(address): address for address in self.history[-1]}
        address = named.get(form.get("select") or form.get("at", "[]"))
        shown: dict[str, Any] = {}
        try:
            if address is None:
                raise InputError("That node is no longer in the tree. Choose another.")
            shown["notice"] = self._act(form, address)
        except InputError as error:
            shown["problem"] = error
        tree, address = self.history[-1], address or ()
        while address not in tree:
            address = address[:-1]
        view = self._steering().view(address)
        return shown | {
            "tree": tree,
            "node": tree[address],
            "rule": rule(tree, address, self.training),
            "star": star(view, self.training.class_names),
            "separation": view.separation,
            "proposals": [(proposal, bool(credible([proposal]))) for proposal in view.proposals],
            "leaves": leaves(tree),
            "decisions": self._decisions(),
        }

    def _act(self, form: Form, address: Address) -> str:
        steering, action = self._steering(), form.text("do")
        if "split" in form or action == "split":
            steering.split(address, form.get("split") or form.text("question"))
        elif action in ("stop", "clear"):
            steering.stop(address)
        elif action == "finish":
            steering.finish()
            if steering.tree == self.history[-1]:
                return "Nothing is open. Clear a node, and the guide can grow that part."
        elif action == "undo" and len(self.history) > 1:
            self.history.pop()
            return ""
        elif action == "save":
            return self._save()
        tree = steering.tree
        if action == "clear":
            tree = tree | {address: replace(tree[address], decided_by=None)}
        if tree != self.history[-1]:
            self.history.append(tree)
        return ""

    def _save(self) -> str:
        kept = save_keeping(self._decisions(), self.file)
        self.saved = self.history[-1]
        earlier = f" The earlier file is now {kept.name}." if kept else ""
        return (
            f"Saved as {self.file}.{earlier} To test this tree, give the analysis "
            f"“decisions: {self.file.name}” in the config, and run again."
        )

    def _decisions(self) -> str:
        """Write the decisions file. Open leaves are told to stop, or the guide would grow them."""
        steering = self._steering()
        for leaf in leaves(steering.tree):
            if leaf.decided_by is None:
                steering.stop(leaf.address)
        return steering.decisions()

    def _steering(self) -> Steering:
        return Steering(self.training, self.model.guide, self.history[-1])

    def name(self, address: Address) -> str:
        """Return the name by which forms refer to a node."""
        return json.dumps(address)

    def words(self, question: Question, yes: bool = True) -> str:
        """Word one answer to a question."""
        return in_words(question, yes, self.training)

    def shares(self, node: Node) -> np.ndarray:
        """Return each class's share of a node, if the classes were equally common."""
        mass = self.training.weights * node.counts
        return mass / mass.sum()
