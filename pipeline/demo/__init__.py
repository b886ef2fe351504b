"""From an empty folder to trained models that `serve` can play."""
