"""Makes entry points look installed, to this process and to those that it starts."""

import os
import tomllib
from pathlib import Path


def install_entry_points(monkeypatch, site, package, groups, code_in=()):
    """Writes the metadata that pip would into the folder `site`. `groups` maps each group to its names and targets."""
    metadata = Path(site, f"{package.replace('-', '_')}-1.0.dist-info")
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
        for group, entries in groups.items()
    )
    (metadata / "entry_points.txt").write_text("\n".join(sections))
    for folder in (site, *code_in):
        monkeypatch.syspath_prepend(folder)
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


def install_project(monkeypatch, site, folder):
    """As an editable install of the project in this folder would."""
    project = tomllib.loads(Path(folder, "pyproject.toml").read_text(encoding="utf-8"))["project"]
    install_entry_points(monkeypatch, site, project["name"], project["entry-points"], [folder])
