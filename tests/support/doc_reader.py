"""Does what a page of the manual says, block after block, in the current folder."""

import contextlib
import json
import re
import shutil
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import cv2
import duckdb
import numpy as np
import pytest

from isoloom.capture.recipes.loading import load_recipe
from isoloom.pipeline.policies.iso import training as policies
from isoloom.pipeline.renderer import presets as renderer
from isoloom.pipeline.renderer.codec import stored as codec
from isoloom.pipeline.simulator import presets as simulator
from isoloom.pipeline.training.request import TrainingRequest
from support.doc_pages import ROOT
from support.doc_scaling import (
    FEW_SEGMENTS,
    OWN_RECIPE,
    SEGMENTS_TO_EVALUATE_ON,
    localized,
    made_small,
    with_short_clips,
    with_small_recipe,
)
from support.doc_shell import commands_in, commands_quoted_in, find_command, isoloom_arguments, parse
from support.plugins import install_project
from support.small_datasets import ISOLOOM, run_cli, write_recipe

PRESETS = {"simulator": simulator, "policies": policies, "codec": codec, "renderer": renderer}
SERVERS = ("serve", "view", "demo")


def kind_of_toml(text):
    tables = tomllib.loads(text)
    if tables.keys() <= PRESETS.keys():
        return "config"
    return "project" if "project" in tables else "pack" if "sheets" in tables else "recipe"


def whole_recipe(text):
    """Some keys of a recipe are tried with an entry."""
    tables = tomllib.loads(text)
    entry = OWN_RECIPE.replace("wall_push", "vizdoom_wall_push") if tables.get("engine") == "vizdoom" else OWN_RECIPE
    if "extends" in tables and any("where" in each for each in tables.get("mix", ())):
        return re.sub(r"\bsegments = \d+", "segments = 2", text)  # A recipe that extends a dataset takes no --scale.
    return text if {"mix", "extends"} & tables.keys() else f"{text}\n{entry}"


def check_config(text):
    path = write_recipe(".", text, "config.toml")
    for model in tomllib.loads(text):
        TrainingRequest("data", Path("models"), config=path).settings(model, PRESETS[model].PRESETS)


def check_pack(text):
    """With a grey image of the right size for each sheet."""
    write_recipe("a-pack", text, "pack.toml")
    for sheet in tomllib.loads(text)["sheets"].values():
        (width, height), path = sheet["frame_size"], Path("a-pack", sheet["image"])
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            str(path), np.full((height * sheet.get("facings", 1), width * sheet.get("frames", 1), 4), 128, "u1")
        )
    run_cli("art", "check", "a-pack")


def needs_gpus(arguments):
    return parse(arguments).get("preset", "tiny") not in ("tiny", "raw", "sprites")


