"""scikit-learn's keywords, as this package's."""

import numpy as np
from joblib import cpu_count
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from .._arrays import Floats, Seed, count, doubles


def workers_of(n_jobs: int | None) -> int | None:
    """As in joblib, −1 is every core, −2 is all but one, and so on down to one."""
    if n_jobs is None or n_jobs == -1:
        return None
    return max(cpu_count() + 1 - count(-n_jobs, "n_jobs"), 1) if n_jobs < 0 else count(n_jobs, "n_jobs")


def rng_of(random_state: Seed) -> Seed:
    """None stands for the generator that `numpy.random.seed` sets."""
    return check_random_state(None) if random_state is None else random_state


def weights_of(sample_weight: ArrayLike | None, n: int) -> Floats | None:
    """One weight for each of `n` samples. A single number is the weight of all."""
    if sample_weight is None:
        return None
    weights = doubles(sample_weight, "sample_weight")
    if weights.shape not in [(), (n,)]:
        raise ValueError(f"expected a number or shape ({n},) for sample_weight, not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("expected every sample_weight to be finite and not negative")
    if n and not weights.any():
        raise ValueError("expected a sample_weight that is not zero for all samples")
    return np.full(n, weights)
