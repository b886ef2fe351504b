"""A stock Firefox, driven over WebDriver BiDi. Playwright needs its own build, or one newer than Debian's.

A tab has the few methods of Playwright's page that `Player` calls.
"""

import contextlib
import json
import shutil
import subprocess
import sys
import time

import psutil

PATIENCE_SECONDS = 180
_KEYS = {"Escape": "\ue00c", "Enter": "\ue006", "Tab": "\ue004"}
# Firefox's port is in another network, so commands and answers go as lines through a process there.
_RELAY = """
import aiohttp, asyncio, sys

async def relay():
    async with aiohttp.ClientSession() as http, http.ws_connect(sys.argv[1], max_msg_size=0) as socket:
        for line in sys.stdin:
            await socket.send_str(line)
            print(await socket.receive_str(), flush=True)

asyncio.run(relay())
"""


def find_firefox():
    return shutil.which("firefox-esr")


class Firefox:
    def __init__(self, relay, script):
        self._relay = relay
        self.call("session.new", capabilities={})
        self.call("script.addPreloadScript", functionDeclaration=f"() => {{ {script} }}")

    def call(self, method, **params):
        print(json.dumps({"id": 1, "method": method, "params": params}), file=self._relay.stdin, flush=True)
        answer = json.loads(self._relay.stdout.readline())
        assert answer["type"] == "success", answer
        return answer["result"]

    def new_tab(self, url):
        return Tab(self, url)


class Tab:
    def __init__(self, firefox, url):
        self._firefox, self.keyboard = firefox, self
        self._id = firefox.call("browsingContext.create", type="tab")["context"]
        self._call("browsingContext.navigate", url=url, wait="complete")

    def evaluate(self, script, argument=None):
        source = (
            f"JSON.stringify((it => (typeof it === 'function' ? it({json.dumps(argument)}) : it) ?? null)({script}))"
        )
        answer = self._firefox.call(
            "script.evaluate", expression=source, target={"context": self._id}, awaitPromise=False
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for_function(self, script, polling=50):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.evaluate(script):
            assert time.monotonic() < deadline, script
            time.sleep(polling / 1000)

    def is_visible(self, selector):
        return self.evaluate("(it) => document.querySelector(it)?.checkVisibility()", selector)

    def click(self, selector):
        found = f"document.querySelector({json.dumps(selector)})"
        self.wait_for_function(f"{found}?.checkVisibility()")
        box = self.evaluate(f"{found}.getBoundingClientRect()")
        move = {"type": "pointerMove", "x": int(box["x"] + box["width"] / 2), "y": int(box["y"] + box["height"] / 2)}
        self._perform("pointer", move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def press(self, key, delay=0):
        down, up = ({"type": kind, "value": _KEYS.get(key, key)} for kind in ("keyDown", "keyUp"))
        self._perform("key", down, {"type": "pause", "duration": delay}, up)

    def close(self):
        self._call("browsingContext.close")

    def _perform(self, kind, *actions):
        self._call("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def _call(self, method, **params):
        return self._firefox.call(method, context=self._id, **params)


@contextlib.contextmanager
def open_firefox(entering, folder, script):
    """`entering` is a command that leads into a closed network, where Firefox's calls home go nowhere.

    `script` runs first in every page.
    """
    assert entering
    command = [*entering, find_firefox(), "--headless", "--remote-debugging-port=0", "--profile", folder]
    with (folder / "log").open("w") as log, psutil.Popen(command, stdout=log, stderr=log) as browser:
        try:
            while "listening on" not in (said := (folder / "log").read_text()):
                assert browser.poll() is None, said
                time.sleep(0.1)
            url = said.partition("listening on")[2].split()[0]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen([*entering, sys.executable, "-c", _RELAY, f"{url}/session"], **pipes) as relay:
                yield Firefox(relay, script)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                browser.kill()
