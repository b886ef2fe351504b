"""The art pack: its file format, and the code that generates the default one."""
