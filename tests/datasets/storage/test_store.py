import errno
import multiprocessing
import pickle
import random
import select
import socket
import socketserver
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from isoloom.datasets.storage import faults
from isoloom.datasets.storage.checksums import read_checked, record_bytes
from isoloom.datasets.storage.faults import (
    AccessError,
    DamagedFileError,
    DiskFullError,
    MissingFileError,
    StorageError,
    UnreachableError,
    redact,
    with_retries,
)
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from support.s3_server import ACCESS_KEY, BUCKET, HOST, SECRET_KEY


@pytest.fixture(params=["local", "s3"])
def store(request, tmp_path):
    return Store(tmp_path / "données ici" if request.param == "local" else request.getfixturevalue("s3_uri"))


def test_files_are_written_listed_read_and_deleted(store, tmp_path):
    (tmp_path / "mine").write_bytes(b"uploaded")
    store.write("a/b/one.zst", b"0123456789")
    store.write("a/empty", b"")
    store.upload("ab", tmp_path / "mine")

    assert store.list() == {"a/b/one.zst": 10, "a/empty": 0, "ab": 8}
    assert store.list("a", recursive=False) == {"a/b": 0, "a/empty": 0}
    assert store.read("a/b/one.zst") == b"0123456789"
    assert (store.read_range("a/b/one.zst", 3, 4), store.read_range("a/b/one.zst", 8, 4)) == (b"3456", b"89")
    assert (tmp_path / "mine").exists()

    store.delete("a/empty", "never/there")
    store.delete_folder("a")
    assert store.list() == {"ab": 8}
    with pytest.raises(MissingFileError, match="a/empty"):
        store.read("a/empty")


@pytest.mark.parametrize("key", ["../outside", "/absolute", "a/../../outside"])
def test_a_key_cannot_leave_the_root(tmp_path, key):
    with pytest.raises(StorageError, match="outside"):
        Store(tmp_path / "data").write(key, b"x")


@pytest.mark.parametrize("uri", ["", "  ", "nonsense://bucket/name"])
def test_a_bad_location_is_an_input_error(uri):
    with pytest.raises(InputError):
        Store(uri).exists("x")


def _send_file(store, pipe):
    pipe.send(store.read("greeting"))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_store_works_pickled_and_in_a_forked_child(store):
    store.write("greeting", b"hello")
    receiver, sender = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_send_file, args=(store, sender))
    child.start()
    assert receiver.poll(60)
    assert receiver.recv() == pickle.loads(pickle.dumps(store)).read("greeting") == b"hello"
    child.join()


def test_a_pickled_store_keeps_the_server_of_the_environment_but_not_its_keys(s3_server, monkeypatch):
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    pickled = pickle.dumps(Store(f"s3://{BUCKET}/from-environment"))
    assert f"{s3_server.port}".encode() in pickled
    assert SECRET_KEY.encode() not in pickled

    # Still our own server, should the store wrongly follow the variable.
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{s3_server.port}/nowhere")
    pickle.loads(pickled).write("x", b"1")
    assert Store(s3_server.uri("from-environment")).read("x") == b"1"


def test_a_wrong_secret_is_refused_at_once_and_never_shown(s3_server):
    if not s3_server.checks_keys:
        pytest.skip("moto takes any key")
    store = Store(s3_server.uri("x").replace(SECRET_KEY, "mistaken-secret"))
    with pytest.raises(AccessError, match="credentials") as caught:
        store.write("x", b"1")
    shown = f"{caught.value} {store!r} {store.location('x')}"
    assert "mistaken-secret" not in shown
    assert ACCESS_KEY not in shown


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("s3://key:se/cr+et@bucket/name?scheme=http", "s3://bucket/name?scheme=http"),
        (
            "at s3://bucket/a?access_key=one&region=r&secret_key=two.",
            "at s3://bucket/a?access_key=***&region=r&secret_key=***",
        ),
        ("the token from-the-environment expired", "the token *** expired"),
        ("s3://bucket/me@home", "s3://bucket/me@home"),
    ],
)
def test_credentials_are_taken_out_of_text(text, clean, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "from-the-environment")
    assert redact(text) == clean


def test_a_long_outage_is_mentioned_once_while_it_is_waited_out(monkeypatch, caplog):
    monkeypatch.setattr(faults.time, "sleep", lambda _: None)
    action = Mock(side_effect=[*[OSError("no route")] * 9, "read"])
    assert faults.with_retries(action, "s3://bucket", "key", remote=True) == "read"
    assert caplog.messages == ["Waiting for s3://bucket, for up to 120 s: no route"]


