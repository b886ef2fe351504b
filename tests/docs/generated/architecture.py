import ast
import runpy

from support.doc_blocks import code, table
from support.doc_pages import ROOT

LAYOUT = runpy.run_path(str(ROOT / "tests/test_layout.py"))


def job(path):
    """The first line of a module's or a package's docstring."""
    if path == ROOT / "datasets":  # It has no __init__.py, which would shadow Hugging Face's package.
        return "Stored data: writing, reading, checking and exporting it."
    source = path / "__init__.py" if is_package(path) else path.with_suffix(".py")
    return ast.get_docstring(ast.parse(source.read_text(encoding="utf-8"))).splitlines()[0]


def is_package(path):
    return (path / "__init__.py").exists()


def folders():
    def subfolders(name):
        return code(*sorted(f"{path.name}/" for path in (ROOT / name).iterdir() if is_package(path)))

    tops = [
        (code(f"{name}/"), job(ROOT / name), "See below" if name == "pipeline" else subfolders(name))
        for name in LAYOUT["FOLDERS"]
    ]
    paths = [ROOT / "pipeline" / name for name in LAYOUT["PIPELINE"]]
    parts = [(code(path.name + ("/" if is_package(path) else ".py")), job(path)) for path in paths]
    return f"{table(['Folder', 'Job', 'Parts'], tops)}\n\n{table(['In `pipeline/`', 'Job'], parts)}"
