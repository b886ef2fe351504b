import json

from isoloom.pipeline.renderer.codec.stored import PRESETS as CODECS
from isoloom.pipeline.renderer.from_actions.stored import PRESETS as ACTION_PRESETS
from isoloom.pipeline.renderer.presets import PRESETS, Mix
from support.doc_blocks import code, table
from support.doc_strings import attribute_docs

HEADINGS = ["Key", "In `tiny`", "Meaning"]


def budget(training):
    return f"{training.steps:,} steps" if training.steps else f"{training.minutes:g} minutes"


def column(renderer, codec):
    shape, training = renderer.network, renderer.training
    return {
        "Frames": "×".join(map(str, codec.network.size)),
        "Codec": code(codec.network.kind),
        "Codec's budget": budget(codec.training),
        "Blocks × width": f"{shape.blocks} × {shape.width:,}",
        "Blocks that see history": shape.temporal_blocks,
        "Latents of history": shape.history,
        "Renderer's budget": budget(training),
        "Optimizer": code(training.optimizer) + ", sharded" * training.sharded,
        "Batch for each process": training.batch_size,
    }


def presets():
    columns = [column(preset, CODECS[name]) for name, preset in PRESETS.items()]
    return table(["", *map(code, PRESETS)], [(fact, *(each[fact] for each in columns)) for fact in columns[0]])


def rows(preset, **keys):
    """A key that the manual shows is public, so each is chosen by name."""
    for name, chosen in keys.items():
        group = getattr(preset, name)
        for key in chosen.split():
            yield code(f"{name}.{key}"), code(json.dumps(getattr(group, key))), attribute_docs(type(group))[key]


def settings():
    chosen = rows(
        PRESETS["tiny"],
        network="conditioning sketch_channels time_shift",
        objective="history_dropout history_noise entity_weight recompute",
        data="workers buffer_mb",
    )
    stages = ((code(f"stages.NAME.{key}"), "", doc) for key, doc in attribute_docs(Mix).items())
    return table(HEADINGS, [*chosen, *stages])


def action_settings():
    tiny = ACTION_PRESETS["tiny"]
    return table(HEADINGS, rows(tiny, network="history token_rows token_columns", objective="pure_noise history_noise"))
