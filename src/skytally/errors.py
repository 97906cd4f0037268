"""The errors that skytally raises on purpose."""

from os import PathLike


class SkytallyError(ValueError):
    """A request that cannot be carried out. The message is meant for the user."""


class InputError(SkytallyError):
    """One file cannot be used."""

    def __init__(self, source: str | PathLike[str], reason: str) -> None:
        super().__init__(source, reason)
        self.source = str(source)
        self.reason = reason

    @classmethod
    def from_os(cls, source: str | PathLike[str], error: OSError) -> "InputError":
        return cls(source, error.strerror or str(error))

    def __str__(self) -> str:
        return f"{self.source}: {self.reason}"
