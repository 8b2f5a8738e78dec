"""A table of a monitor's state, which stays on disk if the state is too large for memory."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from .._base.state_files import StateFile


@dataclass(frozen=True)
class Stored:
    """It is in memory, in a file or both."""

    frame: pl.DataFrame | None = None
    file: StateFile | None = None

    def read(self) -> pl.DataFrame:
        if self.frame is not None:
            return self.frame
        assert self.file is not None
        return pl.read_ipc(self.file.read())

    def in_memory(self) -> Self:
        return type(self)(self.read(), self.file)

    def spilled(self, folder: Path | None) -> Self:
        """In a file alone, if a folder is given."""
        if folder is None or self.frame is None:
            return self
        return type(self)(None, self.within(folder).file)

    def within(self, folder: Path) -> Self:
        """With a file in this folder."""
        if self.file is not None and (self.frame is None or self.file.is_in(folder)):
            return type(self)(self.frame, self.file.within(folder))
        buffer = io.BytesIO()
        self.read().rechunk().write_ipc(buffer)
        return type(self)(self.frame, StateFile.write(folder, ".arrow", [buffer.getbuffer()]))
