"""A server process and browsers that play on it, in a network of their own where the system allows."""

import base64
import contextlib
import json
import shlex
import signal
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest

from .browser import QUIET_FLAGS, find_chromium
from .firefox import open_firefox
from .namespaces import OWN_NETWORK, works

OTHER_ADDRESS = "192.0.2.1"
"""Reserved for examples. A test gives it to its own network."""
NO_UDP = ["--force-webrtc-ip-handling-policy", "--webrtc-ip-handling-policy=disable_non_proxied_udp"]
_FLAGS = [
    *(flag.replace("EXCLUDE localhost", f"EXCLUDE {OTHER_ADDRESS}") for flag in QUIET_FLAGS),
    "--allow-loopback-in-peer-connection",
    "--disable-features=WebRtcHideLocalIpsWithMdns",
]
# Monsters stay in their lairs, so that however slow the machine is, none comes to disturb a test.
# SIGUSR1 ends the matches. A server that was stopped starts again on the same port when it reads a line.
_SERVE = """
import json, signal, sys
from urllib.parse import urlsplit
from isoloom.engine_bridge.iso.rulebook import kinds_with_role
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.serving.server import serve
from isoloom.pipeline.serving.settings import Limits, ServerSettings

rules = {"kinds": {kind: {"speed": 0} for role in ("monster", "boss") for kind in kinds_with_role(role)}}
fixed = {"port": 0, "seed": 1, "options": EngineOptions(rules=rules), "limits": Limits(patience_seconds=600)}

def on_ready(server):
    fixed["port"], fixed["seed"] = urlsplit(server.url).port, fixed["seed"] + 1
    signal.signal(signal.SIGUSR1, lambda *_: [running.stop() for running in server.lobby.matches])
    print(server.url, flush=True)

while True:
    serve(ServerSettings(**fixed | json.loads(sys.argv[1])), on_ready)
    print("stopped", flush=True)
    if not sys.stdin.readline():
        break
"""
_SPY = """
window.spied = { sockets: [], tones: 0, shown: -1, faults: [] };
for (const kind of ["error", "unhandledrejection"]) {
  addEventListener(kind, (fault) => spied.faults.push(`${fault.message ?? fault.reason}`));
}
addEventListener("isoloom-frame", ({ detail }) => (spied.shown = detail.tick));
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    spied.sockets.push(this);
    this.addEventListener("message", ({ data }) => {
      if (data.startsWith?.('{"type":"state"')) spied.state = data;
      if (data.startsWith?.('{"type":"error"')) spied.error = JSON.parse(data).code;
      if (data.startsWith?.('{"type":"matches"')) spied.matches = JSON.parse(data).matches.length;
    });
  }
  send(text) {
    if (JSON.parse(text).type === "input") spied.keys = JSON.parse(text).keys;
    super.send(text);
  }
};
window.OscillatorNode = class extends OscillatorNode {
  start(when) {
    spied.tones++;
    super.start(when);
  }
};
"""
_PIXELS = """(selector) => {
  const source = document.querySelector(selector);
  const [width, height] = [source.videoWidth ?? source.width, source.videoHeight ?? source.height];
  const copy = Object.assign(document.createElement("canvas"), { width, height });
  copy.getContext("2d").drawImage(source, 0, 0);
  return copy.toDataURL().split(",")[1];
}"""


def has_own_network():
    return works(*OWN_NETWORK, "sh", "-c", "nsenter --version")


class Player:
    def __init__(self, page):
        self.page = page

    def new_tab(self):
        return Player(self.page.context.new_page())

    def open(self, url):
        self.page.goto(url)
        return self

    def join(self, url, name, hero_class):
        self.page.goto(url)
        self.page.fill("#name", name)
        self.page.click(f"#classes label:has([value={hero_class}])")
        self.page.click("#enter")
        self.page.wait_for_selector("#seats .you")
        return self

    def take_seat(self, url, name):
        self.open(url).page.fill("#name", name)
        self.page.click("#running button:text('Take seat')")
        return self

    def hero(self):
        """The name and class that the page shows as its own in a match."""
        name = self.page.wait_for_selector("#party .you .name").text_content()
        return name, self.page.text_content("#party .you .quiet").split()[0]

    def wait_for(self, condition):
        self.page.wait_for_function(f"() => {condition}", polling=50)

    def wait_for_video(self, way):
        self.page.wait_for_selector(f"#overlay:has-text('{way}')")

    def state(self):
        self.wait_for("spied.state")
        return json.loads(self.page.evaluate("spied.state"))

    def picture(self, selector=None):
        """RGB, of the state as it is now or a later one."""
        self.wait_for(f"spied.shown >= {self.state()['tick']}")
        selector = selector or ("#canvas" if self.page.is_visible("#canvas") else "#video")
        png = base64.b64decode(self.page.evaluate(_PIXELS, selector))
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


class ServedToBrowsers:
    def __init__(self, server, driver, folder):
        self.server, self._driver, self._folder, self._browsers = server, driver, folder, {}
        self.url, self.problems = server.stdout.readline().decode().strip(), []
        assert self.url, "The server did not start."
        entering = ["nsenter", f"--target={server.pid}", "--user", "--net", "--preserve-credentials"]
        self._inside = entering if has_own_network() else []

    def run(self, script):
        """Only in the server's own network."""
        assert self._inside
        return subprocess.check_output([*self._inside, "sh", "-ec", script], text=True)

    def end_matches(self):
        self.server.send_signal(signal.SIGUSR1)

    @contextlib.contextmanager
    def stopped(self):
        self.server.terminate()
        assert self.server.stdout.readline() == b"stopped\n"
        try:
            yield
        finally:
            self.server.stdin.write(b"\n")
            self.server.stdin.flush()
            assert self.server.stdout.readline().decode().strip() == self.url

    def player(self, flags=(), size=(800, 600)):
        """With storage of their own, in the Chromium that has these flags."""
        if (flags := (*_FLAGS, *flags)) not in self._browsers:
            launcher = self._folder / "chromium"
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*self._inside, find_chromium()])} "$@"\n')
            launcher.chmod(0o755)
            self._browsers[flags] = self._driver.chromium.launch(executable_path=launcher, args=flags)
        context = self._browsers[flags].new_context(viewport={"width": size[0], "height": size[1]})
        context.set_default_timeout(180_000)
        context.add_init_script(_SPY)
        context.on("weberror", lambda fault: self.problems.append(f"script error: {fault.error}"))
        context.on("console", lambda said: "Content Security" in said.text and self.problems.append(said.text))
        return Player(context.new_page())

    def firefox(self):
        (profile := self._folder / "firefox").mkdir()
        return open_firefox(self._inside, profile, _SPY)

    def close_pages(self):
        for browser in self._browsers.values():
            for context in browser.contexts:
                context.close()


@contextlib.contextmanager
def served_to_browsers(folder, **settings):
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if find_chromium() is None:
        pytest.skip("no Chromium on PATH: install it, or set ISOLOOM_CHROMIUM")
    command = [*OWN_NETWORK * has_own_network(), sys.executable, "-P", "-c", _SERVE, json.dumps(settings)]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            with playwright.sync_playwright() as driver:
                served = ServedToBrowsers(server, driver, folder)
                yield served
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                server.terminate()
            server.communicate()
    assert not served.problems
