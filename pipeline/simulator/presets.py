"""The simulator's settings, and its presets."""

from pydantic import Field

from ..settings import Settings
from ..training.task import TrainingSettings
from .network import SimulatorShape


class SimulatorData(Settings):
    corpus: str = "simulator"
    """The corpus to train on, as `isoloom tokenize` named it."""
    scenarios: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Train on these scenarios or entries only."""
    where: str | None = None
    """Train only on the segments that show the situation in this file, from the working folder."""
    subjects_only: bool | None = None
    """If `true`, then in an episode whose moments have subjects, only they carry a loss: during those moments, and on
    the step into each. None of that is thinned out. The moments are those of `where`, or else the recorded ones.
    Ordinary play trains as usual."""
    weights: dict[str, float] | str | tuple[dict[str, float] | str, ...] = Field(default_factory=dict)
    """The `Loader`'s `weights`."""
    ordinary: float = Field(default=0.04, gt=0, le=1)
    """The share that is kept of the bodies and effects to which nothing much happens. 1 keeps all."""
    workers: int | None = Field(default=None, ge=0)
    """Loader processes. By default a GPU gets four; on a CPU they would take the cores that the network needs."""
    buffer_mb: float = Field(default=256, gt=0)
    """The size of the `Loader`'s shuffling window."""


class SimulatorSettings(Settings):
    network: SimulatorShape
    training: TrainingSettings
    data: SimulatorData = SimulatorData()


class RawSettings(SimulatorSettings):
    """For the network that reads only what the engine declares."""


PRESETS: dict[str, SimulatorSettings] = {
    "tiny": SimulatorSettings(
        network=SimulatorShape(layers=3, width=96, heads=4, expansion=2),
        training=TrainingSettings(steps=5_000, batch_size=256, optimizer="muon", learning_rate=8e-3, weight_decay=0.02),
    ),
    "small": SimulatorSettings(
        network=SimulatorShape(layers=4, width=128, heads=4, expansion=2),
        training=TrainingSettings(steps=8_000, batch_size=512, optimizer="muon", learning_rate=6e-3, weight_decay=0.02),
    ),
    "raw": RawSettings(
        network=SimulatorShape(layers=3, width=128, heads=4, expansion=2),
        training=TrainingSettings(minutes=60, batch_size=512, optimizer="muon", learning_rate=5e-3, weight_decay=0.02),
    ),
    "agora2": RawSettings(
        network=SimulatorShape(layers=4, width=256, heads=4, expansion=3),
        training=TrainingSettings(steps=60_000, batch_size=1024, optimizer="muon", learning_rate=3e-3),
    ),
}
RAW_PRESETS: dict[str, SimulatorSettings] = PRESETS | {
    "tiny": RawSettings(
        network=SimulatorShape(layers=2, width=64, heads=4, expansion=2),
        training=TrainingSettings(steps=2_000, batch_size=64, optimizer="muon", learning_rate=8e-3, weight_decay=0.02),
    ),
    "small": RawSettings(**dict(PRESETS["small"])),
}
"""For an engine that no network was made for."""
