"""Text files in whatever encoding an editor or a spreadsheet chose."""

import bz2
import gzip
import io
import lzma
import re
from pathlib import Path
from typing import Any, TextIO

INVISIBLE = re.compile("[\ufeff\u200b\x1a]")
"""Marks that editors leave, also in the middle of files that were joined."""

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_OPENERS: dict = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_text(path: Path, max_bytes: int, kind: str, error: type[Exception]) -> str:
    """Reads UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark or compression."""
    import chardet

    with _OPENERS.get(path.suffix, open)(path, "rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise error(f"{path} is over {max_bytes:,} bytes, the limit for {kind}.")
    encoding = chardet.detect(data, max_bytes=max_bytes, include_encodings=_ENCODINGS)["encoding"]
    if not encoding or "\0" in (text := data.decode(encoding, "replace")):
        raise error(f"{path} is not a text file.")
    return INVISIBLE.sub("", text)


def stream(file: Any) -> TextIO:
    """The text of a binary file that may not fit in memory, in the encoding of its beginning."""
    import chardet

    file = io.BufferedReader(file)
    encoding = chardet.detect(file.peek(), include_encodings=_ENCODINGS)["encoding"]
    return io.TextIOWrapper(file, encoding or "utf-8", "replace")
