import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.pipeline.serving.video.broadcast import further_devices
from isoloom.pipeline.serving.video.webrtc import IcePolicy

HOSTS = ("5c1f.local", "127.0.0.1", "192.168.1.9", "169.254.0.9", "100.128.0.9", "stun.example.org")
OFFER = "v=0\r\n" + "".join(f"a=candidate:1 1 udp 9 {host} 5000 typ host\r\n" for host in HOSTS) + "a=candidate:\r\n"


def test_by_default_there_is_no_ice_server_and_no_address_that_a_client_names_is_called():
    policy = IcePolicy("0.0.0.0")
    assert policy.configuration.iceServers == policy.for_browser() == []
    assert policy.screened(OFFER + "a=end-of-candidates\r\n") == "v=0\r\n"
    assert policy.addresses("10.1.2.3") == ["10.1.2.3"]


def test_named_servers_go_to_both_ends_and_only_public_candidates_are_kept():
    policy = IcePolicy("0.0.0.0", ["stun:a.example", "turn:ada:s3cr@t@b.example:3479?transport=tcp"])
    assert policy.for_browser() == [
        {"urls": "stun:a.example"},
        {"urls": "turn:b.example:3479?transport=tcp", "username": "ada", "credential": "s3cr@t"},
    ]
    assert [server.urls for server in policy.configuration.iceServers] == [it["urls"] for it in policy.for_browser()]
    assert [host for host in HOSTS if host in policy.screened(OFFER)] == ["100.128.0.9"]
    assert policy.addresses("10.1.2.3") is None
    assert IcePolicy("10.1.2.3", ["stun:a.example"]).addresses("10.1.2.3") == ["10.1.2.3"]


@pytest.mark.parametrize(
    "server", ["", "a.example", "stun:", "stun:a:0", "stun:a:70000", "turn:a.example", "stun:ada:secret@a.example"]
)
def test_a_bad_ice_server_is_refused_without_showing_its_password(server):
    with pytest.raises(InputError, match="is no ICE server") as raised:
        IcePolicy("127.0.0.1", [server])
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("asked", "first", "gpus", "others"),
    [
        (["auto"], "cuda:0", 4, ["cuda:1", "cuda:2", "cuda:3"]),
        (["auto"], "cuda:0", 1, []),
        (["cuda:1"], "cuda:1", 4, []),
        (["cuda:2", "cuda:0"], "cuda:2", 4, ["cuda:0"]),
        (["cpu"], "cpu", 4, ["cpu", "cpu"]),
    ],
)
def test_workers_go_to_every_gpu_or_to_those_that_were_named(asked, first, gpus, others):
    assert further_devices(asked, first, gpus, cpu_workers=3) == others
