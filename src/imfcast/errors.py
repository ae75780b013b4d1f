"""What imfcast says on purpose. Each error names the cause and the remedy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """Something the user should know about a run, in both languages of the reports."""

    en: str
    zh: str

    def __str__(self) -> str:
        return self.en


class ImfcastError(Exception):
    """Base of every deliberate error. The command line prints it without a traceback."""


class InputError(ImfcastError):
    """Something the user gave cannot be used. The command line exits with 2."""


class DataError(InputError):
    """A file, a code or a series of bars cannot be used."""


class SettingsError(InputError):
    """A setting or an argument cannot be used."""


class ServiceError(ImfcastError):
    """A data source, a server or the disk failed. The command line exits with 1."""


class ImfcastWarning(UserWarning):
    """How the Python API gives the notices that the command line prints."""
