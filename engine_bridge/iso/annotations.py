"""The game's declaration for clips: its keys, rewards, captions and classes of pixel."""

from functools import partial

from ..annotations import Annotations, Key
from ..records import Vocabulary
from .captions.wording import caption
from .codes import Button
from .geometry import DIRECTIONS
from .rewards import outcomes
from .rulebook import class_names
from .state import EFFECT_SLOTS, ENTITY_SLOTS

_SLOTS = {"entities": ENTITY_SLOTS, "effects": EFFECT_SLOTS}
_ARROWS = {"up": "n", "left": "w", "down": "s", "right": "e"}
KEYS = {
    **{key: Key("move", [name for name in DIRECTIONS if letter in name]) for key, letter in _ARROWS.items()},
    **{name: Key("button", [name]) for name in Button.names()[1:]},
}


def declare_annotations(vocabulary: Vocabulary, has_own_look: bool) -> Annotations:
    """With imported maps or art, an environment's name no longer says what is seen."""
    return Annotations(
        keys=KEYS,
        controls=("move", "button"),
        outcomes=outcomes,
        caption=partial(caption, vocabulary, has_own_look),
        classes=class_names(vocabulary["kind"], vocabulary["skill"]),
        slots=_SLOTS,
    )
