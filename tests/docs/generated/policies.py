from isoloom.pipeline.policies.iso.training import PRESETS, PolicySettings
from support import doc_strings
from support.doc_blocks import code, table


def presets():
    rows = [
        (code(name), one.network.layers, one.network.width, f"{one.training.steps:,}", one.training.batch_size)
        for name, one in PRESETS.items()
    ]
    return table(["Preset", "Layers:", "Width:", "Steps:", "Batch:"], rows)


def settings():
    return doc_strings.settings(PolicySettings, ("practice",))
