import os
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

from isoloom.datasets.reading.source import Cache


def test_the_least_recently_used_values_go_when_the_budget_is_spent():
    cache, loaded = Cache(10), []
    for key in "abacab":
        cache.get(key, lambda key=key: loaded.append(key), lambda _: 4)
    assert "".join(loaded) == "abcb"


def test_threads_that_miss_together_load_once():
    cache, loads, together = Cache(10), [], threading.Barrier(4)

    def ask(_):
        together.wait()
        return cache.get("key", lambda: loads.append(threading.Event().wait(0.05)) or "value", len)

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(ask, range(4))) == {"value"}
    assert len(loads) == 1


def test_a_pickled_cache_is_empty():
    cache = Cache(10)
    cache.get("key", lambda: "old", len)
    assert pickle.loads(pickle.dumps(cache)).get("key", lambda: "new", len) == "new"


def test_a_fork_begins_empty_and_frees_nothing_of_its_parent_s(tmp_path):
    cache, freed = Cache(10), tmp_path / "freed"
    weakref.finalize(cache.get("engine", threading.Event, lambda _: 1), freed.touch).atexit = False
    if not (child := os.fork()):
        os._exit(7 * (cache.get("engine", lambda: "new", lambda _: 1) == "new"))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
    assert not freed.exists()
