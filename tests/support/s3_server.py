"""A real S3 server on loopback: SeaweedFS where `weed` is on the PATH, and moto's server otherwise."""

import contextlib
import json
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

HOST = "127.0.0.1"
BUCKET = "isoloom"
ACCESS_KEY, SECRET_KEY = "testaccesskey", "testsecretkey0123456789"
REGION = "us-east-1"
_START_SECONDS = 120
_WEED_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


class S3Server:
    """Use it as a context. `stop` and `start` keep its port and its objects."""

    def __init__(self):
        self.checks_keys = shutil.which("weed") is not None
        """Only SeaweedFS refuses a wrong secret."""
        self._ports = dict(zip(_WEED_PORTS, _free_ports(len(_WEED_PORTS)), strict=True))
        self.port = self._ports["s3.port"]
        self._process = self._moto = None

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="isoloom-s3-"))
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)
        for name, port in self._ports.items():  # A killed SeaweedFS leaves these behind.
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def uri(self, name, keys=True, port=None):
        """A folder in the bucket. Without `keys` it needs `environment`; `port` may be that of a proxy."""
        user = f"{ACCESS_KEY}:{SECRET_KEY}@" if keys else ""
        return f"s3://{user}{BUCKET}/{name}?endpoint_override={HOST}:{port or self.port}&scheme=http&region={REGION}"

    @property
    def environment(self):
        """Variables with which a plain `s3://isoloom/name` reaches this server."""
        return {
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_ENDPOINT_URL": f"http://{HOST}:{self.port}",
            "AWS_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self):
        """Returns once objects can be written and read."""
        if self._process or self._moto:
            return
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        if self.checks_keys:
            self._start_weed()
        else:
            self._start_moto()
        self._wait_until_ready()

    def stop(self):
        """Abruptly, as an outage would."""
        if self._process:
            self._process.kill()
            self._process.wait()
        if self._moto:
            self._moto.stop()
        self._process = self._moto = None

    def _start_weed(self):
        (self._folder / "s3.json").write_text(weed_identities())
        command = weed_command(self._folder, HOST, self._ports)
        with (self._folder / "output.log").open("ab") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)

    def _start_moto(self):
        # In this process, since moto keeps its objects in memory and they must outlast a stop.
        from moto.server import ThreadedMotoServer

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = ThreadedMotoServer(HOST, self.port, verbose=False)
        self._moto.start()

    def _wait_until_ready(self):
        from pyarrow import fs

        filesystem = fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region=REGION,
            scheme="http",
            endpoint_override=f"{HOST}:{self.port}",
            allow_bucket_creation=True,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )
        deadline = time.monotonic() + _START_SECONDS
        while True:
            try:
                filesystem.create_dir(BUCKET)
                for _ in range(2):  # A new SeaweedFS holds up its second write for some seconds.
                    with filesystem.open_output_stream(f"{BUCKET}/ready") as stream:
                        stream.write(bytes(100_000))
                with filesystem.open_input_stream(f"{BUCKET}/ready") as stream:
                    stream.read()
                return
            except OSError as error:
                if time.monotonic() > deadline or (self._process and self._process.poll() is not None):
                    log = "".join(path.read_text()[-2000:] for path in self._folder.glob("output.log"))
                    raise RuntimeError(f"The S3 server did not start: {error}\n{log}") from error
                time.sleep(0.2)


def weed_identities():
    identity = {"name": "tests", "actions": ["Admin", "Read", "Write", "List"]}
    identity["credentials"] = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    return json.dumps({"identities": [identity]})


def weed_command(folder, host, ports):
    """It keeps its objects in `folder`, where `s3.json` must hold the identities."""
    options = ports | {
        "dir": folder,
        "ip": host,
        "ip.bind": host,
        "master.telemetry": "false",
        "master.electionTimeout": "500ms",
        "master.heartbeatInterval": "100ms",
        "master.volumeSizeLimitMB": 1000,
        "volume.max": 64,
        "volume.minFreeSpace": "10MiB",
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.config": folder / "s3.json",
        "s3.localSocket": folder / "s3.sock",
        "s3.port.iceberg": 0,
    }
    flags = (f"-{name}={value}" for name, value in options.items())
    return [shutil.which("weed"), f"-logdir={folder}", "server", *flags]


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
def _session_s3_server():
    with S3Server() as server:
        yield server


@pytest.fixture
def s3_server(_session_s3_server):
    """The session's one server, running even if an earlier test left it stopped."""
    _session_s3_server.start()
    return _session_s3_server


@pytest.fixture
def s3_uri(s3_server):
    """A fresh folder in the bucket, with the keys in the URI."""
    return s3_server.uri(uuid.uuid4().hex)
