import pytest

from isoloom.pipeline.benchmark import open_suite
from isoloom.pipeline.benchmark.making import Request, sources_of
from support.small_datasets import run_cli


def made(folder, each):
    """With so many cases of each scenario, or the next whole number of pairs."""
    cases = sum(each + -each % source.cases_at_once for source in sources_of(Request("")))
    run_cli("bench", "make", "--out", folder / "suite", "--cases", cases, "--size", "160x120")
    return open_suite(folder / "suite")


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    """One case or one pair of each scenario."""
    return made(tmp_path_factory.mktemp("suite"), 1)


@pytest.fixture(scope="session", params=["small", pytest.param("large", marks=pytest.mark.slow)])
def any_suite(request, tmp_path_factory):
    return request.getfixturevalue("suite") if request.param == "small" else made(tmp_path_factory.mktemp("large"), 6)
