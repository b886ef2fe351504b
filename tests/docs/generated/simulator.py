from isoloom.pipeline.simulator.presets import PRESETS, RAW_PRESETS, RawSettings, SimulatorSettings
from support import doc_strings
from support.doc_blocks import code, table


def row(name, preset):
    shape, training = preset.network, preset.training
    budget = f"{training.steps:,} steps" if training.steps else f"{training.minutes:g} minutes"
    network = code("raw" if isinstance(preset, RawSettings) else "tiny")
    return name, network, shape.layers, shape.width, shape.heads, shape.history, budget, f"{training.batch_size:,}"


def presets():
    rows = [row(code(name), preset) for name, preset in PRESETS.items()]
    rows += [row(f"`{name}`, on another engine", one) for name, one in RAW_PRESETS.items() if one is not PRESETS[name]]
    return table(["Preset", "Network", "Layers:", "Width:", "Heads:", "History:", "Budget", "Ticks in a step:"], rows)


def settings():
    return doc_strings.settings(SimulatorSettings, ("network", "data"))
