"""gaussgeo.plot, judged by the pixels it draws."""

import gaussgeo as gg
import matplotlib.pyplot as plt
import numpy as np
import pytest
from gaussgeo import plot
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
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


def pixel_masses(image):
    left, right, bottom, top = image.get_extent()
    return np.asarray(image.get_array()) * abs((right - left) * (top - bottom)) / image.get_array().size


def exact_masses(mean, covariance, edges):
    """Integrates the conditional distribution function of y over many narrow strips of x."""
    strips = np.linspace(edges[0], edges[-1], 2000 * (len(edges) - 1) + 1)
    masses = np.diff(norm.cdf(strips, mean[0], np.sqrt(covariance[0, 0])))
    slope = covariance[0, 1] / covariance[0, 0]
    centres = mean[1] + slope * ((strips[1:] + strips[:-1]) / 2 - mean[0])
    rows = np.diff(norm.cdf(edges[:, None], centres, np.sqrt(covariance[1, 1] - slope * covariance[0, 1])), axis=0)
    return (rows * masses).reshape(len(edges) - 1, -1, 2000).sum(axis=2)


@pytest.mark.parametrize("size", [0.05, 0.4, 1.5, 2.6, 5])
@pytest.mark.parametrize(("correlation", "tolerance"), [(0, 1e-4), (-0.8, 1e-4), (0.9999, 1e-2)])
def test_each_pixel_holds_its_share_of_the_mass(ax, size, correlation, tolerance):
    mean = np.array([5.02, 6.97])
    covariance = size**2 * np.array([[1, 1.5 * correlation], [1.5 * correlation, 2.25]])
    plot.density(gg.Mixture([3], (mean, covariance)), extent=(0, 12, 0, 12), resolution=12)
    expected = exact_masses(mean, covariance, np.arange(13.0))
    assert_allclose(pixel_masses(ax.images[0]), expected, rtol=0, atol=tolerance * expected.max())


def test_density_is_the_marginal(ax):
    mixture = gg.Mixture([1, 3, 0, 0], G)
    plot.density(mixture, coordinates=(0, 2), extent=(-2, 2, 2, -2), resolution=4, log=True)
    parts = [exact_masses(g.means[::2], g.covariances[::2, ::2], np.arange(-2.0, 3)) for g in G[:2]]
    assert_allclose(np.exp(ax.images[0].get_array()[::-1]), 0.25 * parts[0] + 0.75 * parts[1], atol=1e-5)
    assert_allclose(pixel_masses(plot.density(mixture).images[1]).sum(), 1, atol=0.006)


@pytest.mark.parametrize("signs", [(-1, 1), (1, -1), (-1, -1)])
def test_the_signs_of_a_factor_make_no_difference(ax, signs):
    factor = np.array([[2, 0], [1, 0.5]])
    for own in factor, factor * signs:
        plot.density(gg.Mixture([1], gg.Gaussians.from_cholesky([[0, 0]], own)), extent=(-4, 4, -4, 4), resolution=20)
    assert_allclose(ax.images[1].get_array(), ax.images[0].get_array(), atol=1e-14)


@pytest.mark.parametrize("resolution", [199, 200, 201])
def test_every_narrow_or_singular_component_lights_a_pixel(ax, rng, resolution):
    means = rng.uniform(1, 999, (30, 2))
    covariances = np.resize([1e-8 * np.eye(2), np.zeros((2, 2)), np.full((2, 2), 1e-8)], (30, 2, 2))
    plot.density(gg.Mixture(np.ones(30), (means, covariances)), extent=(0, 1000, 0, 1000), resolution=resolution)
    counts = np.histogram2d(*means.T, resolution, [[0, 1000]] * 2)[0].T
    assert_allclose(pixel_masses(ax.images[0]), counts / 30, atol=1e-12)


def test_a_line_keeps_its_mass_at_any_zoom(ax):
    line = gg.Mixture([1], gg.Gaussians.from_cholesky([0, 0], [[1, 0], [1e9, 0]]))
    plot.density(line, extent=(-1, 2, -1, 1), resolution=10)
    assert_allclose(pixel_masses(ax.images[0])[:, 3], 2e-10 * norm.pdf(0), rtol=1e-2)


