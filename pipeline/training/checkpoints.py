"""A model's folder: its files, whether a run goes on from the checkpoint there, and the lock on it.

Each safetensors file carries its card inside it, so replacing one file is atomic.
"""

import contextlib
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from ...datasets.storage.disk import make_folder, move_in, sync
from ...engine_bridge.added_rows import GROWING, TABLES, added_rows, begins_with
from ...engine_bridge.errors import InputError, IsoloomError, require_known_format
from ...engine_bridge.learned import WEIGHTS
from .machine import Machine
from .request import TrainingRequest
from .vocabulary import Words, carried_over

FORMAT = "isoloom-model"
FORMAT_VERSION = 2
"""It added checkpoints with shards. Every other file is still written as version 1."""
CARD = "model.json"
"""A copy of the weights' card, for people and other programs."""
CHECKPOINT = "checkpoint.safetensors"
SHARDS = "shards"
"""In a checkpoint's `progress`: the number in the names of the files that hold each process's shards."""

_MAY_CHANGE = ("training.steps", "training.minutes", "training.checkpoint_seconds", "data.workers")


@dataclass(frozen=True)
class Card:
    """What a model is, and what it was trained on."""

    name: str
    """Its folder under MODELS, such as `simulator` or `policies/monster`."""
    config: dict[str, Any]
    vocabulary: dict[str, list[str]]
    fingerprint: str
    """The dataset's."""
    details: dict[str, Any] = field(default_factory=dict)
    """Anything else that must not change during a run, such as the codec that made its latents."""
    progress: dict[str, Any] = field(default_factory=dict)

    def require_vocabulary(self, vocabulary: Mapping[str, Sequence[str]], user: str = "this dataset") -> None:
        """Codes mean other things under another vocabulary, so the model would be quietly wrong."""
        given = {name: list(vocabulary.get(name, ())) for name in self.vocabulary}
        known = {name for name in GROWING if given.get(name) and begins_with(self.vocabulary[name], given[name])}
        if differing := [name for name, words in self.vocabulary.items() if words != given[name] and name not in known]:
            own_maps = "Tiled maps add looks of their own, so give it the maps that it was trained on"
            raise InputError(
                f"The {self.name} model and {user} have different vocabularies (in {', '.join(differing)}). "
                f"{own_maps if differing == ['look'] else 'Use data with its vocabulary'}, or train a new model. "
                "--init takes a model into a vocabulary that only has more names."
            )

    @property
    def rules(self) -> Mapping[str, Any]:
        rules: Mapping[str, Any] = (self.details | self.details.get("game", {})).get("rules", {})
        return rules

    def within(self, vocabulary: Words | None, user: str = "this dataset", by_name: Collection[str] = ()) -> "Card":
        """The card for a game with other added rows, or with more names in the enumerations `by_name`."""
        if vocabulary is None:
            return self
        added, words = {(TABLES[table], name) for table, name in added_rows(self.rules)}, dict(self.vocabulary)
        for enum, own in self.vocabulary.items():
            given, fixed = list(vocabulary.get(enum, ())), [word for word in own if (enum, word) not in added]
            has_other_rows = enum in GROWING and given and (begins_with(given, fixed) or begins_with(own, given))
            if has_other_rows or (enum in by_name and set(own) <= set(given)):
                words[enum] = given
        (card := replace(self, vocabulary=words)).require_vocabulary(vocabulary, user)
        return card


def has_model(models: str | Path, name: str) -> bool:
    return (Path(models) / name / WEIGHTS).is_file()


def read_card(models: str | Path, name: str, file: str = WEIGHTS) -> Card:
    path = Path(models) / name / file
    if not path.is_file():
        command = f"isoloom train {name.partition('/')[0]} DATA --out {models}"
        raise InputError(f"{models} holds no {name} model. Train one with: {command}")
    try:
        with safe_open(path, "pt") as opened:
            stored = json.loads(opened.metadata()[FORMAT])
        require_known_format(str(path), stored.pop("format_version"), FORMAT_VERSION)
        return Card(**stored)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or not an isoloom model ({error}). Train with --restart.") from None


def read_tensors(models: str | Path, name: str, file: str = WEIGHTS) -> dict[str, Tensor]:
    return load_file(Path(models) / name / file)


def read_shards(models: Path, card: Card, rank: int) -> dict[str, Tensor]:
    """This process's part of the checkpoint with this card."""
    if SHARDS not in card.progress:
        return {}
    file = shards_file(card, rank)
    try:
        return read_tensors(models, card.name, file)
    except (OSError, SafetensorError):
        raise InputError(
            f"{models / card.name / file} is missing or damaged. Every process must see the same {models}. "
            f"To start again from its weights, choose another --out and add --init {models}."
        ) from None


