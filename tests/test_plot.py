"""gaussgeo.plot, judged by the pixels it draws."""

import gaussgeo as gg
import matplotlib.pyplot as plt
import numpy as np
import pytest
from gaussgeo import plot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from support import random_gaussians

G = random_gaussians(4, 3)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    plt.close(figure)


def test_an_ellipse_covers_the_points_within_its_mahalanobis_distance(ax, rng):
    mean, covariance = np.array([5.0, 0, -3]), np.array([[4, 0, -0.8], [0, 1, 0], [-0.8, 0, 0.25]])
    assert plot.ellipses((mean, covariance), ax=ax, coordinates=(2, 0), deviations=1.5, fc="black", alpha=1) is ax
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, 0]
    offsets = rng.uniform(-1.5, 1.5, (500, 2)) * [0.5, 2]
    radii = np.sqrt(np.sum(offsets @ np.linalg.inv(covariance[::-2, ::-2]) * offsets, axis=1))
    x, y = ax.transData.transform(mean[::-2] + offsets).astype(int).T
    clear = abs(radii - 1.5) > 0.06
    assert_array_equal((pixels[y, x] < 128)[clear], (radii < 1.5)[clear])


def test_colours_follow_labels_or_weights(ax):
    plot.ellipses(G, labels=["b", "a", "b", "c"])
    plot.ellipses(G, weights=[1, 2, 3, 4], cmap="gray")
    ax.figure.canvas.draw()
    labelled, weighted = (shapes.get_facecolor() for shapes in ax.collections)
    assert_array_equal(labelled[0], labelled[2])
    assert len(np.unique(labelled, axis=0)) == 3
    assert_allclose(weighted[:, 0], [0, 1 / 3, 2 / 3, 1], atol=0.01)


def test_singular_and_empty_batches_are_drawn(ax):
    plot.ellipses(G[:0])
    plot.ellipses(([0, 0], np.ones((2, 2))))
    ax.figure.canvas.draw()
    assert_allclose(ax.dataLim.extents, [-2, -2, 2, 2])


def test_a_geodesic_is_a_trail_of_ellipses(ax):
    plot.geodesic(G[0], G[1], "hilbert", steps=4, coordinates=(1, 2))
    assert_allclose(ax.collections[0].get_offsets(), gg.geodesic(G[0], G[1], np.arange(5) / 4, "hilbert").means[:, 1:])
    assert_allclose(ax.lines[0].get_xydata()[[0, -1]], G.means[:2, 1:])


def test_density_is_the_marginal(ax):
    mixture = gg.Mixture([1, 3, 0, 0], G)
    plot.density(mixture, coordinates=(0, 2), extent=(0, 2, -4, 0), resolution=2, log=True)
    parts = [multivariate_normal(g.means[::2], g.covariances[::2, ::2]).pdf([1.5, -3]) for g in G[:2]]
    assert_allclose(ax.images[0].get_array()[0, 1], np.log(np.dot([0.25, 0.75], parts)))
    image = plot.density(mixture).images[1]
    left, right, bottom, top = image.get_extent()
    assert_allclose(image.get_array().mean() * (right - left) * (top - bottom), 1, atol=0.006)


@pytest.mark.parametrize(
    "options",
    [{"coordinates": (0, 3)}, {"coordinates": (1, 1)}, {"labels": [1]}, {"labels": 0, "weights": 0}, {"deviations": 0}],
)
def test_refusals(ax, options):
    with pytest.raises(ValueError, match="expected"):
        plot.ellipses(G, **options)
