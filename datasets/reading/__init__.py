"""The classes behind `open_dataset`."""