class Reader:
    def __init__(self, supplies, monkeypatch):
        self._supplies, self._monkeypatch = supplies, monkeypatch
        self._names = {"__name__": "__main__"}
        self._url, self._segments = None, FEW_SEGMENTS
        for folder in ("docs", "benchmarks"):
            Path(folder).symlink_to(ROOT / folder)

    def follow(self, block):
        """An excerpt is run as part of its file. JSON and plain text are only shown."""
        assert block.language, "Give the block a language."
        self._segments = SEGMENTS_TO_EVALUATE_ON if "isoloom eval" in block.text else FEW_SEGMENTS
        if not block.excerpt_of and block.language not in ("json", "text"):
            getattr(self, f"_{block.language}")(block)

    def _python(self, block):
        self._supplies.provide_for_text(block.text)
        if block.saved_as:
            write_recipe(".", block.text, block.saved_as)
        before = set(self._names)
        exec(compile(with_short_clips(block.text), block.place, "exec"), self._names)
        for name in sorted(self._names.keys() - before):
            if name.startswith("test_"):
                self._names[name]()
        if "@scenario" in block.text and block.saved_as:
            run_cli("scenario", "preview", block.saved_as, "--episodes", 1, "--out", "sheet.png")

    def _sql(self, block):
        self._supplies.provide("data")
        if block.saved_as:
            run_cli("find", "data", write_recipe(".", block.text, block.saved_as))
            return
        with contextlib.chdir("." if re.search(r"'[\w-]+/\w+/", block.text) else "data"):
            for statement in duckdb.extract_statements(block.text):
                duckdb.connect(config={"threads": 1}).execute(statement).fetchall()

    def _toml(self, block):
        kind = kind_of_toml(block.text)
        if kind == "config":
            check_config(block.text)
        elif kind == "pack":
            check_pack(block.text)
        elif kind == "recipe":
            self._supplies.provide_for_recipe(block.text)
            path = write_recipe(".", whole_recipe(block.text), block.saved_as or "recipe.toml")
            self._isoloom(["capture", str(path), "--out", load_recipe(path).dataset or "tried"], set())

    def _yaml(self, block):
        for words in commands_quoted_in(block.text):
            self._isoloom(words[1:], set())

    def _sh(self, block):
        mentioned = set()
        with contextlib.ExitStack() as self._background:
            for words in commands_in(block.text):
                if (arguments := isoloom_arguments(words)) is not None:
                    self._isoloom(arguments, mentioned, words[-1] == "&")
                elif words[:2] == ["pip", "install"] and words[-1].startswith("./"):
                    install_project(self._monkeypatch, Path("site").resolve(), ROOT / words[-1])
                elif (
                    words[0] == "python"
                    and words[1].endswith(".py")
                    and not re.match("benchmarks/|tests/|docs/make", words[1])
                ):
                    self._script(words[1:])

    def _script(self, arguments):
        local = [self._url if word.startswith("http") else localized(word) for word in arguments if word != "&"]
        done = subprocess.run([sys.executable, *local], capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr

    def _isoloom(self, arguments, mentioned, in_background=False):
        if needs_gpus(arguments):
            return
        arguments = made_small(arguments)
        name, _, rest = find_command(arguments)
        for before, word in zip(["", *rest], rest, strict=False):
            if word.startswith("/usr/") and not Path(word).exists():
                pytest.skip(f"The rest of the page needs {word}.")
            if before not in ("--out", "--record"):
                self._supplies.provide(word, is_art=before == "--art")
        is_recording = name in ("run", "capture")
        if "--out" in rest:
            out = rest[rest.index("--out") + 1]
            is_continued = rest.count(out) > 1 or (is_recording and load_recipe(parse(arguments)["recipe"]).dataset)
            if out not in mentioned and not is_continued:
                shutil.rmtree(out, ignore_errors=True)  # Each block that writes a folder begins it anew.
        mentioned.update(rest)
        if name in SERVERS and "--no-serve" not in rest:
            self._serve(arguments, in_background)
        else:
            ran = run_cli(*(with_small_recipe(arguments, self._segments) if is_recording else arguments), status=None)
            # A dataset this small has holes, and `--check` is there to say so.
            is_verdict = "--check" in rest and ran.status == 1 and "report.html" in ran.stdout
            assert ran.status == 0 or is_verdict, f"isoloom {' '.join(arguments)}\n{ran.stdout}\n{ran.stderr}"

    def _serve(self, arguments, in_background):
        with contextlib.ExitStack() as stack:
            server = stack.enter_context(
                subprocess.Popen([*ISOLOOM, *arguments, "--json"], stdout=subprocess.PIPE, text=True)
            )
            stack.callback(server.terminate)
            answer = json.loads("".join(iter(lambda: server.stdout.readline() or "}\n", "}\n")) + "}")
            assert answer.get("url", "").startswith("http://127.0.0.1:"), answer
            self._url = answer["url"]
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self._url) as page:
                assert b"<title>" in page.read()
            if in_background:
                self._background.push(stack.pop_all())
