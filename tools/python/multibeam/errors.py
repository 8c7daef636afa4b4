"""What a call can raise. Each message is one line that names the cause."""


class Error(Exception):
    """The base of them all."""


class OptionError(Error, ValueError):
    """An option is wrong, or is needed and was not given."""


class ContentError(Error, ValueError):
    """A file or an array is not what it should be."""


class ReadError(Error, OSError):
    """A file could not be read."""


class WriteError(Error, OSError):
    """An output could not be written, or another search is using its folder."""


class DeviceError(Error, RuntimeError):
    """The device that was asked for does not exist, or failed for good."""
