"""Files that appear whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skytally.ledger import DRAFT_PREFIX, ledger_over

_PROBE_BYTES = 4096


def _check_room(draft: Path) -> None:
    """GDAL and OpenCV stop writing without a word when the disk is full. A plain write says so."""
    with draft.open("r+b") as file:
        size = file.seek(0, os.SEEK_END)
        file.write(bytes(_PROBE_BYTES))
        file.truncate(size)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write; it takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        _check_room(draft)
        if ledger := ledger_over(path.parent):
            ledger.admit(path, draft)
        draft.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
