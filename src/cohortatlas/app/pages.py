"""Which pages each analysis has, and drawing them."""

import gc
import re
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

from jinja2 import pass_context
from jinja2.runtime import Context
from starlette.exceptions import HTTPException

from cohortatlas.app import formats
from cohortatlas.app.analyses import PublishedAnalysis, find_analyses
from cohortatlas.app.forms import Form
from cohortatlas.app.maps.codes import CodeMap
from cohortatlas.app.maps.latent import LatentMap
from cohortatlas.app.maps.page import MapPage
from cohortatlas.app.risk.calculator import Calculator
from cohortatlas.app.risk.dashboard import Dashboard
from cohortatlas.app.tabs import Tabs
from cohortatlas.app.tree.page import TreePage
from cohortatlas.errors import InputError
from cohortatlas.models import Model, model_class
from cohortatlas.plots.style import colour
from cohortatlas.plots.text import shorten
from cohortatlas.report.templating import templates_of


class Page(Protocol):
    """One page of the app, opened for an analysis. One with a search box also has a `finder`."""

    template: str

    def __init__(self, analysis: PublishedAnalysis) -> None: ...

    @staticmethod
    def suits(model: type[Model]) -> bool:
        """Return whether the page can show a model of this class."""

    def respond(self, form: Form) -> dict[str, Any]:
        """Act on the form, and return what the template shows."""


PAGES: dict[str, tuple[type[Page], ...]] = {
    "map": (CodeMap, LatentMap, MapPage),
    "calculator": (Calculator,),
    "dashboard": (Dashboard,),
    "tree": (TreePage,),
}
"""Under each title, a model gets the first page that suits it."""


def pages_of(method: str) -> dict[str, type[Page]]:
    """Return the pages that can show a method's models, by title."""
    model = model_class(method)
    suited = {
        title: [page for page in pages if page.suits(model)] for title, pages in PAGES.items()
    }
    return {title: pages[0] for title, pages in suited.items() if pages}


@pass_context
def labelled(context: Context, text: str, of: str | None = None) -> str:
    """Word a name or a rule with the analysis's labels; or, given `of`, a value of that column."""
    glossary = context["analysis"].glossary
    return glossary.value(of, text) if of else glossary.phrase(str(text))


@pass_context
def worded(context: Context, text: str) -> str:
    """Word a name or a rule for reading and not for typing: labelled, and without underscores."""
    return labelled(context, text).replace("_", " ")


@pass_context
def naming(context: Context, text: str, *columns: str) -> str:
    """Word a phrase that is known to name these columns, wherever in it they stand."""
    names = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    return re.sub(rf"(?<!\S)(?:{names})(?!\S)", lambda name: worded(context, name[0]), text)


class Pages:
    """The pages of a results folder. Each loads its model when it is first opened."""

    def __init__(self, results: Path, token: str) -> None:
        self.analyses = find_analyses(results)
        self._kinds = {name: pages_of(own.manifest.method) for name, own in self.analyses.items()}
        self._opened: dict[tuple[str, str], Page] = {}
        self._tabs: dict[tuple[str, str], Tabs] = defaultdict(Tabs)
        self._locks = {name: threading.Lock() for name in self.analyses}
        self._templates = templates_of("cohortatlas.app")
        self._templates.filters.update(
            number=formats.number,
            percent=formats.percent,
            signed=formats.signed,
            colour=colour,
            shorten=shorten,
            labelled=labelled,
            worded=worded,
            naming=naming,
        )
        self._templates.globals.update(
            url=lambda *parts: f"/{'/'.join(map(quote, parts))}?token={token}", titles=self._kinds
        )

    def home(self) -> str:
        """Render the list of analyses."""
        return self._render("home.html", analyses=self.analyses.values())

    def page(self, name: str, title: str, form: Form) -> str:
        """Let one of an analysis's pages act on the form, and render it."""
        if title not in self._kinds.get(name, ()):
            raise HTTPException(404)
        given = {"analysis": self.analyses[name], "title": title, "form": form}
        with self._locks[name]:
            tabs = self._tabs[name, title]
            if form.action == "recall":
                tabs.recall(form)
            tabs.remember(form)
            try:
                page = self._open(name, title)
                if form.action == "suggest" and hasattr(page, "finder"):
                    return self._render("suggestions.html", **given, page=page)
                return self._render(page.template, **given, **page.respond(form), page=page)
            except InputError as error:
                return self._render("base.html", **given, problem=error)

    def _open(self, name: str, title: str) -> Page:
        if (name, title) not in self._opened:
            self._opened[name, title] = self._kinds[name][title](self.analyses[name])
            # Or the collector walks every library's and model's objects during some later click.
            gc.collect()
            gc.freeze()
        return self._opened[name, title]

    def _render(self, template: str, **shown: Any) -> str:
        return self._templates.get_template(template).render(shown)
