"""The networks. They hold no training, device or file logic."""
