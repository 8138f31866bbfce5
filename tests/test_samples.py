"""from_samples with ddof and weights."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import assert_same

fit = gg.Gaussians.from_samples


@pytest.mark.parametrize("ddof", [0, 1, 1.5])
def test_ddof_and_weights_are_those_of_numpy(ddof, rng):
    groups = [rng.normal(size=(n, 3)) * [1, 5, 9] + 1e6 for n in (9, 9, 2500)]
    weights = [rng.uniform(size=len(x)) for x in groups]

    def reference(x, w):
        biased, worth = np.cov(x.T, aweights=w, ddof=0), w.sum() ** 2 / (w @ w)
        covariance = np.cov(x.T, aweights=w, ddof=ddof) if ddof % 1 == 0 else biased * worth / (worth - ddof)
        return np.average(x, 0, w), covariance

    expected = gg.concatenate(map(reference, groups, weights, strict=True))
    assert_same(fit(groups, ddof, weights), expected, 1e-8)
    assert_same(
        fit(groups, ddof, [w * scale for w, scale in zip(weights, [1e-300, 1e300, 3], strict=True)]), expected, 1e-8
    )
    assert_same(fit(np.stack(groups[:2]), ddof, np.stack(weights[:2])), expected[:2], 1e-8)
    assert_same(fit(groups[:2], ddof, weights[0])[0], expected[0], 1e-8)
    assert_same(fit(groups[2], ddof=ddof), gg.Gaussians(*reference(groups[2], np.ones(2500))), 1e-8)


@pytest.mark.parametrize("shrinkage", [0, 0.2, "oas"])
def test_a_sample_of_weight_zero_is_not_read(shrinkage, rng):
    samples, used = rng.normal(size=(12, 3)), np.arange(12) % 3 > 0
    padded = np.where(used[:, None], samples, np.nan)
    assert_same(fit(padded, 1, used, shrinkage=shrinkage), fit(samples[used], 1, shrinkage=shrinkage), 1e-14)


def test_a_constant_coordinate_has_no_variance_under_weights(rng):
    samples = np.stack([rng.normal(size=50), np.full(50, 5e6 + 0.1)], axis=1)
    assert_allclose(fit(samples, weights=rng.uniform(size=50)).covariances[1], 0, atol=0)


@pytest.mark.parametrize(
    ("samples", "options", "reason"),
    [
        (np.eye(2), {"ddof": 2}, "more samples than a ddof of 2 in group 0"),
        (np.eye(2), {"ddof": 1, "weights": [1, 0]}, "more samples than a ddof of 1"),
        (np.eye(2), {"ddof": np.nan}, "finite ddof"),
        (np.eye(2), {"weights": [1, -1]}, "not negative"),
        (np.eye(2), {"weights": [1, np.inf]}, "finite weights"),
        ([np.eye(2)] * 2, {"weights": [[1, 1], [0, 0]]}, "positive weight in group 1"),
        (np.eye(2), {"weights": [[1], [1]]}, r"weights that broadcast to \(2,\)"),
        ([np.ones((2, 1)), np.ones((3, 1))], {"weights": [np.ones(3), np.ones(2)]}, "a weight for each sample"),
        ([[0], [1], [np.inf]], {}, "sample 2 in group 0 is NaN or infinite"),
    ],
)
def test_mistakes_are_named(samples, options, reason):
    with pytest.raises(ValueError, match=reason):
        fit(samples, **options)
