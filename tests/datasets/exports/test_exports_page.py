import re
import shlex
from pathlib import Path

import datasets

from support.small_datasets import run_cli

PAGE = (Path(__file__).parents[3] / "docs/exports.md").read_text(encoding="utf-8")


def test_the_page_s_examples_read_what_its_commands_write(small_dataset, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(small_dataset)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    commands, examples = (
        re.findall(r"^isoloom (.*)", PAGE, re.MULTILINE),
        re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL),
    )
    assert len(commands) == 4 and len(examples) == 3
    for command, example in zip(commands, [*examples, ""], strict=True):
        run_cli(*shlex.split(command), "--workers", 0)
        exec(example, {})
