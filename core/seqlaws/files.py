"""Reading users' files, and writing files without losing what was there."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

import msgspec

from seqlaws.errors import UsageError

T = TypeVar("T")


class _Header(msgspec.Struct):
    format: int


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"cannot read {path}: it is not UTF-8 text ({error})") from error
    if "\0" in text:
        raise UsageError(f"cannot read {path}: it holds NUL bytes, so it is not UTF-8 text")
    return text


def decode_json(text: str, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (RecursionError, msgspec.MsgspecError) as error:
        raise UsageError(f"cannot read {what}: {error}") from error


def decode_versioned(text: str, kind: type[T], version: int, what: str) -> T:
    """JSON in one of seqlaws's formats."""
    if (found := decode_json(text, _Header, what).format) != version:
        why = f"it has format {found}, and this seqlaws reads format {version}"
        raise UsageError(f"cannot read {what}: {why}")
    return decode_json(text, kind, what)


def as_json(data: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(data)) + b"\n"


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never half of one."""
    real = path.resolve()  # a link is followed, not replaced
    partial = real.with_name(f".{real.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            path.write_bytes(content)
        else:
            partial.write_bytes(content)
            partial.replace(real)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_unwritable(path: Path) -> None:
    """Fail now, not after a long run."""
    try:
        if not path.exists() or path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
