"""Datasets of every released format stay readable, and the rules cannot change without their version."""

import json

import pytest

from isoloom.datasets.corpora.store import open_corpus
from isoloom.datasets.reader import open_dataset
from isoloom.datasets.storage.manifest import FORMAT_VERSION
from isoloom.engine_bridge.iso.declaration import RULES_VERSION
from support.pinned_datasets import FOLDER, GOLDEN, record_golden, what_a_reader_sees
from support.small_datasets import run_cli


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def fixture(request):
    return FOLDER / f"format-{request.param}"


def test_a_stored_dataset_reads_as_it_did_when_it_was_made(fixture):
    assert what_a_reader_sees(fixture / "dataset") == json.loads((fixture / "expected.json").read_text())


def test_a_stored_dataset_verifies_and_replays_under_its_own_rules(fixture):
    same_rules = open_dataset(fixture / "dataset").spec.rules_version == RULES_VERSION
    assert run_cli("verify", fixture / "dataset", "--json", "--workers", 0, *["--replay"] * same_rules).json["ok"]


@pytest.mark.parametrize("name", ["simulator", "renderer"])
def test_its_corpora_open(fixture, name):
    dataset = open_dataset(fixture / "dataset")
    corpus = open_corpus(dataset, name)
    assert corpus.summary().samples > 0
    assert corpus.read(dataset.shards[0].name, 0)


def test_the_rules_have_not_changed_without_their_version(tmp_path):
    advice = "Raise RULES_VERSION, then run `python tests/support/pinned_datasets.py golden`."
    assert record_golden(tmp_path) == json.loads(GOLDEN.read_text()).get(str(RULES_VERSION)), advice