def shards_file(card: Card, rank: int) -> str:
    return f"shards-{int(card.progress[SHARDS])}-{rank}.safetensors"


def delete_other_shards(models: Path, card: Card) -> None:
    """Those of earlier checkpoints, and of any that were cut short."""
    kept = {shards_file(card, rank) for rank in range(card.progress["processes"]) if SHARDS in card.progress}
    for pattern in ("shards-*.safetensors", ".shards-*.partial"):
        for path in (models / card.name).glob(pattern):
            if path.name not in kept:
                path.unlink()


def load_weights(model: nn.Module, models: str | Path, name: str, vocabulary: Words | None = None) -> None:
    """Fill a model that was built from the card's configuration, for this vocabulary if not for the card's own."""
    tensors, wanted = read_tensors(models, name), model.state_dict()
    if vocabulary and (own := read_card(models, name).vocabulary) != vocabulary:
        tensors = carried_over(tensors, model, own, vocabulary)
    shapes = ({key: value.shape for key, value in group.items()} for group in (tensors, wanted))
    if differing := sorted({key for key, _ in next(shapes).items() ^ next(shapes).items()}):
        raise InputError(
            f"The {name} weights in {models} belong to a network of another shape (see {differing[0]}). "
            "Use the preset that they were trained with, or train anew."
        )
    model.load_state_dict(tensors)


def write_model(models: Path, card: Card, weights: Mapping[str, Tensor]) -> None:
    write_tensors(models, card, weights, WEIGHTS)
    partial = models / card.name / f".{CARD}.partial"
    partial.write_text(_card_text(card), encoding="utf-8")
    move_in({partial.with_name(CARD): partial})


def write_tensors(models: Path, card: Card, tensors: Mapping[str, Tensor], file: str) -> None:
    partial = models / card.name / f".{file}.partial"
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        partial.touch()
        usual_mode = partial.stat().st_mode
        save_file(dict(tensors), partial, {FORMAT: _card_text(card)})
        partial.chmod(usual_mode)  # safetensors makes files that only their owner can read
    except SafetensorError as error:
        partial.unlink(missing_ok=True)
        raise IsoloomError(f"Cannot write {partial.with_name(file)}: {error}. The last one is intact.") from None
    move_in({partial.with_name(file): partial})


def _card_text(card: Card) -> str:
    return json.dumps({"format_version": FORMAT_VERSION if SHARDS in card.progress else 1, **asdict(card)}, indent=1)


def earlier_run(card: Card, request: TrainingRequest, machine: Machine) -> Card | None:
    """The card of the checkpoint to resume, if there is one. One that belongs to another run is refused."""
    if request.restart:
        return None
    ways_out = f"Add --restart to replace it, or choose another --out (with --init {request.out} to start from it)."
    if not (request.out / card.name / CHECKPOINT).is_file():
        if has_model(request.out, card.name):
            raise InputError(f"{request.out} holds a {card.name} model with no checkpoint to resume. {ways_out}")
        return None
    stored = read_card(request.out, card.name, CHECKPOINT)
    stored.require_vocabulary(card.vocabulary)
    now = _identity(replace(card, progress={"processes": machine.processes}))
    before = _identity(stored)
    for name in sorted(before.keys() | now.keys()):
        if before.get(name) != now.get(name) and name not in _MAY_CHANGE:
            raise InputError(
                f"{request.out} holds a {card.name} run whose {name} is {before.get(name)}, not {now.get(name)}. "
                + ways_out
            )
    return stored


def sole_writer(folder: Path, machine: Machine) -> contextlib.AbstractContextManager[None]:
    return locked_folder(folder, "Another run is training") if machine.leads else contextlib.nullcontext()


def _identity(card: Card) -> dict[str, Any]:
    facts = {"dataset fingerprint": card.fingerprint, "number of processes": card.progress["processes"]}
    # The fingerprint stands for the game, which older cards do not describe.
    return _flat(json.loads(json.dumps(card.config | card.details | facts | {"game": None})))


def _flat(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value}
    return flat


@contextlib.contextmanager
def locked_folder(folder: Path, occupant: str) -> Iterator[None]:
    """Makes the folder if need be. `occupant` begins the refusal, as in "Another run is training"."""
    with contextlib.ExitStack() as held:
        try:
            sync(make_folder(folder))
            held.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise IsoloomError(f"{occupant} in {folder}. Wait, or choose another --out.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from None
        yield
