"""The learned renderer: a flow-matching transformer that draws latents from the prefix."""
