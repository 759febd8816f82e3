"""Download, verify and cache the FlyWire v783 files of Shiu et al. 2024."""

import hashlib
import os
from pathlib import Path
from typing import Any, NamedTuple

from spiked._extras import require
from spiked.errors import SpikedError

_ADDRESS = (
    "https://raw.githubusercontent.com/philshiu/Drosophila_brain_model/"
    "91bdd1e7dcf193f3e7ca5a8933497fcef63b7960/"
)
# Their repository's own checksums: git's ids for the two files at that commit.
_BLOB_IDS = {
    "Connectivity_783.parquet": "d386555d1a5f40ebfa1380bcb05b1fab044855fd",
    "Completeness_783.csv": "b5a26b82b69a3c2e7fd99cd6810c36fc8f0e492b",
}
CREDIT = (
    "FlyWire v783 (CC BY-NC 4.0): Dorkenwald et al. 2024, Schlegel et al. 2024. Prepared by Shiu et al. 2024."
)


class FetchError(SpikedError, OSError):
    """A file could not be downloaded, or is not the one expected."""


class Files(NamedTuple):
    """In the order that `read_connectome` takes them."""

    edges: Path
    neurons: Path


def fetch(
    folder: str | os.PathLike[str] | None = None, *, url: str | None = None, progress: bool = False
) -> Files:
    """The paths of the two files, which are downloaded unless a sound copy is in `folder`.

    `folder` is the user's cache by default. `url` is a mirror: a folder that has both files.
    """
    pooch = require("pooch", "data")
    cache = pooch.create(
        path=Path(folder).expanduser() if folder is not None else pooch.os_cache("spiked") / "shiu-783",
        base_url=(url or _ADDRESS).rstrip("/") + "/",
        registry=dict.fromkeys(_BLOB_IDS),
    )

    def download(address: str, temporary: str, _: Any) -> None:
        """pooch moves the file into the cache only if this returns."""
        try:
            pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16)(address, temporary, None)
        except OSError as error:
            raise FetchError(f"cannot download {address}: {error}") from None
        found, expected = _blob_id(Path(temporary)), _BLOB_IDS[address.rpartition("/")[2]]
        if found != expected:
            raise FetchError(f"{address} has the checksum {found}, not {expected}; it was not kept")

    paths = []
    for name, expected in _BLOB_IDS.items():
        path = cache.abspath / name
        if path.exists() and _blob_id(path) != expected:
            path.replace(path.with_name(name + ".damaged"))  # it may be the user's own edit
        paths.append(Path(cache.fetch(name, downloader=download)))
    return Files(*paths)


def _blob_id(path: Path) -> str:
    digest = hashlib.sha1(b"blob %d\0" % path.stat().st_size)
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()
