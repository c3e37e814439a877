"""code_clusters adds a patient who is built, and moves, one code at a time."""

from cohortatlas.app.analyses import Analysis
from cohortatlas.app.forms import Form
from cohortatlas.app.maps.page import MapPage, Subject
from cohortatlas.cohort.names import key
from cohortatlas.errors import InputError, did_you_mean
from cohortatlas.methods.code_clusters.model import Model

MAX_STEPS = 12


class CodeMap(MapPage):
    """The map page of a model that reads codes."""

    template = "code_map.html"
    model: Model

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis)
        known = self.model.vocabulary
        self.labels: dict[str, str] = (known["label"] + " (" + known["system"] + ")").to_dict()
        self.read = set(self.model.keys)
        self._named: dict[str, list[str]] = {}
        for code, label in self.labels.items():
            for name in {key(code), key(label), key(code.partition(":")[2])}:
                self._named.setdefault(name, []).append(code)
        # The first placement is the slow one.
        self.model.place([[]])

    def cluster_names(self) -> list[str]:
        """Return each cluster's number, with the config's name for it or else the model's."""
        names = enumerate(zip(super().cluster_names(), self.model.names, strict=False), 1)
        given = self.glossary.clusters
        return [title if str(n) in given else f"{title}: {own}" for n, (title, own) in names]

    def picked(self, row: int) -> Subject:
        """Return a patient of the cohort, with their codes ready to edit."""
        subject, codes = super().picked(row), self.cohort.codes
        held = codes.vocabulary.index[codes.indices[codes.indptr[row] : codes.indptr[row + 1]]]
        subject.entries = {"codes": held.tolist(), "start": len(held)}
        return subject

    def typed(self, form: Form) -> Subject:
        """Return the patient whom the form's codes describe, with a trail of their additions.

        The codes before `start` came with a picked patient, so the trail begins after them.
        """
        codes, start = form.getlist("code"), form.position("start") or 0
        start -= form.get("remove") in codes[:start]
        codes, problem = [code for code in codes if code != form.get("remove")], ""
        if form.text("do") == "type":
            try:
                codes = list(dict.fromkeys([*codes, self._code_named(form.text("new_code"))]))
            except InputError as error:
                # A slip must not cost the codes entered so far.
                problem = str(error)
        sizes = range(max(min(start, len(codes)), len(codes) - MAX_STEPS), len(codes) + 1)
        steps = self.model.place([codes[:size] for size in sizes])
        subject = self.subject_of(steps.iloc[-1].to_dict())
        names = [f"+{codes[size - 1].partition(':')[2]}" for size in sizes[1:]]
        subject.trail = list(zip(["start", *names], steps[["x", "y"]].to_numpy(), strict=True))
        subject.entries = {"codes": codes, "start": start, "problem": problem}
        return subject

    def _code_named(self, text: str) -> str:
        found = self._named.get(key(text), [])
        if len(found) > 1:
            raise InputError(f"'{text}' could be {' or '.join(found)}. Write one of these.")
        if not found:
            hint = did_you_mean(text, self.labels) or " Choose one from the list."
            raise InputError(f"No training patient has the code '{text}'.{hint}")
        return found[0]