@pytest.mark.slow
def test_a_write_outlasts_an_outage_or_says_that_it_gave_up(s3_server, s3_uri, monkeypatch):
    store = Store(s3_uri)
    store.write("before", b"kept")
    s3_server.stop()
    with monkeypatch.context() as patch:
        patch.setenv(faults.PATIENCE_VARIABLE, "0")
        with pytest.raises(UnreachableError, match="run the command again") as caught:
            store.read("before")
    assert SECRET_KEY not in str(caught.value)

    restart = threading.Timer(1, s3_server.start)
    restart.start()
    store.write("during", b"waited")
    restart.join()
    assert (store.read("before"), store.read("during")) == (b"kept", b"waited")


def test_waits_between_tries_grow(monkeypatch):
    waits = []
    monkeypatch.setattr(faults.time, "sleep", waits.append)

    def flaky():
        if len(waits) < 6:
            raise OSError("AWS Error SLOW_DOWN")
        return "done"

    assert with_retries(flaky, "s3://bucket", "key", remote=True) == "done"
    assert all(later > earlier for earlier, later in zip(waits, waits[2:], strict=False))


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [(errno.ENOSPC, DiskFullError, "Free some space"), (errno.EACCES, AccessError, "permissions")],
)
def test_a_failed_write_says_why_and_leaves_the_old_file(tmp_path, monkeypatch, code, error, words):
    store = Store(tmp_path)
    store.write("table/file", b"old")

    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[:1])
        raise OSError(code, "refused")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(error, match=words):
        store.write("table/file", b"new")
    assert store.list() == {"table/file": 3}
    assert store.read("table/file") == b"old"


def test_errors_survive_the_trip_from_a_worker():
    for error in (DamagedFileError("root", "key", "is bent"), MissingFileError("root", "key")):
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), copy.key) == (type(error), str(error), "key")


def test_a_large_upload_goes_in_pieces_and_an_interrupted_one_leaves_no_object(s3_uri, tmp_path, monkeypatch):
    store, data = Store(s3_uri), random.Random(0).randbytes(23 << 20)
    (tmp_path / "large").write_bytes(data)
    monkeypatch.setattr("isoloom.datasets.storage.store._UPLOAD_BYTES", 7 << 20)
    store.upload("large", tmp_path / "large")
    assert store.read("large") == data

    def interrupted():
        yield b"the first half"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store._put_pieces("short", interrupted())
    assert list(store.list()) == ["large"]


def test_checked_reads_follow_a_file_that_is_cut_short_mended_and_deleted(store):
    record = record_bytes("file", b"0123456789")
    for _ in range(2):
        store.write("file", b"01234")
        with pytest.raises(DamagedFileError, match="5 bytes instead of 10"):
            read_checked(store, record)
        store.write("file", b"0123456789")
        assert read_checked(store, record, 7) == b"789"

    record = record_bytes("whole", b"abcdef")
    store.write("whole", b"abcdef")
    assert read_checked(store, record) == b"abcdef"
    store.write("whole", b"ab")
    assert store.read_range("whole", 0, 4) == b"ab"
    with pytest.raises(DamagedFileError, match="2 bytes instead of 6"):
        read_checked(store, record)
    store.delete("whole")
    with pytest.raises(MissingFileError):
        read_checked(store, record)


def test_a_checked_read_from_s3_takes_one_request_once_the_file_is_open(s3_server):
    methods = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, s3_server.port)) as server:
                while data := (source := select.select([self.request, server], [], [])[0][0]).recv(1 << 16):
                    methods.extend([] if source is server else data.split(b" ")[:1])
                    (self.request if source is server else server).sendall(data)

    Store(s3_server.uri("counted")).write("file", b"0123456789")
    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        store = Store(s3_server.uri("counted", port=relay.server_address[1]))
        found = [read_checked(store, record_bytes("file", b"0123456789"), start, start + 1) for start in range(3)]
        relay.shutdown()
    assert found == [b"0", b"1", b"2"]
    assert methods == [b"HEAD", b"GET", b"GET", b"GET"]


def test_what_a_failed_or_killed_write_leaves_is_removed(tmp_path):
    store = Store(tmp_path)
    store.write("folder/file", b"kept")
    with pytest.raises(StorageError):
        store.write("folder", b"a file cannot replace a folder")
    assert list(store.list()) == ["folder/file"]

    (tmp_path / "_meta/tmp/isoloom-killed").write_bytes(b"half")
    store.clear_scratch()
    assert list(store.list()) == ["folder/file"]