@pytest.mark.parametrize("mixture", [gg.Mixture.empty(3), gg.Mixture(np.zeros(4), G)], ids=["empty", "weightless"])
def test_no_weight_is_drawn_as_zeros(ax, mixture):
    assert_array_equal(plot.density(mixture, extent=(0, 1, 0, 1), resolution=3).images[0].get_array(), np.zeros((3, 3)))
    assert np.isfinite(plot.density(mixture, coordinates=0, extent=(0, 1), log=True).lines[0].get_ydata()).all()
    for extent in (None, (0, 0, 0, 1)):
        with pytest.raises(ValueError, match="extent"):
            plot.density(mixture, extent=extent)


def test_errors_name_what_was_passed(ax):
    g = gg.Gaussians([[0, 0], [np.nan, 0]], np.eye(2))
    for draw in (plot.density, plot.ellipses):
        with pytest.raises(gg.InvalidGaussianError, match=r"^components\[1\]"):
            draw(gg.Mixture([1, 1], g))
    with pytest.raises(gg.InvalidGaussianError, match=r"^g\[1\]"):
        plot.ellipses(g)


def test_the_logarithm_is_clipped(ax):
    far_apart = gg.Mixture([1, 1], gg.Gaussians([[0, 0], [1000, 1000]], np.eye(2)))
    assert_allclose(np.ptp(plot.density(far_apart, log=True, decades=3).images[0].get_array()), np.log(1000))


def test_one_coordinate_is_a_curve(ax):
    plot.density(gg.Mixture([1, 3], gg.Gaussians([[0], [2.5]], [[[1]], [[1e-9]]])), extent=(-1, 3), resolution=4)
    expected = np.diff(norm.cdf(np.arange(-1, 4))) / 4 + [0, 0, 0, 0.75]
    assert_allclose(ax.lines[0].get_xydata().T, [[-0.5, 0.5, 1.5, 2.5], expected])
    x, y = plot.density(gg.Mixture([1], G[0]), coordinates=2).lines[1].get_data()
    assert_allclose(y, norm.pdf(x, G.means[0, 2], np.sqrt(G.variances[0, 2])), rtol=1e-3)


def test_a_mixture_fades_by_weight_and_its_heaviest_is_on_top(ax):
    mixture = gg.Mixture([4, 1, 0, 2], G)
    colours = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])
    plot.ellipses(mixture, fc=colours, alpha=0.8)
    plot.ellipses(mixture, labels=[0, 1, 1, 1], ec=(0, 0, 1, 1))
    plot.ellipses(mixture[:0])
    plot.ellipses(0 * mixture)
    ax.figure.canvas.draw()
    coloured, labelled = ax.collections[:2]
    assert_array_equal(coloured.get_offsets(), G.means[[2, 1, 3, 0], :2])
    assert_allclose(coloured.get_facecolor(), np.c_[colours[[2, 1, 3, 0]], [0, 0.2, 0.4, 0.8]])
    assert_array_equal(labelled.get_array(), [1, 1, 1, 0])
    assert_array_equal(labelled.get_edgecolor()[-1, :3], [0, 0, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"coordinates": (0, 1, 2)},
        {"extent": (0, 1)},
        {"extent": (0, 0, 0, 1)},
        {"extent": (0, np.nan, 0, 1)},
        {"decades": 0},
    ],
)
def test_refusals_of_density(ax, options):
    with pytest.raises(ValueError, match="expected"):
        plot.density(gg.Mixture(np.ones(4), G), **options)


@pytest.mark.parametrize(
    "options",
    [{"coordinates": (0, 3)}, {"coordinates": (1, 1)}, {"labels": [1]}, {"labels": 0, "weights": 0}, {"deviations": 0}],
)
def test_refusals(ax, options):
    with pytest.raises(ValueError, match="expected"):
        plot.ellipses(G, **options)
