"""The web server. Each page is one form, which every click posts back to be drawn again."""

import gc
import secrets
import socket
import threading
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote

import uvicorn
from jinja2 import pass_context
from jinja2.runtime import Context
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cohortatlas.app import formats
from cohortatlas.app.analyses import Analysis, find_analyses
from cohortatlas.app.forms import Form
from cohortatlas.app.guard import LOOPBACK, Guard
from cohortatlas.app.maps.codes import CodeMap
from cohortatlas.app.maps.latent import LatentMap
from cohortatlas.app.maps.page import MapPage
from cohortatlas.app.risk.calculator import Calculator
from cohortatlas.app.risk.dashboard import Dashboard
from cohortatlas.app.tree.page import TreePage
from cohortatlas.errors import InputError
from cohortatlas.models import Model, model_class
from cohortatlas.plots.style import colour
from cohortatlas.plots.text import shorten
from cohortatlas.report.templating import templates_of

MAX_FORM_BYTES = 200_000


class Page(Protocol):
    """One page of the app, opened for an analysis."""

    template: str

    def __init__(self, analysis: Analysis) -> None: ...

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


def pages_of(analysis: Analysis) -> dict[str, type[Page]]:
    """Return the pages that can show the analysis's model, by title."""
    model = model_class(analysis.manifest.method)
    suited = {
        title: [page for page in pages if page.suits(model)] for title, pages in PAGES.items()
    }
    return {title: pages[0] for title, pages in suited.items() if pages}


@pass_context
def labelled(context: Context, text: str, of: str | None = None) -> str:
    """Word a name or a rule with the analysis's labels; or, given `of`, a value of that column."""
    glossary = context["analysis"].glossary
    return glossary.value(of, text) if of else glossary.phrase(str(text))


class Site:
    """The pages of a results folder. Each loads its model when it is first opened."""

    def __init__(self, results: Path, token: str) -> None:
        self.analyses = find_analyses(results)
        self._opened: dict[tuple[str, str], Page] = {}
        self._locks = {name: threading.Lock() for name in self.analyses}
        self._templates = templates_of("cohortatlas.app")
        self._templates.filters.update(
            number=formats.number,
            percent=formats.percent,
            colour=colour,
            shorten=shorten,
            labelled=labelled,
        )
        self._templates.globals.update(
            url=lambda *parts: f"/{'/'.join(map(quote, parts))}?token={token}",
            pages_of=pages_of,
        )

    def home(self) -> str:
        """Render the list of analyses."""
        return self._templates.get_template("home.html").render(analyses=self.analyses.values())

    def page(self, name: str, title: str, form: Form) -> str:
        """Let one of an analysis's pages act on the form, and render it."""
        analysis = self.analyses.get(name)
        if not analysis or title not in pages_of(analysis):
            raise HTTPException(404)
        with self._locks[name]:
            try:
                page = self._open(analysis, title)
                template, shown = page.template, page.respond(form) | {"page": page}
            except InputError as error:
                template, shown = "base.html", {"problem": error}
            return self._templates.get_template(template).render(
                shown, analysis=analysis, title=title, form=form
            )

    def _open(self, analysis: Analysis, title: str) -> Page:
        if (analysis.name, title) not in self._opened:
            self._opened[analysis.name, title] = pages_of(analysis)[title](analysis)
            # Or the collector walks every library's and model's objects during some later click.
            gc.collect()
            gc.freeze()
        return self._opened[analysis.name, title]


def create_app(results: Path, token: str) -> Guard:
    """Build the web app over a results folder, behind its token."""
    site = Site(results, token)

    async def page(request: Request) -> Response:
        # Only a POST acts, and typed values stay out of the browser's history.
        form = Form(await request.body() if request.method == "POST" else "")
        return HTMLResponse(await run_in_threadpool(site.page, **request.path_params, form=form))

    routes = [
        Route("/", lambda _: HTMLResponse(site.home())),
        Mount("/_static", StaticFiles(packages=[("cohortatlas.app", "static")])),
        Route("/{name}/{title}", page, methods=["GET", "POST"]),
    ]
    return Guard(Starlette(routes=routes, max_body_size=MAX_FORM_BYTES), token)


def run(results: Path, port: int) -> None:
    """Serve a results folder on loopback until interrupted."""
    token = secrets.token_urlsafe(32)
    app = create_app(results, token)
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Port {port} is taken or not allowed. Choose another --port, or leave it out."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://{LOOPBACK}:{listener.getsockname()[1]}/?token={token}")
    print(
        "Anyone on this machine who has that address sees patient data. Ctrl-C stops.", flush=True
    )
    # An access log would hold the token.
    config = uvicorn.Config(app, log_level="error", access_log=False, lifespan="off", ws="none")
    uvicorn.Server(config).run([listener])
