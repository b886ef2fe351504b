"""The learned renderer, whole: a flow-matching transformer that draws a codec's latents from a game's prefix."""
