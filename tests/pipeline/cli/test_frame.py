"""The frame of the command line: help, errors and exit statuses."""

import subprocess
import sys

import click
import pytest

from isoloom.engine_bridge.errors import InputError, IsoloomError
from isoloom.pipeline.cli import Commands, main
from isoloom.pipeline.cli.options import json_option
from isoloom.pipeline.cli.reporting import report
from support.small_datasets import run_cli

HEAVY = {"av", "cv2", "duckdb", "matplotlib", "numba", "numpy", "pyarrow", "pydantic", "ray", "torch"}


@pytest.fixture
def command_that(monkeypatch):
    def install(action):
        command = click.command()(json_option(lambda as_json: action(as_json)))
        monkeypatch.setattr(Commands, "get_command", lambda *_: command)

    return install


def raising(error):
    def action(_):
        raise error

    return action


def test_help_lists_the_commands_and_imports_nothing_heavy():
    code = "import sys, isoloom.pipeline.cli as cli; cli.main(['-h'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    *help_lines, modules = printed.splitlines()
    assert not HEAVY & set(modules.split())
    listed = {line.split()[0] for line in help_lines if line}
    assert {"run", "capture", "tokenize", "audit", "info", "verify", "scenario", "view", "export"} <= listed


def test_every_command_takes_json():
    def lacking(command, words):
        if not isinstance(command, click.Group):
            return [] if any("--json" in option.opts for option in command.params) else [words]
        below = (lacking(command.get_command(None, name), f"{words} {name}") for name in command.list_commands(None))
        return [each for found in below for each in found]

    assert lacking(main, "isoloom") == []


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean 'tokenize'?" in run_cli("tokenise", status=2).stderr


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("[bold]bad[/bold] input"), 2, "[bold]bad[/bold] input"),
        (IsoloomError("unfinished"), 1, "unfinished"),
        (PermissionError(13, "Permission denied", "data"), 1, "Permission denied: 'data'"),
        (ModuleNotFoundError("No module named 'torch.utils'", name="torch.utils"), 1, 'pip install ".[torch]"'),
    ],
)
def test_an_error_becomes_a_message_and_a_status(error, status, message, command_that):
    command_that(raising(error))
    plain, for_programs = run_cli("it", status=status), run_cli("it", "--json", status=status)
    assert message in plain.stderr and not plain.stdout
    assert message in for_programs.json["error"]


def test_a_failure_after_the_report_leaves_one_json_object(command_that):
    def action(as_json):
        report(as_json, {"complete": False}, "")
        raise IsoloomError("incomplete")

    command_that(action)
    assert run_cli("it", "--json", status=1).json == {"complete": False}
