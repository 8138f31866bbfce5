"""The exceptions and warnings of this package."""

import warnings


class InvalidGaussianError(ValueError):
    """An argument holds Gaussians that are not finite, symmetric and positive definite.

    Attributes
    ----------
    argument : str
        The name of the argument.
    index : int or tuple of int
        Where the first invalid Gaussian is.
    count, total : int
        How many are invalid, of how many.
    cause, remedy : str
        What is wrong with the first, and what to do about it.
    """

    def __init__(
        self, argument: str, index: int | tuple[int, ...], count: int, total: int, cause: str, remedy: str
    ) -> None:
        super().__init__(argument, index, count, total, cause, remedy)
        self.argument, self.index, self.count, self.total = argument, index, count, total
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        indices = self.index if isinstance(self.index, tuple) else (self.index,)
        place = f"{self.argument}{list(indices) or ''}"
        return f"{place} {self.cause} ({self.count} of {self.total} are invalid); {self.remedy}"


class OutOfRangeError(ValueError):
    """The answer does not exist, as on a curve that has left the cone, or double precision cannot hold it."""


class ConvergenceError(RuntimeError):
    """An iteration reached its cap. The message says which."""


class ConvergenceWarning(UserWarning):
    """An iteration reached its cap, and its last state was returned."""


def warn_unless(converged: bool, iteration: str, advice: str = "") -> None:
    """Blames the caller of the public function that calls this."""
    if not converged:
        warnings.warn(f"{iteration} ended at its cap before it converged{advice}", ConvergenceWarning, stacklevel=3)
