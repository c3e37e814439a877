"""The web server. Each page is one form, which every change posts back to be answered."""

import secrets
import socket
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from cohortatlas.app.forms import Form
from cohortatlas.app.guard import LOOPBACK, Guard
from cohortatlas.app.pages import Pages
from cohortatlas.errors import InputError

MAX_FORM_BYTES = 5_000_000


def create_app(results: Path, token: str) -> Guard:
    """Build the web app over a results folder, behind its token."""
    pages = Pages(results, token)

    async def page(request: Request) -> Response:
        # Only a POST acts, and typed values stay out of the browser's history.
        form = Form(await request.body() if request.method == "POST" else "")
        return HTMLResponse(await run_in_threadpool(pages.page, **request.path_params, form=form))

    routes = [
        Route("/", lambda _: HTMLResponse(pages.home())),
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
