"""Arrow asks Amazon for a bucket's region, unless the URI names it or a server. Here a stand-in answers instead."""

import pickle
import types
from urllib.parse import parse_qs, urlsplit

import pytest
from pyarrow import fs

from isoloom.datasets.storage import connections, faults
from isoloom.datasets.storage.faults import UnreachableError
from isoloom.datasets.storage.store import Store
from isoloom.engine_bridge.errors import InputError
from support.s3_server import ACCESS_KEY, BUCKET, HOST, SECRET_KEY

URI = f"s3://{ACCESS_KEY}:{SECRET_KEY}@{BUCKET}/regions"
BLIP = OSError(
    f"When resolving region for bucket '{BUCKET}': AWS Error NETWORK_CONNECTION during HeadBucket operation: "
    "curlCode: 6, Could not resolve hostname"
)


@pytest.fixture
def answers(s3_server, monkeypatch):
    """What the coming look-ups give, in order. One more is an error."""
    answers = []

    def from_uri(uri):
        if "region" not in parse_qs(urlsplit(uri).query):
            if isinstance(answer := answers.pop(0), OSError):
                raise answer
            uri += f"&region={answer}"
        return fs.FileSystem.from_uri(f"{uri}&scheme=http&endpoint_override={HOST}:{s3_server.port}")

    for name in ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(connections, "fs", types.SimpleNamespace(FileSystem=types.SimpleNamespace(from_uri=from_uri)))
    as_a_new_process(monkeypatch)
    return answers


def as_a_new_process(monkeypatch):
    monkeypatch.setattr(connections, "_connections", {})
    monkeypatch.setattr(connections, "_regions", {})


def test_the_region_is_asked_for_until_it_is_known_and_then_by_no_worker(answers, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "us-west-2")  # Where the machine is, which need not be where the bucket is.
    answers += [BLIP, BLIP, "eu-west-1"]
    store = Store(URI)
    store.delete("folder/file")
    store.within("folder").write("file", b"stored")
    sent = pickle.dumps(store)
    as_a_new_process(monkeypatch)
    received = pickle.loads(sent)
    assert (received.read("folder/file"), received.uri) == (b"stored", store.uri)
    assert received._filesystem.region == "eu-west-1"


def test_a_look_up_that_keeps_failing_is_an_outage_and_an_unknown_bucket_is_bad_input(answers, monkeypatch):
    monkeypatch.setenv(faults.PATIENCE_VARIABLE, "0")
    answers += [BLIP, OSError(f"Bucket '{BUCKET}' not found")]
    with pytest.raises(UnreachableError, match="run the command again") as caught:
        Store(URI).list()
    assert SECRET_KEY not in str(caught.value)
    with pytest.raises(InputError, match="not found"):
        Store(URI).list()
