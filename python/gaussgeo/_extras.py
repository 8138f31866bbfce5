"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def requires(extra: str, package: str) -> Iterator[None]:
    """Turn a failed import in the block into advice on what to install."""
    try:
        yield
    except ImportError as error:
        advice = f"run `pip install {package}`, or install gaussgeo with its [{extra}] extra"
        raise ImportError(f"this part of gaussgeo needs {package}: {advice}") from error
