"""The errors that imfcast raises on purpose. Each message names the cause and the remedy."""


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
