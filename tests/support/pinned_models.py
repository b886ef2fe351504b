"""The checkpoints that tests/compatibility pins: the smallest network of each kind, and what each computes."""

import tarfile

import numpy as np
import torch

from isoloom.datasets.reader import open_dataset
from isoloom.engine_bridge.iso.prefix.live import recorded_prefixes
from isoloom.engine_bridge.iso.rulebook import build_rules
from isoloom.engine_bridge.iso.state import STATE_TABLES, state_from_rows
from isoloom.pipeline.policies.iso.driver import load_policies
from isoloom.pipeline.policies.iso.observation import sense
from isoloom.pipeline.renderer.iso.streaming import load_renderer
from isoloom.pipeline.simulator.iso.examples import make_example
from isoloom.pipeline.simulator.stored import load_simulator
from support.tokens import recorded_batch

STEPS = 2
ARCHIVE = "models.tar.xz"
"""Most of a barely trained renderer is zeros, which take no room here."""
OUTPUTS = "outputs.npz"


def training_arguments(fixture, models, steps):
    return fixture / "dataset", "--out", models, "--config", fixture / "recipes/training.toml", "--steps", steps


def pack_models(models, archive):
    def plain(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "w:xz") as packed:
        for path in sorted(models.rglob("*.safetensors")):
            if path != models / "renderer/checkpoint.safetensors":  # It is large, and laid out as the others are.
                packed.add(path, path.relative_to(models), filter=plain)


def unpack_models(archive, models):
    with tarfile.open(archive) as packed:
        packed.extractall(models, filter="data")
    return models


@torch.no_grad()
def what_the_models_compute(models, dataset):
    """Raw outputs on recorded ticks, so that a change to the features or to the networks shows."""
    record, rules = next(open_dataset(dataset).episodes()).record(), build_rules()
    example = make_example(rules, 1.0, recorded_batch(record, 8, 12), np.random.default_rng(0))
    outputs = {"simulator": load_simulator(models).network(example.inputs).bodies.numpy()}

    state = state_from_rows(*(record.at(table.name, 8) for table in STATE_TABLES))
    cells = record.maps[int(state.world["map_id"][0])].cells
    features, _ = sense(state, rules, cells, np.flatnonzero(state.entities["hp"] > 0))
    for role, policy in load_policies(models).items():
        outputs[role] = policy(torch.from_numpy(features))[0].numpy()

    renderer = load_renderer(models, "cpu")
    stream = renderer.stream(views=1)
    for tick in (8, 10):
        frames = stream.draw(recorded_prefixes(record, record.players[:1], tick))
    outputs["renderer"] = stream.latents.numpy()[:, ::10]
    outputs["decoder"] = frames[0, 0, ::2, ::2]
    outputs["encoder"] = renderer.codec.encode(torch.arange(frames.size).byte().view(frames.shape)).numpy()[:, ::10]
    return outputs
