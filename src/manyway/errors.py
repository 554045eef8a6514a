"""What manyway raises and warns of. Messages name the input, the cause and the fix."""

import warnings


class ManywayError(ValueError):
    """Input that manyway cannot use."""


class PictureError(ManywayError):
    """One picture cannot be read."""


class ModelFileError(ManywayError):
    """A file is not a model that this version can open."""


class LearnerError(ManywayError):
    """A backbone cannot be found, fetched or run."""


class ManywayWarning(UserWarning):
    """The work went on, but not quite as asked."""


def warn(message: str) -> None:
    warnings.warn(message, ManywayWarning, stacklevel=2)


def first_line(error: BaseException) -> str:
    """Shorten another library's error so that it fits in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__
