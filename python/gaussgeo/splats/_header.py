"""The header of a PLY file. plyfile gets it without the comments, as it takes only ASCII ones in certain places."""

import io
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from . import _columns
from ._compressed import is_compressed

# A header with every harmonic takes 2 kB. This leaves room for long comments.
_LONGEST_HEADER = 1 << 20
_OTHER_FORMATS = {
    b"\x1f\x8b": "an SPZ or gzip file",
    b"NGSP": "an SPZ file",
    b"PK\x03\x04": "a SOG or zip file",
    b"glTF": "a glTF file",
    b"version https://git-lfs": "a Git LFS pointer",
    b"\xef\xbb\xbf": "text with a byte order mark",
}
# With this, a comment in any encoding is written back byte for byte.
ENCODING = ("utf-8", "surrogateescape")


@dataclass(frozen=True)
class Header:
    layout: bytes
    comments: tuple[str, ...]
    obj_info: tuple[str, ...]
    size: int
    is_text: bool


def read_header(path: Path) -> Header:
    """Refuses other formats, other tables, and counts that the file cannot hold, before any row is parsed."""
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    if not start.startswith(b"ply"):
        kinds = [kind for magic, kind in _OTHER_FORMATS.items() if start.startswith(magic)]
        kind = kinds[0] if kinds else f"in another format ({path.suffix or 'no suffix'})" if start else "empty"
        raise ValueError(f"expected a PLY file, but this is {kind}")
    # Where lines end in a lone \r, a \n after the last is a byte of the first row.
    newline = rb"\r" if re.match(rb"ply\r(?!\n)", start) else rb"\r?\n"
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*" + newline, start)
    if not end:
        raise ValueError("the header has no end_header line; the file may be cut short")
    all_lines = start[: end.end()].splitlines()
    remarks: dict[bytes, list[str]] = {b"comment": [], b"obj_info": []}
    lines = []
    for line in filter(None, map(bytes.strip, all_lines)):
        words = line.split()
        if words[0] in remarks:
            remarks[words[0]].append(line[len(words[0]) + 1 :].decode(*ENCODING))
        elif line.isascii():
            lines.append(words)
        else:
            raise ValueError(f"the header line {line.decode(errors='replace')!r} is not ASCII, and is not a comment")
    columns = [words[-1].decode() for words in lines if words[0] == b"property"]
    if not is_compressed(columns):
        _columns.require_splats(columns)
    counts = [int(words[-1]) for words in lines if words[0] == b"element" and words[-1].lstrip(b"-").isdigit()]
    # A row takes at least a byte, or a line. The parser checks the size of a binary table exactly, and at once.
    room = path.stat().st_size - end.end()
    is_text = [b"format", b"ascii", b"1.0"] in lines
    if is_text:
        with path.open(encoding="latin-1") as text:
            room = sum(1 for _ in text) - len(all_lines)
    if sum(counts) > room or min(counts, default=0) < 0:
        raise ValueError(f"the header counts {sum(counts):,} rows, which the file does not hold; it may be cut short")
    layout = b"".join(b" ".join(words) + b"\n" for words in lines)
    return Header(layout, tuple(remarks[b"comment"]), tuple(remarks[b"obj_info"]), end.end(), is_text)


def open_without_comments(path: Path, header: Header) -> IO[Any]:
    file = _WithLayout(path, header)
    if not header.is_text:
        return file
    with file:
        return io.TextIOWrapper(io.BytesIO(header.layout + file.raw.read()), "ascii")


class _WithLayout(io.BufferedReader):
    """Reads the layout and then the rows. Positions are those of the file, so that the rows can be mapped."""

    def __init__(self, path: Path, header: Header) -> None:
        super().__init__(io.FileIO(path))
        self.seek(header.size)
        self._layout = io.BytesIO(header.layout)

    def read(self, size: int | None = -1, /) -> bytes:
        return self._layout.read(size) or super().read(size)
