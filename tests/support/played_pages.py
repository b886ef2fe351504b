"""A server process and Chromiums that play on it, in a network of their own where the system allows."""

import base64
import contextlib
import json
import shlex
import subprocess
import sys

import cv2
import numpy as np
import psutil
import pytest

from .browser import QUIET_FLAGS, find_chromium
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
_SERVE = """
import json, sys
from isoloom.engine_bridge.iso.rulebook import kinds_with_role
from isoloom.engine_bridge.protocol import EngineOptions
from isoloom.pipeline.serving.server import serve
from isoloom.pipeline.serving.settings import Limits, ServerSettings

rules = {"kinds": {kind: {"speed": 0} for role in ("monster", "boss") for kind in kinds_with_role(role)}}
fixed = {"port": 0, "seed": 1, "options": EngineOptions(rules=rules), "limits": Limits(patience_seconds=600)}
serve(ServerSettings(**fixed, **json.loads(sys.argv[1])), lambda server: print(server.url, flush=True))
"""
_SPY = """
window.spied = { sockets: [], tones: 0, shown: -1 };
addEventListener("isoloom-frame", ({ detail }) => (spied.shown = detail.tick));
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    spied.sockets.push(this);
    this.addEventListener("message", ({ data }) => data.startsWith?.('{"type":"state"') && (spied.state = data));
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

    def join(self, url, name, hero_class):
        self.page.goto(url)
        self.page.fill("#name", name)
        self.page.click(f"#classes label:has([value={hero_class}])")
        self.page.click("#enter")
        self.page.wait_for_selector("#seats .you")
        return self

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
        self.server, self._driver, self._folder = server, driver, folder
        self.url, self.problems = server.stdout.readline().decode().strip(), []
        assert self.url, "The server did not start."
        entering = ["nsenter", f"--target={server.pid}", "--user", "--net", "--preserve-credentials"]
        self._inside = entering if has_own_network() else []

    def run(self, script):
        """Only in the server's own network."""
        assert self._inside
        return subprocess.check_output([*self._inside, "sh", "-ec", script], text=True)

    def player(self, flags=()):
        """In a browser of its own."""
        launcher = self._folder / "chromium"
        if not launcher.exists():
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*self._inside, find_chromium()])} "$@"\n')
            launcher.chmod(0o755)
        browser = self._driver.chromium.launch(executable_path=launcher, args=[*_FLAGS, *flags])
        page = browser.new_page(viewport={"width": 800, "height": 600})
        page.set_default_timeout(180_000)
        page.add_init_script(_SPY)
        page.on("pageerror", lambda error: self.problems.append(f"script error: {error}"))
        page.on("console", lambda said: "Content Security" in said.text and self.problems.append(said.text))
        return Player(page)


@contextlib.contextmanager
def served_to_browsers(folder, **settings):
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if find_chromium() is None:
        pytest.skip("no Chromium on PATH: install it, or set ISOLOOM_CHROMIUM")
    command = [*OWN_NETWORK * has_own_network(), sys.executable, "-P", "-c", _SERVE, json.dumps(settings)]
    with psutil.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            with playwright.sync_playwright() as driver:
                served = ServedToBrowsers(server, driver, folder)
                yield served
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                server.terminate()
    assert not served.problems
