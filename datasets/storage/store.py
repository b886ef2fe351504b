"""A folder of whole files, on a local disk or in object storage."""

import contextlib
import errno
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa
from pyarrow import fs

from ...engine_bridge.errors import InputError
from . import disk
from .connections import added_options, connect, parse_uri, read_s3_range, with_region
from .faults import MissingFileError, Result, StorageError, redact, with_retries

Item = TypeVar("Item")
Content: TypeAlias = "bytes | memoryview | pa.Buffer | Path"

TEMPORARY_FOLDER = "_meta/tmp"
_URI = re.compile(r"[a-zA-Z][\w+.-]*://")
_LITTER = re.compile(r"(^|/)(\._[^/]*|\.DS_Store|__MACOSX|Thumbs\.db|desktop\.ini|[^/]*:Zone\.Identifier)(/|$)")
"""What macOS and Windows put among the files that they show, copy or unpack."""
_REQUESTS_AT_ONCE = 32
_UPLOAD_BYTES = 50 << 20


class Store:
    """Reads and writes files under one root. A key is a path below the root, joined with slashes.

    A file appears under its key only when whole, and a write or a deletion that has returned outlasts a power cut.
    Passing faults are retried, and the rest become a `StorageError`. A store can be pickled, shared by threads, and
    used after a fork.
    """

    def __init__(self, uri: "str | os.PathLike[str]") -> None:
        text = os.fspath(uri)
        if not text.strip() or "\0" in text:
            raise InputError("Give a folder or a URI such as s3://bucket/name.")
        if text.startswith("file://"):
            text = parse_uri(text)[1]
        self.is_local = not _URI.match(text)
        self._secret_uri = text + added_options(text)
        self.uri = os.path.abspath(os.path.expanduser(text)) if self.is_local else redact(text)
        """Where the store is, with no credentials in it."""

    def __repr__(self) -> str:
        return f"Store({self.uri!r})"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_secret_uri": with_region(self._secret_uri)}

    @property
    def local_path(self) -> Path | None:
        return Path(self.uri) if self.is_local else None

    def location(self, key: str) -> str:
        """A file's path or URI, to show to people."""
        root, mark, options = (self.uri, "", "") if self.is_local else self.uri.partition("?")
        return f"{root.rstrip('/')}/{key}{mark}{options}"

    def within(self, folder: str) -> "Store":
        root, mark, options = (self.uri, "", "") if self.is_local else self._secret_uri.partition("?")
        return Store(f"{root.rstrip('/')}/{folder}{mark}{options}")

    def read(self, key: str) -> bytes:
        def attempt() -> bytes:
            with self._filesystem.open_input_file(self._path(key)) as file:
                return bytes(file.read())

        return self._retry(attempt, key)

    def read_range(self, key: str, offset: int, length: int, size: int | None = None) -> bytes:
        """Up to `length` bytes from `offset`.

        Given the `size` that the file should have, S3 is asked for it only once, so later ranges take one request
        each. Check those bytes: if the file is cut short meanwhile, what lay past its new end is arbitrary.
        """

        def attempt() -> bytes:
            if self.is_local:
                with open(self._path(key), "rb", buffering=0) as local:
                    local.seek(offset)
                    return local.read(length)
            if size is not None and self._filesystem.type_name == "s3":
                return read_s3_range(self._secret_uri, self._path(key), size, offset, length)
            with self._filesystem.open_input_file(self._path(key)) as file:
                return bytes(file.read_at(length, offset))

        return self._retry(attempt, key) if length else b""

    def size(self, key: str) -> int | None:
        """A file's size, or None if there is no such file."""
        info = self._retry(lambda: self._filesystem.get_file_info(self._path(key)), key)
        return int(info.size) if info.is_file else None

    def exists(self, key: str) -> bool:
        return self.size(key) is not None

    def list(self, folder: str = "", recursive: bool = True) -> dict[str, int]:
        """The size of each file under a folder, by key. Without `recursive`, sub-folders are listed with size 0."""
        return {key: size for key, (size, _) in self.stamps(folder, recursive).items()}

    def stamps(self, folder: str = "", recursive: bool = True) -> dict[str, tuple[int, str]]:
        """Like `list`, with a mark beside each size that changes when the file is written."""

        def attempt() -> dict[str, tuple[int, str]]:
            if self.is_local:
                return dict(_walk(self._path(folder), recursive))
            selector = fs.FileSelector(self._path(folder), allow_not_found=True, recursive=recursive)
            found = self._filesystem.get_file_info(selector)
            return {info.path: (info.size or 0, str(info.mtime_ns)) for info in found if info.is_file or not recursive}

        root = len(self._path("").rstrip("/")) + 1
        found = sorted(self._retry(attempt, folder).items())
        return {key: stamp for path, stamp in found if not _LITTER.search(key := path[root:])}

    def write(self, key: str, data: Content) -> None:
        self.write_all({key: data})

    def upload(self, key: str, file: "str | os.PathLike[str]") -> None:
        self.write(key, Path(file))

    def write_all(self, files: Mapping[str, Content]) -> None:
        """Store bytes or local files, by key. The last appears only once the others are safe, so it can vouch for them.

        A file from `scratch_folder` may be moved rather than copied.
        """
        *others, last = files
        if self.is_local:
            return self._retry(partial(self._write_local, files), last)
        for keys in (others, [last]):
            list(self.each(lambda key: self._retry(partial(self._put, key, files[key]), key), keys))
        return None

    def take(self, folder: str, keys: Iterable[str]) -> None:
        """Bring `folder/key` to `key`, the last key last. On a disk that is a move; elsewhere the server copies."""
        paths = {self._path(key): self._path(f"{folder}/{key}") for key in keys}
        if self.is_local:
            return self._retry(partial(disk.move_in, {Path(to): Path(path) for to, path in paths.items()}), folder)
        for target, path in paths.items():
            self._retry(partial(self._filesystem.copy_file, path, target), folder)
        return None

    def delete(self, *keys: str) -> None:
        """Delete these files, where they exist."""

        def delete_one(key: str) -> str | None:
            remove = os.unlink if self.is_local else self._filesystem.delete_file
            try:
                self._retry(lambda: remove(self._path(key)), key)
            except MissingFileError:
                return None
            return key

        folders = {Path(self._path(key)).parent for key in self.each(delete_one, keys) if key}
        if self.is_local:
            self._retry(partial(disk.sync, folders), "")

    def delete_folder(self, folder: str) -> None:
        if not folder.strip("/"):
            raise ValueError("A store's root is never deleted.")
        self.delete(*self.list(folder))
        if self.is_local:
            shutil.rmtree(self._path(folder), ignore_errors=True)

    def clear_scratch(self) -> None:
        """Delete the temporary files and scratch folders that killed processes left."""
        for key in self.list(TEMPORARY_FOLDER, recursive=False) if self.is_local else ():
            shutil.rmtree(self._path(key), ignore_errors=True)
            with contextlib.suppress(OSError):
                os.unlink(self._path(key))

    def free_bytes(self) -> int | None:
        """The room left on a local disk; None for object storage."""
        if self.local_path is None:
            return None
        return shutil.disk_usage(
            next(path for path in (self.local_path, *self.local_path.parents) if path.exists())
        ).free

    @contextlib.contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        """A local folder, outside the tables, in which to build files for `upload`. It is removed afterwards."""
        parent = self._path(TEMPORARY_FOLDER) if self.is_local else tempfile.gettempdir()
        folder = Path(parent, f"isoloom-{uuid.uuid4().hex}")
        with_retries(lambda: disk.sync(disk.make_folder(folder)[1:]), parent, "", remote=False)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def each(self, request: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """`map`, with a bounded number of requests overlapping where each takes a round trip."""
        if self.is_local:
            yield from map(request, items)
            return
        waiting = iter(items)
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            while batch := tuple(islice(waiting, _REQUESTS_AT_ONCE)):
                yield from threads.map(request, batch)

    def _put(self, key: str, content: Content) -> None:
        if not isinstance(content, Path):
            return self._put_pieces(key, [content])
        with content.open("rb") as local:
            return self._put_pieces(key, iter(lambda: local.read(_UPLOAD_BYTES), b""))

    def _put_pieces(self, key: str, pieces: Iterable[Any]) -> None:
        stream = self._filesystem.open_output_stream(self._path(key), compression=None)
        try:
            for piece in pieces:
                stream.flush()  # Otherwise all the pieces would queue up in memory.
                stream.write(piece)
        except BaseException:
            # An upload cannot be abandoned: closing publishes what was written, unless a part of it failed.
            with contextlib.suppress(OSError):
                stream.close()
                self._filesystem.delete_file(self._path(key))
            raise
        stream.close()

    def _write_local(self, files: Mapping[str, Content]) -> None:
        scratch, ready = Path(self._path(TEMPORARY_FOLDER)), {}
        disk.sync(disk.make_folder(scratch))
        with contextlib.ExitStack() as cleanup:
            try:
                for key, content in files.items():
                    target = Path(self._path(key))
                    if isinstance(content, Path) and content.is_relative_to(scratch):
                        ready[target] = content
                        continue
                    ready[target] = file = scratch / f"isoloom-{uuid.uuid4().hex}"
                    cleanup.callback(file.unlink, missing_ok=True)
                    shutil.copyfile(content, file) if isinstance(content, Path) else file.write_bytes(content)
                disk.move_in(ready)
            except FileNotFoundError as error:
                if any(isinstance(content, Path) and not content.exists() for content in files.values()):
                    raise
                raise OSError(errno.EAGAIN, "a sweep took the temporary file") from error

    def _retry(self, action: Callable[[], Result], key: str) -> Result:
        return with_retries(action, self.uri, key, remote=not self.is_local)

    def _path(self, key: str) -> str:
        if key.startswith("/") or ".." in key.split("/"):
            raise StorageError(f"{key!r} lies outside {self.uri}.")
        root = self.uri if self.is_local else connect(self._secret_uri)[1]
        return f"{root.rstrip('/')}/{key}" if key else root

    @property
    def _filesystem(self) -> Any:
        return fs.LocalFileSystem() if self.is_local else connect(self._secret_uri)[0]


def _walk(folder: str, recursive: bool) -> Iterator[tuple[str, tuple[int, str]]]:
    """Unlike pyarrow's listing, this bears with files that a running capture moves meanwhile."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path, recursive) if recursive else [(entry.path, (0, ""))]
            else:
                with contextlib.suppress(FileNotFoundError):
                    status = entry.stat()
                    yield entry.path, (status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")
