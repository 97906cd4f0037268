"""Files that appear whole or not at all."""

import errno
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skytally.ledger import DRAFT_PREFIX, ledger_over


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden path to write; it takes the place of `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(6)}{path.suffix}")
    try:
        yield draft
        if ledger := ledger_over(path.parent):
            ledger.admit(path, draft)
        draft.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EFBIG):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
