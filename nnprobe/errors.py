"""The errors that nnprobe raises on purpose. The command line prints them without a traceback."""

import inspect
import warnings


class NnprobeError(ValueError):
    """Input that nnprobe cannot use. The message says where, why and what to do."""


class DataError(NnprobeError):
    """A data set or an input file cannot be read, or is not what it claims to be."""


class RunError(NnprobeError):
    """A run's folder is damaged, in use, or holds something else."""


class NotApplicable(NnprobeError):
    """A probe has no meaning for this network or sweep. The report leaves such probes out."""


class DataWarning(UserWarning):
    """Data was read, but something was left out, filled in or found in two splits."""


def warn_of_data(message: str) -> None:
    """Give a `DataWarning` at the line that called nnprobe, however deep the call has gone."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("nnprobe."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, DataWarning, stacklevel=level)
