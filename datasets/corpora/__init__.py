"""The tokenizers, and the simulator and renderer corpora that they make."""
