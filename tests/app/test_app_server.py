"""Who gets in, and what `serve` says when it cannot start."""

import re
import shutil
from http.client import HTTPConnection
from itertools import cycle
from urllib.parse import urlencode, urlsplit

import pytest
from support import cohort_of, study_of

from cohortatlas.app.forms import Form
from cohortatlas.app.pages import Pages
from cohortatlas.app.server import run
from cohortatlas.errors import InputError
from cohortatlas.methods.guided_tree.fit.screening import screen
from cohortatlas.methods.guided_tree.settings import MethodSettings
from cohortatlas.storage import ARRAYS, CONTENTS, save

PATHS = ["/", "/status/tree", "/fever/map", "/_static/app.js", "/nowhere"]
REFUSAL = (403, "Open the address that `cohortatlas serve` printed.")
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def ask(site, path, query=None, body=None, headers=None):
    url = urlsplit(site.url)
    connection = HTTPConnection(url.hostname, url.port, timeout=120)
    target = f"{path}?{url.query if query is None else query}"
    connection.request("GET" if body is None else "POST", target, body, headers or {})
    with connection.getresponse() as response:
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'")
        assert response.headers["Cache-Control"] == "no-store"
        assert "Set-Cookie" not in response.headers
        return response.status, response.read().decode()


@pytest.mark.parametrize("path", PATHS)
def test_a_request_without_the_token_gets_nothing(site, path):
    right = urlsplit(site.url).query
    for query in ("", "token=", "token=%C3%A9", right[:-1], f"{right}x"):
        assert ask(site, path, query) == REFUSAL
        assert ask(site, path, query, body="do=save") == REFUSAL
    assert ask(site, path, "", headers=SOCKET) == REFUSAL
    assert ask(site, path)[0] == (404 if path == "/nowhere" else 200)


def test_other_hosts_and_origins_are_refused_but_a_tunnel_is_not(site):
    for headers in ({"Host": "example.org"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
        assert ask(site, "/", headers=headers) == REFUSAL
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert ask(site, "/", headers=tunnel)[0] == 200


def test_only_pages_are_served(site):
    for path in ("/status/model", "/_static/../server.py", "/../status/tree", "/_cohorts/map"):
        assert ask(site, path)[0] == 404


@pytest.mark.parametrize(
    "condition",
    ["open('made', 'w')", "age.real", "age >", "nobody == 1", "ward", "age > 1" + "0" * 400],
)
def test_a_typed_condition_is_never_run(site, condition):
    status, page = ask(
        site, "/fever/map", body=urlencode({"do": "combine", "condition": condition})
    )
    assert status == 200
    assert page.count('class="problem"') == 2
    assert not (site.folder / "made").exists()


@pytest.mark.parametrize(
    "path",
    ["/fever/map", "/codes/map", "/visits/map", "/mortality/calculator", "/mortality/dashboard"],
)
def test_nonsense_in_any_field_gets_an_answer(site, path):
    first = site.pages.page(*path.split("/")[1:], Form())
    fields = set(re.findall(r' name="(\w+)"', first)) - {"do", "viewport"}
    actions = ["", "pick", "find", "return", "part", "add", "remove", "choose", "suggest", "recall"]
    for action, value in zip(actions, cycle(["-1", "nan", "<script>", '["<script>:"]'])):
        sent = dict.fromkeys([*fields, "on"], value) | {"age": "70", "do": action}
        assert "<script>" not in site.pages.page(*path.split("/")[1:], Form(sent))


def test_what_stops_it_from_starting_is_said_plainly(site, tmp_path):
    with pytest.raises(InputError, match="no model"):
        run(tmp_path, 0)
    with pytest.raises(InputError, match="taken"):
        run(site.folder / "results", urlsplit(site.url).port)


@pytest.mark.parametrize("mishap", ["missing", "older format", "cut short", "another run"])
@pytest.mark.parametrize(
    ("name", "title", "step"), [("status", "tree", "training"), ("fever", "map", "study")]
)
def test_a_work_folder_that_does_not_fit_is_named(site, tmp_path, name, title, step, mishap):
    folder = shutil.copytree(site.folder / "results/private" / name, tmp_path / "private" / name)
    saved = folder / "work" / step
    if mishap == "missing":
        shutil.rmtree(folder / "work")
    elif mishap == "older format":
        (saved / CONTENTS).write_text("{}")
    elif mishap == "cut short":
        (saved / ARRAYS).write_bytes(b"")
    else:
        study = study_of(cohort_of(site.patients.reset_index()[:900]), group="status")
        others = screen(study, study.rows("train"), MethodSettings(group="status"))
        save({"study": study, "training": others}[step], saved)
    assert "copy the whole results folder" in Pages(tmp_path, "t").page(name, title, Form())
