"""What must be equal on the driver and on a node for both to write the same bytes."""

import functools
import hashlib
import platform
from importlib import import_module, metadata
from pathlib import Path

_LIBRARIES = ("isoloom", "numba", "numpy", "opencv-python-headless", "pyarrow", "zstandard")
_PACKAGES = ("engine_bridge", "scenarios", "datasets", "capture", "pipeline")


@functools.cache
def installed_versions() -> dict[str, str]:
    versions = {"Python": ".".join(platform.python_version_tuple()[:2]), "isoloom's source": source_digest()}
    for library in _LIBRARIES:
        try:
            versions[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            versions[library] = "missing"
    return versions


def differences(drivers: dict[str, str]) -> list[str]:
    return [
        f"{name} is {ours} on the node and {drivers.get(name, 'missing')} on the driver"
        for name, ours in installed_versions().items()
        if drivers.get(name) != ours
    ]


@functools.cache
def source_digest() -> str:
    """Two checkouts share a version number long after their code has parted."""
    digest = hashlib.sha256()
    for package in _PACKAGES:
        folder = Path(next(iter(import_module(f"...{package}", __package__).__path__)))
        for file in sorted(path for pattern in ("*.py", "*.toml") for path in folder.rglob(pattern)):
            digest.update(f"{package}/{file.relative_to(folder).as_posix()}\0".encode())
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]
