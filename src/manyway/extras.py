"""Libraries that only some commands need."""

from importlib.util import find_spec

from manyway.errors import ManywayError


def require(extra: str, *modules: str) -> None:
    """Name the install command if any of an extra's modules is missing."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise ManywayError(
            f"this needs {', '.join(missing)}. In manyway's folder, run: "
            f'pip install ".[{extra}]"'
        )
