"""Seeded arguments for the stress tests: valid ones in every form, and hostile ones."""

import gaussgeo as gg
import numpy as np

ODDITIES = (np.nan, np.inf, -np.inf, 0.0, -1.0, 5e-324, 1e-300, 1e300, -1.7e308)


class Valid:
    """Arguments that the manual accepts, and whose answers doubles can hold."""

    COUNTS = (1, 2, 3, 5, 9, 9, 17, 40)
    UNIT_EXPONENTS = (0, 0, 0, -3, 3, -8, 8, -60, 60)
    # Of the ratio between the longest and the shortest axis of one Gaussian.
    DECADES = (0, 0, 1, 2, 3)
    # The spread of the means, in units.
    REACHES = (0, 1e-9, 1, 1, 1, 30, 1e3, 1e6)
    TIMES = (0.5, (0, 1), (1e-300, 0.3, 1 - 1e-16), ((0.1, 0.9),), ())

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.d = self.pick([1, 2, 2, 3, 3, 3, 4, 6, 11])
        self.n = self.pick(self.COUNTS)
        self.unit = 10.0 ** self.pick(self.UNIT_EXPONENTS)
        self.decades = self.pick(self.DECADES)
        self.origin = self.pick([0, 0, 0, 1e7])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def rarely(self):
        return self.rng.uniform() < 0.02

    def held(self, array):
        """The same values, as a user might hold them."""
        array = np.array(array, float)
        return self.pick([array, array, array.copy("F"), array.astype(">f8"), array.astype("g"), array.tolist()])

    def array(self, *shape, unit=1.0):
        return self.held(self.rng.normal(size=shape) * unit)

    def number(self, *usual):
        return self.pick(usual)

    def k(self):
        return self.number(1, min(2, self.n), min(3, self.n), self.n)

    def sizes(self):
        return self.pick([self.unit] * 3 + [self.unit * 10 ** self.rng.uniform(-1, 1, (self.n, 1, 1))])

    def shapes(self):
        """Lower triangular matrices with condition numbers below about 10."""
        below = np.tril(self.rng.normal(size=(self.n, self.d, self.d)), -1) / np.sqrt(self.d)
        return below + np.eye(self.d) * self.rng.uniform(1, 2, (self.n, self.d, 1))

    def roots(self):
        grading = 10 ** (self.rng.uniform(-1, 0, (self.n, self.d, 1)) * self.decades)
        return self.shapes() * self.pick([grading, grading.swapaxes(1, 2)]) * self.sizes()

    def matrices(self):
        roots = self.roots()
        return self.held(roots @ roots.swapaxes(1, 2))

    def precisions(self):
        roots = self.roots() / self.unit / self.unit
        return self.held(roots @ roots.swapaxes(1, 2))

    def embeddings(self):
        self.d += 1
        return self.matrices()

    def means(self):
        spread = self.rng.normal(size=(self.n, self.d)) * self.pick(self.REACHES)
        return self.held((self.origin + spread) * self.unit)

    def gaussians(self):
        means = self.means()
        g = self.pick(
            [
                lambda: gg.Gaussians(means, self.matrices()),
                lambda: gg.Gaussians(means, self.matrices()).regularized(),
                lambda: gg.Gaussians.from_precision(means, self.precisions()),
                lambda: gg.Gaussians.from_cholesky(means, self.held(self.roots())),
                lambda: gg.Gaussians.from_diagonal(means, self.held(np.sum(self.roots() ** 2, axis=2))),
            ]
        )()
        with_repeats = g.shape == (self.n,) and self.n > 1 and self.rng.uniform() < 0.1
        return g[self.rng.integers(2, size=self.n)] if with_repeats else g

    def spatial_gaussians(self):
        self.d = 3
        return self.gaussians()

    def singular_gaussians(self):
        """With a constant coordinate, or of a lower rank down to zero."""
        lost = np.arange(self.d) >= self.rng.integers(self.d)
        roots = self.roots() * ~self.pick([lost, lost[:, None]])
        return gg.Gaussians(self.means(), self.held(roots @ roots.swapaxes(1, 2)))

    def singular_mixture(self):
        return gg.Mixture(self.weights(), self.singular_gaussians())

    def pair(self):
        return self.gaussians(), self.gaussians()

    def splats(self):
        scales = self.held(self.unit * 10 ** self.rng.uniform(-8, 0, (self.n, 3)))
        means = self.array(self.n, 3, unit=self.unit)
        return gg.Gaussians.from_scale_rotation(means, scales, self.array(self.n, 4, unit=self.unit))

    def gaussians_and_velocities(self):
        """The speeds are up to about 5, in each Gaussian's own frame."""
        roots = self.roots()
        steps = self.rng.normal(size=(self.n, self.d, self.d + 1)) * self.pick([0, 1e-9, 1, 3]) / self.d
        half = roots @ steps[..., 1:] @ roots.swapaxes(1, 2)
        velocities = self.held((roots @ steps)[..., 0]), self.held(half + half.swapaxes(1, 2))
        return gg.Gaussians.from_cholesky(self.means(), roots), velocities

    def times(self):
        return self.held(self.pick(self.TIMES))

    def weights(self):
        weights = 10 ** (self.rng.uniform(-1, 0, self.n) * self.pick([0, 1, 30])) * self.pick([1, 1e-100, 1e100])
        kept = self.rng.uniform(size=self.n) < self.pick([1, 1, 0.5])
        return self.held(weights * (kept if kept.any() else 1))

    def mixture(self):
        return gg.Mixture(self.weights(), self.gaussians())

    def densities(self):
        """Two mixtures whose densities, which scale as unit⁻ᵈ, fit in a double."""
        self.unit = np.clip(self.unit, 1e-20, 1e20)
        return self.mixture(), self.mixture()

    def method(self):
        return self.pick([("merge", "kl"), ("merge", "l2"), ("kmeans", None), ("kmedoids", None), ("kcenter", None)])


