"""Text files in whatever encoding an editor or a spreadsheet chose."""

import codecs
import re
from pathlib import Path


def read_text(path: Path, max_bytes: int, kind: str, error: type[Exception]) -> str:
    """Reads UTF-8, UTF-16 or Windows-1252, with or without a byte-order mark."""
    with path.open("rb") as file:
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise error(f"{path} is over {max_bytes:,} bytes, the limit for {kind}.")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif b"\0" in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    else:
        encodings = ["utf-8", "cp1252"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return re.sub("[\ufeff\u200b\x1a]", "", text)  # invisible marks that editors leave
    raise error(f"{path} is not a text file.")
