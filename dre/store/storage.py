"""Writes that appear whole or not at all, on a local disk or an object store."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from dre.urls import without_secrets

STALE_SECONDS = 3_600
RETRY_SECONDS = (0.1, 0.3, 1, 3)

# A file that is too large for memory is given as a function that writes it.
Content = bytes | Callable[[IO[bytes]], None]


class Storage:
    """An object store, where each object appears whole and can be written on condition that it is new."""

    def __init__(self, files: AbstractFileSystem, root: str) -> None:
        self.files, self.root = files, root.rstrip("/")

    def locate(self, path: str) -> str:
        return f"{without_secrets(self.files.unstrip_protocol(self.root))}/{path}"

    def read(self, path: str) -> bytes | None:
        self.files.invalidate_cache()
        try:
            return self.files.cat_file(f"{self.root}/{path}")
        except FileNotFoundError:
            return None

    def open(self, path: str) -> IO[bytes]:
        """Open a file of which only a small part will be read."""
        self.files.invalidate_cache()
        return self.files.open(f"{self.root}/{path}", cache_type="none")

    def files_under(self, folder: str) -> list[str]:
        """Paths relative to the folder. Names are never taken for patterns."""
        self.files.invalidate_cache()
        prefix = f"{self.root}/{folder}/"
        return [path.removeprefix(prefix) for path in self.files.find(prefix.rstrip("/"))]

    def create(self, path: str, content: Content) -> None:
        """Write a file unless it exists."""
        if isinstance(content, bytes):
            return self._send_new(path, lambda target, **options: self.files.pipe_file(target, content, **options))
        with tempfile.TemporaryDirectory(prefix="dre-") as scratch:
            with (whole := Path(scratch, "file")).open("wb") as file:
                content(file)
            return self._send_new(path, partial(self.files.put_file, str(whole)))

    def _send_new(self, path: str, send: Callable[..., None]) -> None:
        """Send a file on condition that it is new.

        Providers word their refusal differently, and AWS also refuses while a rival's write is under way. So after
        any error the file is looked for, and if it is not there the write is tried again.
        """
        for pause in (*RETRY_SECONDS, None):
            try:
                return send(f"{self.root}/{path}", mode="create")
            except OSError as error:
                self.files.invalidate_cache()
                if self.files.isfile(f"{self.root}/{path}"):
                    return None
                if pause is None or isinstance(error, PermissionError | FileNotFoundError):
                    raise
                time.sleep(pause)
        return None

    def create_folder(self, path: str, contents: Mapping[str, bytes]) -> None:
        """Write the files unless they exist. The last one tells readers that all are there."""
        for name, content in contents.items():
            self.create(f"{path}/{name}", content)

    def replace(self, path: str, content: bytes) -> None:
        self.files.pipe_file(f"{self.root}/{path}", content)


class LocalStorage(Storage):
    """Files are written under private/, then moved into place."""

    def locate(self, path: str) -> str:
        return f"{self.root}/{path}"

    def files_under(self, folder: str) -> list[str]:
        nearest = next(path for path in (Path(self.root), *Path(self.root).parents) if path.exists())
        if not nearest.is_dir():  # This is said now, and not after the training.
            raise NotADirectoryError(errno.ENOTDIR, f"{nearest} is a file")
        return super().files_under(folder)

    def create(self, path: str, content: Content) -> None:
        with self._staged(path, {"file": content}) as (stage, target), suppress(FileExistsError):
            os.link(stage / "file", target)

    def create_folder(self, path: str, contents: Mapping[str, bytes]) -> None:
        with self._staged(path, contents) as (stage, target):
            try:
                stage.rename(target)
            except OSError:
                if not target.is_dir():
                    raise
                super().create_folder(path, contents)  # A rival wrote the folder, or someone deleted a file from it.

    def replace(self, path: str, content: bytes) -> None:
        with self._staged(path, {"file": content}) as (stage, target):
            (stage / "file").replace(target)

    @contextmanager
    def _staged(self, path: str, contents: Mapping[str, Content]) -> Iterator[tuple[Path, Path]]:
        private, target = Path(self.root, "private"), Path(self.root, path)
        private.mkdir(0o700, parents=True, exist_ok=True)
        if private.stat().st_mode & 0o077:
            private.chmod(0o700)
        for leftover in private.glob(".staging-*"):
            with suppress(FileNotFoundError):
                if leftover.stat().st_mtime < time.time() - STALE_SECONDS:
                    shutil.rmtree(leftover)
        is_private = target.is_relative_to(private)
        with tempfile.TemporaryDirectory(prefix=".staging-", dir=private) as scratch:
            stage = Path(scratch, "stage")
            stage.mkdir()
            for name, content in contents.items():
                (stage / name).touch(0o600 if is_private else 0o666)
                with (stage / name).open("wb") as file:
                    file.write(content) if isinstance(content, bytes) else content(file)
                    file.flush()
                    os.fsync(file.fileno())
            for folder in reversed(target.relative_to(self.root).parents):
                Path(self.root, folder).mkdir(0o700 if is_private else 0o777, exist_ok=True)
            yield stage, target


def open_storage(location: str) -> Storage:
    files, root = url_to_fs(location)
    return (LocalStorage if isinstance(files, LocalFileSystem) else Storage)(files, root)
