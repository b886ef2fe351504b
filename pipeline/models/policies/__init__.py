"""The learned drivers of monsters and companions."""
