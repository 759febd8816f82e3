"""What a path holds: one file of some format, or the members of an archive, or a workbook's sheets."""

import gzip
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from spiked._extras import require
from spiked.importing._errors import DataError, listing, quoted

MOST_MEMBERS = 1000
DEEPEST_NESTING = 4
_READ_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,  # a zip member with a password, or with an unknown compression
    pa.ArrowException,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_STREAMED = ("gzip", "bz2", "zstd")
_TEXT_FORMS = {".graphml": "graphml", ".xml": "graphml", ".gexf": "gexf", ".gml": "gml", ".mtx": "mtx"}
_BINARY_SUFFIXES = (".parquet", ".feather", ".arrow", ".xlsx", ".ods", ".zip", ".npz", ".npy")


@dataclass(frozen=True)
class Part:
    """Something that may hold one table or one graph."""

    label: str  # for messages: the user's path, then `#member` or `#sheet`
    name: str
    path: Path
    form: str = "text"
    compression: str | None = None


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


@contextmanager
def reading(label: str, form: str, *others: type[BaseException]) -> Iterator[None]:
    """Turns a library's complaint into one that names the file."""
    try:
        yield
    except DataError:
        raise
    except _READ_ERRORS + others as error:
        raise DataError(f"{label}: cannot be read as {form}: {error}") from None


def locate(source: Any) -> tuple[Path, str]:
    """The file, and what follows it after `#`. A file whose own name has a `#` comes first."""
    text = os.path.expanduser(os.fspath(source))
    cuts = [len(text), *(at for at in reversed(range(len(text))) if text[at] == "#")]
    cut = next((at for at in cuts if os.path.exists(text[:at])), len(text))
    return Path(text[:cut]), text[cut + 1 :]


def parts_of(source: Any, scratch: ExitStack) -> list[Part]:
    """Archives are unpacked into folders that last as long as `scratch`."""
    path, wanted = locate(source)
    if path.exists() and not path.is_file():
        raise DataError(f"{path}: not a regular file")
    try:
        path.open("rb").close()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from None
    return _parts(Part(str(path), path.name, path), wanted, scratch, 0)


def _parts(part: Part, wanted: str, scratch: ExitStack, depth: int) -> list[Part]:
    if depth > DEEPEST_NESTING:
        raise DataError(f"{part.label}: archives are nested over {DEEPEST_NESTING} deep")
    form = _form(part)
    with reading(part.label, form):
        if form in ("zip", "tar"):
            found = []
            for member, inner in _members(part, form, wanted, scratch):
                found += _parts(member, inner, scratch, depth + 1)
            return found
        if form == "workbook":
            return _sheets(part, wanted)
        if form in (*_STREAMED, "xz"):
            stem = Path(part.name).stem
            if form not in _STREAMED or not _is_plain_table(stem):
                stream = lzma.open(part.path) if form == "xz" else pa.input_stream(part.path, form)  # noqa: SIM115
                unpacked = Part(part.label, stem, _unpacked(stream, scratch))
                return _parts(unpacked, wanted, scratch, depth + 1)
            part, form = replace(part, compression=form), "text"
    if wanted:
        raise DataError(f"{part.label}: not a workbook or an archive, so it has no {quoted(wanted)}")
    return [replace(part, form=form)]


def _is_plain_table(name: str) -> bool:
    """Such a file may be large, so it is decompressed while it is read."""
    return Path(name).suffix.lower() in (".csv", ".tsv", ".txt")


def _form(part: Part) -> str:
    """Each reader is asked whether the file is its own, since browsers and people rename downloads."""
    suffix = Path(part.name).suffix.lower()
    for form, opens in _READERS.items():
        try:
            with part.path.open("rb") as file:
                if opens(file):
                    return _zip_form(file) if form == "zip" else form
        except _READ_ERRORS:
            continue
    if suffix == ".xls" and _is_workbook(part.path):  # many programs give text this suffix
        return "workbook"
    if suffix in _BINARY_SUFFIXES:
        raise DataError(f"{part.label}: cannot be read as {suffix}: it is cut short, or of another format")
    return _TEXT_FORMS.get(suffix, "text")


_READERS: dict[str, Callable[[IO[bytes]], object]] = {
    "parquet": lambda file: pyarrow.parquet.read_metadata(file.name) is not None,
    "feather": lambda file: pa.ipc.open_file(file.name) is not None,
    "npy": np.lib.format.read_magic,
    "gzip": lambda file: gzip.GzipFile(fileobj=file).read(1),
    "bz2": lambda file: pa.input_stream(file.name, "bz2").read(1),
    "zstd": lambda file: pa.input_stream(file.name, "zstd").read(1),
    "xz": lambda file: lzma.LZMADecompressor(lzma.FORMAT_XZ).decompress(file.read(1 << 17), 1),
    "tar": tarfile.is_tarfile,
    "zip": zipfile.is_zipfile,
}


def _zip_form(file: IO[bytes]) -> str:
    """Workbooks and NumPy's archives are zip files too."""
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
    if {"xl/workbook.xml", "xl/workbook.bin", "content.xml"} & set(names):
        return "workbook"
    return "npz" if names and all(name.endswith(".npy") for name in names) else "zip"


def _is_workbook(path: Path) -> bool:
    try:
        with workbook(str(path), path):
            return True
    except DataError:
        return False


@contextmanager
def workbook(label: str, path: Path) -> Iterator[Any]:
    calamine = require("python_calamine", "data")
    with reading(label, "a workbook", calamine.CalamineError), path.open("rb") as file:
        yield calamine.CalamineWorkbook.from_filelike(file)


def _sheets(part: Part, wanted: str) -> list[Part]:
    with workbook(part.label, part.path) as book:
        names = book.sheet_names
    if wanted and wanted not in names:
        raise DataError(f"{part.label}: no sheet {quoted(wanted)} among {listing(names)}")
    chosen = [wanted] if wanted else names
    return [Part(f"{part.label}#{name}", name, part.path, "sheet") for name in chosen]


def _members(part: Part, form: str, wanted: str, scratch: ExitStack) -> Iterator[tuple[Part, str]]:
    """Each wanted member, unpacked, with what is wanted inside it."""
    archive: Any = (zipfile.ZipFile if form == "zip" else tarfile.TarFile)(part.path)
    with archive:
        if form == "zip":
            names, read = [x.filename for x in archive.infolist() if not x.is_dir()], archive.open
        else:
            names, read = [x.name for x in archive if x.isfile()], archive.extractfile
        # macOS adds hidden files to every archive.
        chosen = names = [name for name in names if not PurePosixPath(name).name.startswith(".")]
        outer, _, inner = wanted.partition("#")
        if outer:
            chosen = [name for name in names if outer in (name, PurePosixPath(name).name)]
        if not chosen:
            missing = f"no member {quoted(outer)} among {listing(names)}" if names else "the archive is empty"
            raise DataError(f"{part.label}: {missing}")
        if len(chosen) > MOST_MEMBERS:
            raise DataError(f"{part.label}: over {MOST_MEMBERS:,} members; name one, as in FILE#MEMBER")
        for name in chosen:
            path = _unpacked(read(name), scratch)
            yield Part(f"{part.label}#{name}", PurePosixPath(name).name, path), inner


def _unpacked(stream: Any, scratch: ExitStack) -> Path:
    """The copy's name is not the member's, which could point anywhere."""
    path = Path(scratch.enter_context(TemporaryDirectory(prefix="spiked-")), "unpacked")
    with stream, path.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    return path
