"""One command to a file, each exposed as `command`. They parse and print, and import heavy modules only when run."""
