"""Writes files so that a reader, or a crash, never meets half of one."""

import errno
import os
import secrets
import shutil
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        target.write_bytes(content)
        return
    check_writable(target)
    target = target.resolve()
    draft = target.with_name(f".sggp-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: Path) -> None:
    """Raise now what writing to `path` would raise after a long search."""
    folder = path.resolve().parent
    if path.is_dir():
        fault = errno.EISDIR
    elif path.exists() and not path.is_file():
        return
    elif not folder.is_dir():
        fault = errno.ENOENT
    elif not os.access(folder, os.W_OK):
        fault = errno.EACCES
    else:
        return
    raise OSError(fault, os.strerror(fault), str(path))
