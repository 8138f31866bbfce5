"""distance, cdist and pdist: shapes, tiles, lanes, threads and out=."""

import gaussgeo as gg
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform
from support import DENSE, METRICS, SYMMETRIC, random_gaussians, varied_gaussians


def test_one_pair_gives_a_float_and_the_default_is_fisher_rao():
    a, b = random_gaussians(2, 3)
    assert type(gg.distance(a, b)) is float
    assert gg.distance(a, b) == gg.distance((a.means, a.covariances), b, metric="fisher_rao")


@pytest.mark.parametrize("metric", METRICS)
def test_broadcasting(metric):
    a, b = random_gaussians((3, 1), 2, 1), random_gaussians(4, 2, 2)
    expected = reference.matrix(a[:, 0], b, metric)
    assert_allclose(gg.distance(a, b, metric), expected, rtol=1e-10)
    assert_allclose(gg.distance(a[1, 0], b, metric), expected[1], rtol=1e-10)
    assert_allclose(gg.distance(a, b[2], metric), expected[:, 2:3], rtol=1e-10)


@pytest.mark.parametrize("metric", METRICS)
def test_a_tied_covariance_or_mean_equals_its_copies(metric):
    g, h = random_gaussians(11, 3, 1), random_gaussians(11, 3, 2)
    for tied in gg.Gaussians(g.means, g.covariances[0]), gg.Gaussians(g.means[0], g.covariances):
        copies = gg.Gaussians(tied.means.copy(), tied.covariances.copy())
        assert_array_equal(gg.distance(tied, h, metric), gg.distance(copies, h, metric))
        assert_array_equal(gg.cdist(h, tied, metric), gg.cdist(h, copies, metric))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 8, 9, 11])
def test_results_ignore_batch_length_and_neighbouring_lanes(d, metric, rng):
    a, b = varied_gaussians(35, d, 1), varied_gaussians(35, d, 1)[rng.permutation(35)]
    alone = np.array([gg.distance(p, q, metric) for p, q in zip(a, b, strict=True)])
    for n in [1, 2, 3, 5, 7, 8, 9, 15, 16, 17, 31, 33, 35]:
        chosen = rng.permutation(35)[:n]
        assert_array_equal(gg.distance(a[chosen], b[chosen], metric), alone[chosen])


@pytest.mark.parametrize("metric", ["hilbert", "calvo_oller", "wasserstein"])
@pytest.mark.parametrize("d", [2, 3, 4, 9, 10, 11, 12])
def test_long_runs_give_the_same_results_as_short_ones(d, metric):
    a, b = varied_gaussians(20, d, 1), varied_gaussians(320, d, 1)
    pieces = [gg.cdist(a, b[start : start + 10], metric) for start in range(0, 320, 10)]
    assert_array_equal(gg.cdist(a, b, metric), np.hstack(pieces))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("d", "n"), [(2, 400), (5, 120), (12, 40), (DENSE, 5)])
def test_results_ignore_the_thread_count(d, n, metric):
    g = varied_gaussians(n, d)

    def results(workers):
        yield gg.cdist(g, g[::2], metric, workers=workers)
        yield gg.distance(g[:, None], g[::3], metric, workers=workers)
        if metric != "kl":
            yield gg.pdist(g, metric, workers=workers)

    for serial, *threaded in zip(*map(results, [1, 2, 5]), strict=True):
        assert_array_equal(threaded, [serial, serial])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 4, 7])
@pytest.mark.parametrize("shape", [(1, 700), (700, 1), (3, 301), (301, 3), (23, 24), (24, 25), (130, 259)])
def test_cdist_equals_distance_for_every_shape(shape, d, metric):
    g = varied_gaussians(max(shape), d)
    a, b = g[: shape[0]], g[-shape[1] :]
    assert_allclose(gg.cdist(a, b, metric), gg.distance(a[:, None], b, metric), rtol=2e-10)


@pytest.mark.parametrize("metric", ["kl", "jeffreys"])
@pytest.mark.parametrize(("d", "n"), [(4, 30), (16, 30), (DENSE, 3), (DENSE, 6)])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_divergences_by_matrix_product_do_not_cancel(d, n, metric, offset):
    g = varied_gaussians(n, d)
    g = gg.Gaussians(g.means + offset * (np.arange(n) % 2)[:, None], g.covariances)
    assert_allclose(gg.cdist(g, g, metric), gg.distance(g[:, None], g, metric), rtol=2e-10)


@pytest.mark.parametrize("metric", SYMMETRIC)
@pytest.mark.parametrize(("d", "n"), [(3, 2), (3, 9), (3, 300), (4, 270), (9, 21), (DENSE, 5)])
def test_pdist_is_in_condensed_order(d, n, metric):
    g = random_gaussians(n, d)
    rows, columns = np.triu_indices(n, 1)
    condensed = gg.pdist(g, metric)
    assert_allclose(condensed, gg.distance(g[rows], g[columns], metric), rtol=2e-10)
    assert_allclose(squareform(condensed)[-1, 0], reference.distance(g[-1], g[0], metric), rtol=1e-10)


def test_pdist_refuses_kl():
    with pytest.raises(ValueError, match="cdist"):
        gg.pdist(random_gaussians(3, 2), "kl")


G = random_gaussians(4, 2)
DRIVERS = {
    "distance": lambda **options: gg.distance(G, G[::-1], **options),
    "cdist": lambda **options: gg.cdist(G, G[:3], **options),
    "pdist": lambda **options: gg.pdist(G, **options),
    "spd.distance": lambda **options: gg.spd.distance(G.covariances, np.eye(2), **options),
    "spd.cdist": lambda **options: gg.spd.cdist(G.covariances, G.covariances, **options),
    "spd.pdist": lambda **options: gg.spd.pdist(G.covariances, **options),
}


@pytest.mark.parametrize("driver", DRIVERS.values(), ids=DRIVERS)
class TestOut:
    def test_is_filled_and_returned(self, driver, tmp_path):
        expected = driver()
        for out in np.full_like(expected, np.nan), np.memmap(tmp_path / "out", "f8", "w+", shape=expected.shape):
            assert driver(out=out) is out
            assert_array_equal(out, expected)

    def test_is_checked(self, driver):
        shape = driver().shape
        for out in np.empty(shape, "f4"), np.empty(shape, ">f8"), np.zeros(shape).tolist():
            with pytest.raises(TypeError, match="float64"):
                driver(out=out)
        for out in np.empty((*shape, 1)), np.empty((*shape, 2))[..., 0], np.broadcast_to(np.empty(shape), shape):
            with pytest.raises(ValueError, match="expected out"):
                driver(out=out)


def test_out_may_not_overlap_an_input():
    means = np.zeros((4, 1))
    with pytest.raises(ValueError, match="shares no memory"):
        gg.distance((means, [[1]]), ([1], [[1]]), out=means[:, 0])