class Hostile(Valid):
    """Extreme magnitudes, and now and then a wrong value, type or shape. Only now and then, so that kernels run."""

    COUNTS = (0, *Valid.COUNTS)
    UNIT_EXPONENTS = (0, 0, 0, 0, -3, 3, -8, 8, -60, 60, -140, 140, -155, 153)
    DECADES = (0, 0, 0, 1, 2, 5, 9)
    REACHES = (0, 1e-9, 1, 1, 1, 1e3, 1e9, 1e100)
    TIMES = (*Valid.TIMES, ((-1, 2),), 1e3)

    def held(self, array):
        array = np.array(array, float)
        if array.size and self.rarely():
            array.flat[self.rng.integers(array.size)] = self.pick(ODDITIES)
        if self.rarely():
            array = array.astype(self.pick(["f2", "f4", ">f8", "g", "i1", "u8", "?", "c16", "O", "U5"]))
        if array.ndim and self.rarely():
            return self.pick([array.T, array[None], array[..., 1:], array.ravel(), array.tolist(), None])
        return array

    def number(self, *usual):
        return self.pick([*ODDITIES, -1, 0, 2**70, None, "1"] if self.rarely() else usual)

    def k(self):
        return self.number(1, 2, 3, self.n)

    def sizes(self):
        unrelated = [10.0 ** self.pick(self.UNIT_EXPONENTS), 10 ** self.rng.uniform(-9, 9, (self.n, 1, 1))]
        return self.pick([self.unit] * 3 + unrelated) * (not self.rarely())

    def shapes(self):
        return np.tril(self.rng.normal(size=(self.n, self.d, self.d))) + 2 * np.eye(self.d)

    def precisions(self):
        return self.matrices()

    def embeddings(self):
        return self.matrices()

    def spatial_gaussians(self):
        return self.gaussians()

    def gaussians_and_velocities(self):
        unit = self.unit * self.pick([0, 1e-9, 1, 1, 1e3])
        square = self.rng.normal(size=(self.n, self.d, self.d)) * unit * self.unit
        return self.gaussians(), (self.array(self.n, self.d, unit=unit), self.held(square + square.swapaxes(1, 2)))

    def weights(self):
        weights = 10 ** (self.rng.uniform(-1, 0, self.n) * self.pick([0, 1, 30, 300])) * self.pick([1, 1e-300, 1e300])
        return self.held(weights * (self.rng.uniform(size=self.n) < self.pick([1, 1, 0.5])))

    def densities(self):
        return self.mixture(), self.mixture()
