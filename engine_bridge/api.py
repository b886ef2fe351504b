"""Everything that the author of an engine imports. docs/engines.md shows its use."""

from .annotations import Annotations, Caption, Key, Layers, Outcomes, Phrase, View
from .audit_profile import AuditProfile, entity_label
from .credits import Credit
from .crossing import Crossing, Trait
from .errors import InputError, IsoloomError
from .protocol import Abilities, Camera, Engine, EngineOptions, EngineSpec, EpisodeSetup, Frame, Session
from .records import NOBODY, TICK, EpisodeRecord, Field, MapRecord, TableSpec
from .registry import load_engine
from .tokens.declaration import Input, Near, Target, Tokens, TokenTable
from .tokens.maps import Grid, Lines

__all__ = [
    "NOBODY",
    "TICK",
    "Abilities",
    "Annotations",
    "AuditProfile",
    "Camera",
    "Caption",
    "Credit",
    "Crossing",
    "Engine",
    "EngineOptions",
    "EngineSpec",
    "EpisodeRecord",
    "EpisodeSetup",
    "Field",
    "Frame",
    "Grid",
    "Input",
    "InputError",
    "IsoloomError",
    "Key",
    "Layers",
    "Lines",
    "MapRecord",
    "Near",
    "Outcomes",
    "Phrase",
    "Session",
    "TableSpec",
    "Target",
    "TokenTable",
    "Tokens",
    "Trait",
    "View",
    "entity_label",
    "load_engine",
]
