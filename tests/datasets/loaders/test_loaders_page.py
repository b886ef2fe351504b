import re
from pathlib import Path

import pytest
import torch

from support.doc_scaling import with_short_clips

PAGE = (Path(__file__).parents[3] / "docs/loaders.md").read_text(encoding="utf-8")
TRAINING, SIMULATOR, CLIPS, RESUMING = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def run(small_dataset, monkeypatch, capsys):
    def printed(example):
        torch.manual_seed(0)
        exec(example, {"__name__": "__main__"})
        return capsys.readouterr().out

    monkeypatch.chdir(small_dataset.parent)
    return printed


def test_the_training_loop_is_30_lines_and_learns(run):
    assert len(TRAINING.splitlines()) <= 30
    first, second = map(float, re.findall(r"loss (\S+)", run(TRAINING)))
    assert second < first


def test_the_other_examples_run(run):
    assert run(SIMULATOR).startswith("torch.Size([64, 36, 4, ")
    assert run(with_short_clips(CLIPS)).endswith("torch.Size([1, 17, 256, 256])\n")
    assert run(RESUMING) == "0 1\n"
