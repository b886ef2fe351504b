"""Names a process so that another on the same machine can tell for certain whether it still runs."""

import dataclasses
import os
import socket
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class ProcessName:
    host: str
    pid: int
    pid_space: str | None
    """Equal for two processes exactly when pids mean the same to both; None where the system does not say."""
    started: str | None
    """Tells this process from a later one that is given the same pid."""

    @classmethod
    def current(cls) -> "ProcessName":
        status = _status(os.getpid())
        return cls(socket.gethostname(), os.getpid(), _pid_space(), status[1] if status else None)

    def is_running(self) -> bool | None:
        """None if that cannot be seen from here."""
        if self.pid_space is None or (self.host, self.pid_space) != (socket.gethostname(), _pid_space()):
            return None
        if status := _status(self.pid):
            return status[0] not in "ZX" and status[1] == self.started
        try:
            os.getpgid(self.pid)
        except ProcessLookupError:
            return False
        return None  # another user's, and hidden from us


def _pid_space() -> str | None:
    try:
        if os.readlink("/proc/self") != str(os.getpid()):
            return None
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
    except OSError:
        return None


def _status(pid: int) -> tuple[str, str] | None:
    """The process's state letter and start time."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return fields[0], fields[19]
