"""The oracle and its script still make the stored reference values."""

from itertools import islice

import make_cases
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from support import CASES

ARRAYS = ["mean0", "cov0", "mean1", "cov1"]

# The first planar case of each family, and one that is large enough for the solver in doubles.
SAMPLE = {case["family"]: case for case in reversed(CASES) if len(case["mean0"]) == 2}
SAMPLE["large"] = next(case for case in CASES if len(case["mean0"]) > oracle.LARGEST_EXACT_DIM)


@pytest.mark.parametrize("case", SAMPLE.values(), ids=SAMPLE)
def test_the_oracle_gives_the_stored_distances(case, rng):
    found = oracle.distances(*(np.array(case[name]) for name in ARRAYS), rng)[0]
    # The oracle keeps cosh t just above 1, so it puts identical Gaussians about 1e-50 apart.
    assert found == pytest.approx(case["expected"], rel=1e-14, abs=1e-45 if case["family"] == "identical" else 0)


def test_seed_one_gives_the_stored_cases():
    for made, stored in zip(islice(make_cases.cases(1), 9), CASES, strict=False):
        assert (made["family"], made["rtol"]) == (stored["family"], stored["rtol"])
        assert made["expected"] == pytest.approx(stored["expected"], rel=1e-12)
        for name in ARRAYS:
            assert_allclose(made[name], stored[name], atol=1e-14)
