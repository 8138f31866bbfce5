"""gaussgeo.dask, in one process and on a cluster of two on loopback."""

import dask
import dask.array as da
import gaussgeo as gg
import gaussgeo.dask as gd
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster, as_completed, futures_of
from numpy.testing import assert_allclose, assert_array_equal
from support import METRICS, random_gaussians

A = random_gaussians(23, 3, 1)
B = random_gaussians(30, 3, 2)[np.arange(61) % 30]


def lazy(g, chunks):
    return da.from_array(g.means, (chunks, 2)), da.from_array(g.covariances, (17, 3, 1))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.mark.parametrize("metric", METRICS)
def test_results_equal_those_in_memory(client, metric):
    a, b = lazy(A, (9, 1, 13)), lazy(B, (2, 25, 0, 3, 11, 1, 19))
    matrix, found = dask.compute(gd.cdist(a, b, metric), gd.nearest(a, b, 5, metric), scheduler=client)
    assert_allclose(matrix, gg.cdist(A, B, metric), rtol=2e-10)
    distances, indices = gg.nearest(A, B, 5, metric)
    assert_allclose(found[0], distances, rtol=2e-10)
    assert_array_equal(found[1], indices)


@pytest.mark.parametrize("call", [gd.cdist, lambda a, b: gd.nearest(a, b, 2)[0]])
def test_an_invalid_gaussian_is_reported_lazily_by_its_global_index(client, call):
    bad = gg.Gaussians(B.means, B.covariances.copy())
    bad.covariances[47] = 0
    result = call(lazy(A, 10), lazy(bad, 20))
    with pytest.raises(gg.InvalidGaussianError, match=r"(b|data)\[47\].*singular") as caught:
        result.compute(scheduler=client)
    assert caught.value.index == 47


def test_workers_know_the_size_of_a_block(client):
    g = random_gaussians(2000, 3)
    blocks = client.persist(gd._blocks(lazy(g, 1000), "a", "kl")[0])
    client.gather(futures_of(blocks))
    sizes = client.nbytes([future.key for future in futures_of(blocks)], summary=False)
    assert_allclose(list(sizes.values()), [1000 * 12 * 8] * 2, rtol=0.02)


def test_sizes_count_the_arrays_that_are_held():
    g = gg.Gaussians(random_gaussians(5000, 3).means, np.eye(3))
    mixture = gg.Mixture(np.ones(5000), g)
    doubles_for_each = [
        (g, 3),
        (gg.NeighborIndex(g, "kl"), 3),
        (gg.kcenter(g, 2, "hilbert"), 2),
        (mixture, 4),
        (mixture.merge_tree(), 7),
        (mixture.simplify(2, "kcenter"), 6),
        (gg.quantize([mixture], 2, "kcenter"), 1),
    ]
    for value, doubles in doubles_for_each:
        assert_allclose(sizeof(value), 5000 * 8 * doubles, rtol=0.03)


def test_a_worker_may_close_during_the_run(client):
    g = random_gaussians(1200, 4)
    graph = gd.cdist(lazy(g, 130), lazy(g, 170)), *gd.nearest(lazy(g, 400), lazy(g, 170), 4)
    running = client.persist(graph)
    futures = futures_of(running)
    first = next(as_completed(futures, loop=client.loop))
    (address, *_) = client.who_has([first])[first.key]
    assert not all(future.done() for future in futures)
    # Unlike retiring it, this loses the results that the worker holds.
    client.sync(client.cluster.scheduler.remove_worker, address, stimulus_id="test")
    matrix, *found = dask.compute(*running, scheduler=client)
    assert address not in client.nthreads()
    assert_allclose(matrix, gg.cdist(g, g), rtol=2e-10)
    assert_array_equal(found[1], gg.nearest(g, g, 4)[1])


def test_shapes_and_chunks_are_known_before_computing():
    matrix, (distances, indices) = gd.cdist(lazy(A, 20), lazy(B, 40)), gd.nearest(lazy(A, 20), lazy(B, 7), 61)
    assert matrix.chunks == ((20, 3), (40, 21))
    assert distances.chunks == indices.chunks == ((20, 3), (61,))
    assert (distances.dtype, indices.dtype) == (np.float64, np.intp)
    assert_array_equal(indices.compute(), gg.nearest(A, B, 61)[1])


def test_merging_keeps_the_order_where_hellinger_rounds_to_one(rng):
    places = rng.permutation(40)
    data = da.from_array(100.0 * places[:, None], chunks=7), np.eye(1)
    distances, indices = gg.dask.nearest((np.zeros((1, 1)), np.eye(1)), data, 4, "hellinger")
    assert_array_equal(indices.compute(scheduler="sync"), [np.argsort(places)[:4]])
    assert_array_equal(distances.compute(scheduler="sync"), [[0, 1, 1, 1]])


def test_tied_singular_and_empty_sets():
    points = da.from_array(A.means, 10), np.zeros((3, 3))
    expected = np.linalg.norm(A.means[:, None] - A.means, axis=-1)
    assert_allclose(gd.cdist(points, points, "wasserstein").compute(), expected, rtol=1e-12)
    assert gd.nearest(lazy(A[:0], 5), lazy(B, 20), 3)[1].compute().shape == (0, 3)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: gd.cdist(a, a, "euclidean"),
        lambda a: gd.cdist(a, (a[0], a[1][:5])),
        lambda a: gd.cdist(a, (a[0][:, :2], np.eye(2))),
        lambda a: gd.cdist(a, (a[0][a[0][:, 0] > 0], np.eye(3))),
        lambda a: gd.nearest(a, a, 0),
        lambda a: gd.nearest(a, a, 24),
    ],
)
def test_mistakes_are_refused_at_once(call):
    with pytest.raises(ValueError, match="expected"):
        call(lazy(A, 10))
