"""The policies' settings, and their presets."""

from pydantic import Field

from ...models.policies.network import PolicyShape
from ...models.settings import Settings
from ..schedule import TrainingSettings


class Practice(Settings):
    recorded_examples: int = Field(default=40_000, ge=0)
    """The most to take from the dataset."""
    teacher_cases: int = Field(default=160, ge=1)
    """Cases that the scripted drivers play, to clone as well."""
    cases_per_round: int = Field(default=24, ge=1)
    steps_per_round: int = Field(default=60, ge=1)


class PolicySettings(Settings):
    network: PolicyShape = PolicyShape()
    practice: Practice = Practice()
    training: TrainingSettings


_TRAINING = TrainingSettings(steps=1500, batch_size=256, optimizer="muon", learning_rate=5e-3)
PRESETS = {
    "tiny": PolicySettings(training=_TRAINING),
    "small": PolicySettings(training=_TRAINING.model_copy(update={"steps": 6000})),
    "agora2": PolicySettings(
        network=PolicyShape(width=256, layers=3),
        practice=Practice(recorded_examples=400_000, teacher_cases=1000, cases_per_round=64),
        training=_TRAINING.model_copy(update={"steps": 20_000, "batch_size": 512}),
    ),
}
