"""Tables in object storage, which Polars reads. Credentials come from the usual environment, and never from a URL."""

import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

import polars as pl

from .._core import InputError
from .piece import Piece

_URL = re.compile(r"(s3a?|gs|gcs|az|abfss?|adl)://", re.IGNORECASE)
_SCANNERS: Mapping[str, Callable[..., pl.LazyFrame]] = {
    **dict.fromkeys((".parquet", ".pq"), pl.scan_parquet),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), pl.scan_ipc),
}


def is_url(pattern: str) -> bool:
    return _URL.match(pattern) is not None


def checked_url(url: str) -> str:
    """Messages name a table by its URL, so that must hold no secret."""
    if re.search(r"://[^/]*:[^/]*@|\?[^/]*=", url):
        raise InputError("the URL of a table has a password or a query; put credentials in the environment instead")
    return url


def scan_url(url: str) -> Piece:
    """One object or a glob."""
    if (scan := _SCANNERS.get(PurePosixPath(url).suffix.lower())) is None:
        raise InputError(
            f"cannot read {url}: the name or glob of a table in object storage must end in {', '.join(_SCANNERS)}. "
            "Pass anything else as a lazy frame, such as that of polars.scan_delta"
        )
    return Piece.of(url, scan(url, hive_partitioning=True), is_scanned=True, is_file=True)
