"""code_clusters adds a patient who is built, and moves, one code at a time."""

from typing import Any

from pydantic import TypeAdapter

from cohortatlas.app.analyses import PublishedAnalysis
from cohortatlas.app.entry import Entry
from cohortatlas.app.finder import Finder, aliases_of
from cohortatlas.app.forms import Form, list_text
from cohortatlas.app.maps.page import MapPage, Subject
from cohortatlas.methods.code_clusters.model import Model

MAX_STEPS = 12
_TEXTS = TypeAdapter(list[str])


class CodeMap(MapPage):
    """The map page of a model that reads codes."""

    template = "code_map.html"
    patient_fields = ("codes",)
    search_field, search_action = "new_code", "add"
    model: Model

    @staticmethod
    def suits(model: type) -> bool:
        """Return whether the page can show a model of this class."""
        return issubclass(model, Model)

    def __init__(self, analysis: PublishedAnalysis) -> None:
        super().__init__(analysis)
        self.entry = Entry(analysis, self.model)
        labels, aliases = self.model.vocabulary["label"], aliases_of(self.cohort, analysis.glossary)
        self.finder = Finder(labels.to_dict(), analysis.manifest.cohort, aliases)
        self.read = set(self.model.keys)
        # The first placement is the slow one.
        self.model.place([[]])

    def fields_of(self, row: int) -> dict[str, str]:
        """Return the codes of the patient in this row of the study."""
        return {"codes": list_text(self._codes_in(row))}

    def in_brief(self, form: Form) -> str:
        """Word the typed patient by their codes."""
        return ", ".join(code.partition(":")[2] for code in _codes(form)) or "no codes"

    def respond(self, form: Form) -> dict[str, Any]:
        """Act on the form, and return what the template shows."""
        shown = super().respond(form)
        unfound = {text: self.finder.search(text) for text in form.listed("unfound", _TEXTS)}
        return shown | {"codes": _codes(form), "unfound": unfound}

    def act(self, form: Form) -> None:
        """Add or remove a code. Text that names no single code stays listed, to be settled later."""
        codes, unfound, text = _codes(form), form.listed("unfound", _TEXTS), form.target
        if form.action == "add" and text:
            found = self.finder.resolve(text)
            unfound = [
                own for own in unfound if text != own and text not in self.finder.search(own)
            ]
            form.set_list("codes", list(dict.fromkeys([*codes, *found])))
            form.set_list("unfound", unfound if found else [*unfound, text])
        elif form.action == "remove":
            form.set_list("codes", [code for code in codes if code != text])
            form.set_list("unfound", [own for own in unfound if own != text])
        else:
            super().act(form)
            if "picked" in form.changes and form.action != "recall":
                form.set("unfound", "")

    def typed(self, form: Form) -> Subject:
        """Return the patient whom the form's codes describe, with a trail of those that were added."""
        codes, picked = _codes(form), form.text("picked")
        original = self._codes_in(self.ids.get_loc(picked)) if picked in self.ids else []
        start = next((n for n, code in enumerate(codes) if code not in original), len(codes))
        sizes = range(max(start, len(codes) - MAX_STEPS), len(codes) + 1)
        steps = self.model.place([codes[:size] for size in sizes])
        subject = self.subject_of(steps.iloc[-1].to_dict())
        subject.warnings += self.entry.doubts({}, codes)
        names = [f"+{codes[size - 1].partition(':')[2]}" for size in sizes[1:]]
        if names:
            subject.trail = list(zip(["start", *names], steps[["x", "y"]].to_numpy(), strict=True))
        return subject

    def _codes_in(self, row: int) -> list[str]:
        codes = self.cohort.codes
        held = codes.indices[codes.indptr[row] : codes.indptr[row + 1]]
        return codes.vocabulary.index[held].tolist()


def _codes(form: Form) -> list[str]:
    return [code for code in dict.fromkeys(form.listed("codes", _TEXTS)) if ":" in code]
