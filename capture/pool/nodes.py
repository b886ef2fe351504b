"""Follows a cluster's nodes, and admits each once it has the driver's versions and sees the driver's files."""

import contextlib
import dataclasses
import secrets
import time
from collections.abc import Callable
from concurrent import futures
from typing import NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...datasets.storage.manifest import MANIFEST
from ...datasets.storage.store import Store
from ...engine_bridge.errors import InputError, IsoloomError
from .versions import differences, installed_versions

_PROBE_PREFIX = "_meta/probe-"


class Probe(NamedTuple):
    """A file that a node can read only if it shares the store."""

    store: Store
    name: str
    content: bytes

    def is_seen(self) -> bool:
        return self.store.exists(self.name) and self.store.read(self.name) == self.content

    def remove(self) -> None:
        if self.name.startswith(_PROBE_PREFIX):
            with contextlib.suppress(OSError, IsoloomError):
                self.store.delete(self.name)


def write_probe(store: Store) -> Probe:
    """A new file with a random name; in a dataset that may only be read, its manifest."""
    token = secrets.token_hex(8)
    probe = Probe(store, _PROBE_PREFIX + token, token.encode())
    try:
        store.write(probe.name, probe.content)
    except (OSError, IsoloomError):
        if not store.exists(MANIFEST):
            raise
        return Probe(store, MANIFEST, store.read(MANIFEST))
    return probe


def objection(drivers_versions: dict[str, str], probes: list[Probe]) -> str | None:
    """Runs on a node. Says why it may not work, as the rest of a sentence that starts with its name."""
    if found := differences(drivers_versions):
        return f"has other versions than the driver: {'; '.join(found)}. Install the same ones on every node."
    for probe in probes:
        try:
            if not probe.is_seen():
                return (
                    f"does not see the driver's files at {probe.store.uri}. "
                    "Use a folder that every node mounts at the same path, or an s3:// address."
                )
        except (OSError, IsoloomError) as error:
            return f"cannot read {probe.store.uri} ({error}). Give every node the access that the driver has."
    return None


_SECOND_LOOK_SECONDS = 60.0
_INSPECTION_SECONDS = 300.0

_inspect = ray.remote(objection)


@dataclasses.dataclass
class Node:
    name: str
    cores: int
    admitted: bool = False
    refusal: str | None = None
    inspection: "futures.Future[str | None] | None" = None
    inspected_at: float = float("-inf")


class Nodes:
    """The live nodes that have room for a worker: a CPU, and `with_gpus` also a GPU."""

    def __init__(self, trusted: bool, prefer_gpus: bool, notify: Callable[[str], object]) -> None:
        self.with_gpus = prefer_gpus and ray.cluster_resources().get("GPU", 0) >= 1
        self._trusted = trusted
        self._notify = notify
        self._nodes: dict[str, Node] = {}
        self._stores: list[Store] = []
        self._probes: list[Probe] | None = None

    @property
    def cores(self) -> int:
        return sum(node.cores for node in self._nodes.values() if not node.refusal)

    @property
    def refused(self) -> list[str]:
        return [node_id for node_id, node in self._nodes.items() if node.refusal]

    def is_admitted(self, node_id: str | None) -> bool:
        return node_id in self._nodes and self._nodes[node_id].admitted

    def is_undecided(self, node_id: str | None) -> bool:
        return node_id in self._nodes and not self._nodes[node_id].admitted and not self._nodes[node_id].refusal

    def name_of(self, node_id: str | None) -> str:
        return self._nodes[node_id].name if node_id in self._nodes else "a node that has left"

    def living(self) -> set[str]:
        """Ask the cluster now, rather than at the next `follow`."""
        self._list()
        return set(self._nodes)

    def require_all_fit(self, store: Store | None = None) -> None:
        """Inspect every node, also for one more store, and refuse to begin if any would be turned away."""
        self._stores += [store] if store else []
        self._remove_probes()
        self._nodes.clear()
        self._list()
        self._begin_inspections()
        futures.wait([node.inspection for node in self._nodes.values() if node.inspection], _INSPECTION_SECONDS)
        if refused := self._conclude_inspections():
            others = f" {len(refused) - 1} more of the cluster's nodes were refused too." if len(refused) > 1 else ""
            raise InputError(f"Node {refused[0].name} {refused[0].refusal}{others}")

    def follow(self) -> None:
        """Notice nodes that joined or left. An unfit latecomer is left out, so that the run goes on."""
        self._list()
        self._begin_inspections()
        refused = self._conclude_inspections()
        if refused and all(node.refusal for node in self._nodes.values()):
            raise InputError(f"No node is fit to work. Node {refused[0].name} {refused[0].refusal}")
        for node in refused:
            self._notify(f"Leaving out node {node.name}: it {node.refusal}")

    def close(self) -> None:
        self._remove_probes()

    def _list(self) -> None:
        before = self._nodes
        self._nodes = {
            entry["NodeID"]: before.get(entry["NodeID"])
            or Node(f"{entry['NodeManagerHostname']} ({entry['NodeID'][:8]})", cores, admitted=self._trusted)
            for entry in ray.nodes()  # type: ignore[no-untyped-call]
            if entry["Alive"] and (cores := self._usable_cores(entry["Resources"]))
        }
        for node_id in before.keys() - self._nodes.keys():
            self._notify(f"Node {before[node_id].name} has left. Whatever it was working on is redone.")

    def _usable_cores(self, resources: dict[str, float]) -> int:
        return int(min(resources.get(name, 0) for name in (("CPU", "GPU") if self.with_gpus else ("CPU",))))

    def _begin_inspections(self) -> None:
        now = time.monotonic()
        for node_id, node in self._nodes.items():
            if node.admitted or node.inspection or now - node.inspected_at < _SECOND_LOOK_SECONDS:
                continue
            if self._probes is None:
                self._probes = [write_probe(store) for store in self._stores]
            there = NodeAffinitySchedulingStrategy(node_id, soft=False)
            task = _inspect.options(num_cpus=0, scheduling_strategy=there)
            node.inspection = task.remote(installed_versions(), self._probes).future()
            node.inspected_at = now

    def _conclude_inspections(self) -> list[Node]:
        """Returns the nodes that are newly refused."""
        refused = []
        for node in self._nodes.values():
            if node.inspection and node.inspection.done():
                was_refused = node.refusal
                _conclude(node, node.inspection)
                refused += [node] if node.refusal and not was_refused else []
        if not any(node.inspection for node in self._nodes.values()):
            self._remove_probes()
        return refused

    def _remove_probes(self) -> None:
        for probe in self._probes or []:
            probe.remove()
        self._probes = None


def _conclude(node: Node, inspection: "futures.Future[str | None]") -> None:
    node.inspection = None
    try:
        node.refusal = inspection.result()
        node.admitted = node.refusal is None
    except RayTaskError as error:
        cause = str(error).strip().splitlines()[-1]
        node.refusal = f"cannot run this isoloom ({cause}). Install the same version on every node."
    except RayError:
        node.inspected_at = float("-inf")  # it is probably leaving; if it stays, it is inspected again
