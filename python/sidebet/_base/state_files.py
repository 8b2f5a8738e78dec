"""Files of state. Each is written once under a new name, and is known by its size and checksum."""

import os
import re
import secrets
import sys
import weakref
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import xxhash

from .._core import InputError
from .files import is_scratch

STATE_FILE_NAME = re.compile(r"[0-9a-f]{16}\.(bin|arrow|tmp)")
_READ_AT_ONCE = 1 << 20


@dataclass(eq=False)
class StateFile:
    path: Path
    size: int
    checksum: str
    #: Deletes it once nothing needs it, unless it has been kept.
    _lease: Any = field(default=None, repr=False)

    @classmethod
    def write(cls, folder: Path, suffix: str, parts: Iterable[Any]) -> Self:
        """A file of these buffers, flushed to the disk unless the folder is temporary.

        It lasts only as long as this object unless it is kept.
        """
        file, digest = cls(folder / f"{secrets.token_hex(8)}{suffix}", 0, ""), xxhash.xxh3_64()
        file._lease = weakref.finalize(file, _delete, file.path, os.getpid())
        try:
            with file.path.open("xb") as stream:
                for part in parts:
                    digest.update(part)
                    file.size += stream.write(part)
                stream.flush()
                if not is_scratch(folder):
                    os.fsync(stream.fileno())
        except OSError as error:
            file._lease()
            raise InputError(f"cannot write state in {folder}: {error.strerror or error}") from None
        file.checksum = digest.hexdigest()
        return file

    def verify(self) -> None:
        digest, buffer, size = xxhash.xxh3_64(), memoryview(bytearray(_READ_AT_ONCE)), 0
        with self.path.open("rb", buffering=0) as stream:
            while count := stream.readinto(buffer):
                digest.update(buffer[:count])
                size += count
        if (size, digest.hexdigest()) != (self.size, self.checksum):
            fault = "its checksum is wrong" if size == self.size else f"it has {size:,} bytes, not {self.size:,}"
            raise damaged(self.path, fault)

    def read(self) -> bytes:
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            raise InputError(f"the state in {self.path.parent} has been replaced since; load it again") from None
        if len(data) != self.size:
            raise damaged(self.path, f"it has {len(data):,} bytes, not {self.size:,}")
        return data

    def uncache(self) -> None:
        """Say that it will not be read again, so that the file written in its place can take its memory."""
        if sys.platform == "linux":
            with suppress(FileNotFoundError), self.path.open("rb", buffering=0) as stream:
                os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def is_in(self, folder: Path) -> bool:
        return self.path.parent == folder and self.path.exists()

    def within(self, folder: Path) -> StateFile:
        """This file, or a copy if it is elsewhere."""
        if self.is_in(folder):
            return self
        if (copy := StateFile.write(folder, self.path.suffix, [self.read()])).checksum != self.checksum:
            raise damaged(self.path, "its checksum is wrong")
        return copy

    def keep(self) -> None:
        if self._lease is not None:
            self._lease.detach()
            self._lease = None


def _delete(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has copies of its parent's leases.
        with suppress(OSError):
            path.unlink()


def flush_folder(folder: Path) -> None:
    """Wait until the names in a folder would survive a loss of power. Windows and some network shares cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def damaged(path: Path, fault: str) -> InputError:
    return InputError(f"{path} is damaged: {fault}. Nothing was changed; restore the folder from a backup")
