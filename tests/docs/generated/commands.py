import inspect
import re

import click

from isoloom.pipeline.cli import main
from support.doc_blocks import code, table
from support.public_interfaces import commands, options_of, usage_of

COMMANDS = dict(sorted(commands().items(), key=lambda item: list(main.commands).index(item[0].split()[1])))
"""In the order in which they are declared, which begins with `run`."""


def marked(text):
    """Help is plain text, in which options, patterns and placeholders would be taken for Markdown."""
    return re.sub(r"`[^`]*`|((?<![\w-])--[a-z-]+|\S*[<*]\S*[\w'])", lambda m: code(m[1]) if m[1] else m[0], text)


def link(path):
    return f"[`{path.removeprefix('isoloom ')}`](#{path.replace(' ', '-')})"


def overview():
    def row(name, command):
        paths = [path for path in COMMANDS if path.split()[1] == name]
        return ", ".join(map(link, paths)), marked(command.get_short_help_str(200))

    return table(["Command", "What it does"], (row(*item) for item in main.commands.items()))


def option_row(option, command):
    usage, text = option.get_help_record(click.Context(command))
    text = re.sub(r"\s*\[required\]|; required", "", text)
    text = re.sub(r"([\d.]+)<=x<=([\d.]+)", r"\1 to \2", text).replace("x>=", "at least ").replace("x>", "over ")
    return code(usage), marked(text) + " Repeatable." * (option.multiple and "repeat" not in text)


def reference():
    """An option that means the same as in an earlier command is only named."""
    first_in, sections = {}, []
    for path, command in COMMANDS.items():
        rows, repeated = [], {}
        for option in options_of(command):
            row = option_row(option, command)
            if first_in.setdefault(row, path) == path:
                rows.append(row)
            else:
                repeated.setdefault(first_in[row], []).extend(option.opts + option.secondary_opts)
        parts = [f"### {path}", code(usage_of(path, command)), marked(inspect.cleandoc(command.help))]
        parts += [table(["Option", "Meaning"], rows)] * bool(rows)
        parts += [" ".join(f"As for {link(other)}: {code(*names)}." for other, names in repeated.items())]
        sections.append("\n\n".join(filter(None, parts)))
    return "\n\n".join(sections)
