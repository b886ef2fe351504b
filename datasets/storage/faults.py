"""What can go wrong with stored files, how it is worded, and which faults are worth another try."""

import errno
import logging
import os
import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from ...engine_bridge.errors import InputError, IsoloomError
from ...engine_bridge.errors import redact as redact

Result = TypeVar("Result")

PATIENCE_VARIABLE = "ISOLOOM_RETRY_SECONDS"
_DEFAULT_PATIENCE = 120.0
_FIRST_WAIT, _LONGEST_WAIT = 0.2, 10.0
_WAIT_WORTH_A_WORD = 16 * _FIRST_WAIT
_log = logging.getLogger(__name__)

_FULL = re.compile(r"No space left|Disk quota exceeded|QuotaExceeded|StorageFull|HTTP status 507")
_DENIED = re.compile(r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT_MATCH|ExpiredToken|HTTP status 40[13]")
_NO_BUCKET = re.compile(r"NO_SUCH_BUCKET|NoSuchBucket")
_ABSENT = re.compile(r"NO_SUCH_KEY|RESOURCE_NOT_FOUND")
_PERMANENT = re.compile(r"HTTP status (301|400|405|416)|INVALID_RANGE|InvalidRange|InvalidBucketName|past end of file")
_PASSING_ERRNOS = (errno.EAGAIN, errno.EBUSY, errno.ESTALE, errno.ETIMEDOUT)


class StorageError(IsoloomError):
    """A file could not be read or written."""


class DiskFullError(StorageError):
    """There is no room left. What was committed is intact."""


class AccessError(StorageError):
    """The file system or the server refused us."""


class UnreachableError(StorageError):
    """A passing fault outlasted our patience."""


class DamagedFileError(StorageError):
    """A file is not what was committed."""

    def __init__(self, root: str, key: str, problem: str) -> None:
        super().__init__(root, key, problem)
        self.root, self.key, self.problem = root, key, problem

    def __str__(self) -> str:
        return f"{self.key} in {self.root} {self.problem}. `isoloom verify --repair` mends a damaged dataset."


class MissingFileError(DamagedFileError):
    def __init__(self, root: str, key: str, problem: str = "is missing") -> None:
        super().__init__(root, key, problem)


def with_retries(action: Callable[[], Result], root: str, key: str, remote: bool) -> Result:
    """Run a file operation, waiting ever longer between tries while its fault looks like a passing one."""
    started, wait = time.monotonic(), _FIRST_WAIT
    while True:
        try:
            return action()
        except OSError as error:
            fault = lasting_fault(error, root, key, remote)
            if fault is None and time.monotonic() - started + wait > _patience():
                fault = UnreachableError(
                    f"Could not reach {root} for {time.monotonic() - started:.0f} s: {redact(str(error))}. "
                    f"Check the server and run the command again; {PATIENCE_VARIABLE} sets how long to keep trying."
                )
            if fault is not None:
                raise fault from None
            if wait == _WAIT_WORTH_A_WORD:
                _log.warning("Waiting for %s, for up to %g s: %s", root, _patience(), redact(str(error)))
        # Jitter from the system's source: workers must not retry in step, nor disturb a scenario's global seed.
        time.sleep(wait * random.SystemRandom().uniform(0.5, 1.0))
        wait = min(2 * wait, _LONGEST_WAIT)


def lasting_fault(error: OSError, root: str, key: str, remote: bool) -> IsoloomError | None:
    """The error to show for a fault that another try would not cure."""
    detail = redact(str(error))
    what = f"{key} in {root}" if key else root
    if error.errno in (errno.ENOSPC, errno.EDQUOT) or _FULL.search(detail):
        return DiskFullError(
            f"The disk is full: no room for {what}. Free some space and run the same command again; "
            "what was finished is kept."
        )
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS) or _DENIED.search(detail):
        cure = "the credentials and the bucket's policy" if remote else "the folder's owner and permissions"
        return AccessError(f"Permission denied for {what}: {detail}. Check {cure}.")
    if _NO_BUCKET.search(detail):
        return InputError(f"The bucket of {root} does not exist. Create it first.")
    if isinstance(error, FileNotFoundError) or _ABSENT.search(detail):
        return MissingFileError(root, key)
    if error.errno in _PASSING_ERRNOS or (remote and not _PERMANENT.search(detail)):
        return None
    return StorageError(f"Could not use {what}: {detail}")


def _patience() -> float:
    try:
        return float(os.environ.get(PATIENCE_VARIABLE, _DEFAULT_PATIENCE))
    except ValueError:
        raise InputError(f"{PATIENCE_VARIABLE} must be a number of seconds.") from None
