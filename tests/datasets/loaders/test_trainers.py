"""Two ranks of real trainers, on loopback."""

import json
import os
import socket
import subprocess
import sys

import pytest

from support import real_trainers
from support.painted_datasets import painted_dataset

pytestmark = pytest.mark.slow
SCRIPT = real_trainers.__file__


@pytest.fixture(scope="module")
def painted(tmp_path_factory):
    return painted_dataset(tmp_path_factory.mktemp("painted"), shards=(3, 1, 2, 2, 1))


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@pytest.fixture
def run(painted, port, tmp_path):
    def run(launcher, trainer, *arguments, out="out"):
        """Each rank's passes."""
        (out := tmp_path / out).mkdir()
        loopback = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
        command = [sys.executable, *launcher, SCRIPT, trainer, painted.store.uri, out, *arguments]
        subprocess.run(command, env=os.environ | loopback | {"OMP_NUM_THREADS": "1"}, cwd=out, check=True, timeout=400)
        return [json.loads((out / f"{rank}.json").read_text()) for rank in range(2)]

    return run


def assert_shared_whole(painted, ranks):
    for name, split in (("train", "train"), ("val", "test")):
        expected = sorted(segment.segment_id for segment in painted.segments(split=split))
        assert len(ranks[0][name]) == real_trainers.EPOCHS
        for first, second in zip(ranks[0][name], ranks[1][name], strict=True):
            assert len(first) == len(second)
            assert sorted(each for batch in first + second for each in batch) == expected
    assert ranks[0]["train"][0] != ranks[0]["train"][1]


@pytest.mark.parametrize(
    "settings",
    [
        {"strategy": "ddp", "early": {}},
        {"strategy": "ddp", "reload_dataloaders_every_n_epochs": 1},
        {
            "strategy": "ddp_spawn",
            "early": {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"},
        },
        {"strategy": "ddp_spawn"},
        {"strategy": "ddp_fork", "early": {"num_workers": 1, "persistent_workers": True}},
        {"strategy": "ddp_fork"},
    ],
    ids=lambda settings: settings["strategy"] + ("-early" if "early" in settings else "-late"),
)
def test_lightning_s_ranks_share_each_epoch_and_validate_on_everything(painted, run, settings):
    assert_shared_whole(painted, run([], "lightning", json.dumps(settings)))


def test_lightning_s_limits_give_new_training_batches_and_the_same_validation(run):
    settings = {"strategy": "ddp_fork", "early": {}, "limit_train_batches": 2, "limit_val_batches": 1}
    for passes in run([], "lightning", json.dumps(settings)):
        assert passes["train"][0] != passes["train"][1] and passes["val"][0] == passes["val"][1]


def test_lightning_resumes_from_its_own_checkpoints(run, tmp_path):
    def steps(ranks, first=0):
        return [[batch for each in passes["train"] for batch in each][first:] for passes in ranks]

    settings = {"strategy": "ddp_fork", "early": {}}
    unbroken = run([], "lightning", json.dumps(settings))
    for step in (2, 5, 7):  # An epoch has five.
        settings["checkpoint"] = str(tmp_path / f"out/step={step}.ckpt")
        assert steps(run([], "lightning", json.dumps(settings), out=str(step))) == steps(unbroken, step)


def test_torchrun_s_ranks_share_each_epoch(painted, run, port):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    assert_shared_whole(painted, run(launcher, "torchrun"))


@pytest.mark.parametrize("how", ["prepared", "bare", "notebook"])
def test_accelerate_s_ranks_share_each_epoch(painted, run, port, how):
    # Without --multi_gpu, Accelerate would want MPI. The script itself asks for the CPU.
    launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2", f"--main_process_port={port}"]
    assert_shared_whole(painted, run([] if how == "notebook" else launcher, "accelerate", how))
