"""The optional parts of the installation, and what to say when one is missing."""

from importlib.util import find_spec

from .errors import IsoloomError

EXTRAS = {
    "torch": ("torch", "safetensors", "tensorboard"),
    "dinov2": ("transformers",),
    "serve": ("aiohttp", "aiortc"),
    "vizdoom": ("vizdoom",),
    "agents": ("pettingzoo", "gymnasium"),
}
"""The packages that each extra of pyproject.toml adds."""


def require_extra(extra: str, purpose: str) -> None:
    """Raise unless the extra is installed, without importing it. `purpose` begins the message."""
    for package in EXTRAS[extra]:
        if not _is_installed(package):
            raise IsoloomError(missing_text(purpose, package))


def missing_text(purpose: str, package: str) -> str:
    extra = next(extra for extra, packages in EXTRAS.items() if package in packages)
    return f'{purpose} needs {package}, which is not installed. In a clone of isoloom, run: pip install ".[{extra}]"'


def _is_installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ImportError:
        return False
