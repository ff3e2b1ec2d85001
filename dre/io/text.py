"""Bytes as lines of text, in one pass over the file."""

import codecs
import io
from typing import IO, Any

from dre import limits
from dre.errors import UnreadableError

HEAD_BYTES = 4 * 2**20
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def _as_windows(error: Any) -> tuple[str, int]:
    """A file that starts as plain ASCII is taken for UTF-8, and may turn out to be Windows-1252 further down."""
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("dre.windows", _as_windows)


def as_text(file: Any) -> io.TextIOWrapper:
    """Open a file in the encoding that its byte-order mark names, or else as UTF-8 or Windows-1252."""
    stream = io.BufferedReader(file, HEAD_BYTES)
    head = stream.peek(HEAD_BYTES)
    mark = next((mark for mark in _BYTE_ORDER_MARKS if head.startswith(mark)), b"")
    stream.read(len(mark))
    return decoded(stream, _BYTE_ORDER_MARKS.get(mark) or ("utf-8" if _is_utf8(head) else "cp1252"))


def decoded(stream: Any, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, encoding, "dre.windows" if encoding == "utf-8" else "replace", newline="")


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)  # The head may end within a character.
    except UnicodeDecodeError:
        return False
    return True


def next_lines(stream: IO[str], size: int) -> str:
    """About `size` characters, up to the end of a line."""
    longest = 2 * limits.MAX_ROW_BYTES
    text = stream.read(size) + stream.readline(longest)
    if "\0" in text:
        raise UnreadableError("is not a text file. Give it the suffix of its format, or save it as UTF-8 CSV.")
    for start in (*range(0, len(text) - longest, longest), len(text) - longest):
        if start >= 0 and all(text.find(end, start, start + longest) < 0 for end in "\n\r"):
            raise UnreadableError(f"{limits.LONG_LINE}. Save one record a line.")
    return text
