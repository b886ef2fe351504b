"""Splits the manual's shell examples into commands, and checks them against the real command line."""

import copy
import re
import shlex
import tomllib

import click

from isoloom.pipeline.cli import main
from support.doc_pages import ROOT

LAUNCHERS = (
    "ray",
    "sbatch",
    "docker",
    "kubectl",
    "torchrun",
    "tensorboard",
    "ssh",
    "export",
    "git",
    "cd",
    "apt",
    "apt-get",
    "sudo",
    "source",
)
"""Programs that need a cluster, GPUs, a network or a terminal. An isoloom command that one launches is still run."""


def commands_in(text):
    """The words of each command, without the variables that are set for it. A variable's value is 0."""
    for line in text.replace("\\\n", " ").splitlines():
        line = re.sub(r"\$\w+", "0", re.sub(r"^\w+=\$\((.*)\)$", r"\1", line.strip()))
        for part in line.split(" && "):
            words = shlex.split(part, comments=True)
            while words and re.match(r"\w+=", words[0]):
                words.pop(0)
            if words:
                yield [words[0].removeprefix(".venv/bin/"), *words[1:]]


def isoloom_arguments(words):
    """Those of the isoloom command that these words run, perhaps through a launcher; None if there is none."""
    for place, word in enumerate(words if words[0] in ("isoloom", *LAUNCHERS) and words[0] != "cd" else ()):
        if word == "isoloom":
            return [one for one in words[place + 1 :] if one != "&"]
        if (script := word.removeprefix("exec ")).startswith("isoloom "):
            return shlex.split(script)[1:]
    return None


def commands_quoted_in(text):
    """The isoloom commands in YAML, or in a message that is shown."""
    return [
        ["isoloom", *shlex.split(rest, comments=True)] for rest in re.findall(r"(?:^ *|: )isoloom (.*)", text, re.M)
    ]


def find_command(arguments):
    """The command's words, the command, and the rest of the arguments."""
    command, words, rest = main, [], list(arguments)
    while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
        words.append(rest.pop(0))
        command = command.get_command(click.Context(command), words[-1])
        assert command, f"There is no command isoloom {' '.join(words)}."
    return " ".join(words), command, rest


def parse(arguments):
    """The values that the command would be given, before any callback opens the files that they name."""
    words, command, rest = find_command(arguments)
    command = copy.copy(command)
    command.params = [copy.copy(parameter) for parameter in command.params]
    for parameter in command.params:
        parameter.callback = None
    return {} if {"--help", "--version"} & {*rest} else command.make_context(words, rest).params


def check_command(words):
    """Whatever it names exists. An unknown program fails, so that no example goes unchecked."""
    if (arguments := isoloom_arguments(words)) is not None:
        parse(arguments)
    elif words[0] == "make":
        assert re.search(rf"^{words[1]}:", (ROOT / "Makefile").read_text(), re.M)
    elif words[:2] == ["pip", "install"]:
        _check_install(words[2:])
    elif words[0] == "python" and words[1].startswith("benchmarks/"):
        scripts = list(ROOT.glob(words[1].replace("NAME", "*")))
        assert scripts, f"There is no {words[1]}."
        source = "".join(path.read_text() for path in (*scripts, *ROOT.glob("benchmarks/harness/*.py")))
        assert [word for word in words if word.startswith("--") and f'"{word}"' not in source] == []
    elif words[0] == "python" and words[1] != "-m":
        assert "/" not in words[1] or (ROOT / words[1]).is_file()
    else:
        assert words[0] in LAUNCHERS or (ROOT / words[0]).is_file(), f"Nothing checks or runs {shlex.join(words)}."


def _check_install(targets):
    for folder, _, extras in (target.rstrip("]").partition("[") for target in targets if not target.startswith("-")):
        assert folder.startswith("."), "isoloom is installed from a clone."
        project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        assert {*filter(None, extras.split(","))} <= {*project.get("optional-dependencies", ())}
