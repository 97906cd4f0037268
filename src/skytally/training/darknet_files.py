"""Darknet's `.cfg` files."""

from pathlib import Path
from typing import NamedTuple

from skytally.errors import InputError


class Section(NamedTuple):
    kind: str
    options: dict[str, str]
    line: int = 0

    def integer(self, key: str, default: int | None = None) -> int:
        return int(self.options[key] if default is None else self.options.get(key, default))

    def numbers(self, key: str) -> list[float]:
        return [float(part) for part in self.options[key].split(",") if part.strip()]


def read_cfg(path: Path) -> list[Section]:
    """`[net]`, and then one section for each layer."""
    try:
        lines = path.read_text("utf-8-sig", "replace").splitlines()
    except OSError as error:
        raise InputError.from_os(path, error) from error
    sections: list[Section] = []
    for number, line in enumerate(lines, 1):
        text = line.partition("#")[0].strip()
        if text.startswith("[") and text.endswith("]"):
            sections.append(Section(text[1:-1].strip(), {}, number))
        elif "=" in text and sections:
            key, _, value = text.partition("=")
            sections[-1].options[key.strip()] = value.strip()
        elif text and not text.startswith(";"):
            raise InputError(path, f"line {number} is neither a [section] nor a key=value in one")
    if not sections or sections[0].kind not in ("net", "network"):
        raise InputError(path, "does not start with [net]")
    return sections
