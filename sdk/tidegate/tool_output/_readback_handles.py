"""Names an original so that only its own account and thread can read it, and packs it for storage."""

import hashlib
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

READ_TOOL = "read_tool_output"

_HANDLE = re.compile(r"[0-9a-f]{24}")
# Long text is worked through in pieces, so that other threads are never kept waiting for the interpreter.
_PIECE_CHARS = 1 << 20


class Scope(NamedTuple):
    """Digests of an account and a thread. They have one length and no punctuation, so any store can key by them."""

    account: str
    thread: str


def scope_of(account_id: str | None, thread_id: str | None) -> Scope:
    """Runs that lack an account, a thread or both share the scope that lacks the same."""
    return Scope(_label(account_id), _label(thread_id))


def handle_for(scope: Scope, text: str) -> str:
    """96 bits of a digest of the scope and the whole text: the same in every process, and unguessable without both."""
    digest = hashlib.sha256(f"tidegate/tool-output/1 {scope.account} {scope.thread} ".encode())
    for piece in _encoded(text):
        digest.update(piece)
    return digest.hexdigest()[:24]


def is_handle(text: str) -> bool:
    return _HANDLE.fullmatch(text) is not None


def pack(text: str) -> bytes:
    """`text` compressed, NUL and lone surrogates included."""
    compressor = zlib.compressobj(level=1)
    return b"".join([*map(compressor.compress, _encoded(text)), compressor.flush()])


def unpack(packed: bytes) -> str | None:
    """The text that was packed, or None if the bytes are damaged."""
    try:
        return zlib.decompress(packed).decode(errors="surrogatepass")
    except (zlib.error, UnicodeDecodeError):
        return None


def utf8_size(text: str) -> int:
    """A lone surrogate counts as three bytes."""
    return len(text) if text.isascii() else sum(map(len, _encoded(text)))


def _encoded(text: str) -> Iterator[bytes]:
    for start in range(0, len(text), _PIECE_CHARS):
        yield text[start : start + _PIECE_CHARS].encode(errors="surrogatepass")


def _label(name: str | None) -> str:
    spelled = b"" if name is None else b"=" + name.encode(errors="surrogatepass")
    return hashlib.sha256(spelled).hexdigest()[:32]
