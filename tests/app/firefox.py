"""Driving Firefox through Marionette, its own protocol, which needs no driver or library."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

ENTER, DOWN = "\ue007", "\ue015"
PREFERENCES = {
    "marionette.port": 0,
    # Firefox is to ask nothing but the app, and to start as few processes as it can.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "browser.newtab.preload": False,
}


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession", capabilities={})

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def run(self, function, *arguments):
        script = f"return ({function})(...arguments)"
        return self.call("ExecuteScript", script=script, args=list(arguments), sandbox=None)

    def element(self, selector):
        (name,) = self.call("FindElement", using="css selector", value=selector).values()
        return name

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self.element(selector), text=text)

    def click(self, selector):
        self.call("ElementClick", id=self.element(selector))


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not on the PATH")
    lines = (f"user_pref({json.dumps(n)}, {json.dumps(v)});\n" for n, v in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            port = next(line for line in process.stdout if "Listening on port" in line).split()[-1]
            with socket.create_connection(("127.0.0.1", int(port)), timeout=120) as connection:
                yield Firefox(connection)
        finally:
            process.kill()
