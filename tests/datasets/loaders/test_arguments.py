"""Every argument of the loaders and the reader, given a value of the wrong type."""

import inspect

import pytest

from isoloom.datasets.loaders import ClipDataset, Loader, RendererDataset, SimulatorDataset
from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.errors import InputError

WRONG = ["balanced", -1.5, float("nan"), [["a"]], {"a": "b"}, b"data", object()]
WORKER_OPTIONS = ["multiprocessing_context", "persistent_workers", "pin_memory", "prefetch_factor", "timeout"]


@pytest.fixture(scope="module")
def calls(small_dataset):
    """Each function, with the arguments that make it work."""
    dataset = open_dataset(small_dataset)
    segment, clips = next(dataset.segments()), ClipDataset(dataset, 4, frames=False)
    loader = Loader(clips, 2)
    return [
        (open_dataset, {"location": small_dataset}),
        (dataset.segments, {}),
        (dataset.episodes, {}),
        (dataset.episode, {"episode_id": segment.episode_id}),
        (segment.clip, {"length": 1}),
        (segment.episode.clip, {"length": 1, "frames": True}),
        (segment.episode.table, {"name": "events"}),
        (segment.episode.rows, {"name": "events"}),
        (ClipDataset, {"data": dataset, "length": 4}),
        (SimulatorDataset, {"data": dataset}),
        (RendererDataset, {"data": dataset}),
        (Loader, {"dataset": clips, "batch_size": 2, "rank": 0, "world_size": 1}),
        (loader.set_epoch, {"epoch": 0}),
        (loader.load_state_dict, {"state": loader.state_dict()}),
    ]


@pytest.mark.parametrize("value", WRONG, ids=lambda value: type(value).__name__)
def test_a_value_of_the_wrong_type_is_an_input_error(calls, value):
    failures = []
    for function, working in calls:
        function(**working)
        names = [name for name in inspect.signature(function).parameters if not name.endswith("options")]
        for name in names + WORKER_OPTIONS * (function is Loader):
            try:
                function(**working | {name: value})
                failures.append(f"{function.__name__} took {name}")
            except InputError:
                pass
            except Exception as error:
                failures.append(f"{function.__name__}({name}): {error!r}")
    assert not failures


def test_weights_that_are_no_mapping_are_told_the_form(small_dataset):
    with pytest.raises(InputError, match=r"""`weights` must .* \{"wall_push": 3\}, not 'balanced'"""):
        Loader(SimulatorDataset(small_dataset), 2, weights="balanced")
