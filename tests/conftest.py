import os

# The references work on small matrices, where BLAS threads only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "agg"

import numpy as np
import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
