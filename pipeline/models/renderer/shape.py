"""The settings that decide what a renderer computes."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ...settings import Settings


class RendererShape(Settings):
    blocks: int = Field(ge=1)
    width: int = Field(ge=32)
    """At least a latent token's 32 values."""
    heads: int = Field(ge=1)
    expansion: int = Field(default=4, ge=1)
    temporal_blocks: int = Field(ge=0)
    """How many of the blocks, evenly spread, also attend to earlier latents."""
    history: int = Field(ge=1, le=64)
    """The earlier latents that they see."""
    conditioning: Literal["prefix", "cross", "pooled"] = "prefix"
    sketch_channels: int = Field(default=3, ge=0)
    """The depth of the grid onto which the prefix's fields are scattered. 0 turns the sketch off."""
    normalized_attention: bool = False
    """Normalize queries and keys, which keeps a large model stable."""
    solver_steps: int = Field(default=5, ge=1, le=100)
    time_shift: float = Field(default=1.53, gt=0)
    """Above 1, training and sampling spend more of their time at high noise. 1.53 is √(latent values / 4096)."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.width % (4 * self.heads):
            raise ValueError("`width` must be a multiple of 4 × `heads`")
        if self.temporal_blocks > self.blocks:
            raise ValueError("`temporal_blocks` cannot exceed `blocks`")
        if self.sketch_channels in (1, 2):
            raise ValueError("`sketch_channels` must be 0, or 3 or more")
        return self

    def is_temporal(self, block: int) -> bool:
        return block in {(2 * n + 1) * self.blocks // (2 * self.temporal_blocks) for n in range(self.temporal_blocks)}
