"""The built-in scenarios of these games, a file each."""
