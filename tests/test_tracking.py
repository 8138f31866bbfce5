"""A mixture as a filter holds it: a container that is scaled, joined, merged and reduced."""

import pickle

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DENSE, TESTS, random_gaussians


def random_mixture(n, d, seed=0):
    return gg.Mixture(np.random.default_rng(seed).exponential(size=n), random_gaussians(n, d, seed, 3.0))


def plain_reduction(mix, prune, gate, cap):
    """The leader and the members of each result, by table II of Vo and Ma (2006)."""
    weights, means, precisions = mix.weights, mix.components.means, np.linalg.inv(mix.components.covariances)
    left, groups = np.flatnonzero(weights > prune), []
    while len(left):
        leader = left[weights[left].argmax()]
        offsets = means[left] - means[leader]
        near = np.einsum("ni,nij,nj->n", offsets, precisions[left], offsets) <= gate
        groups.append((leader, left[near]))
        left = left[~near]
    return sorted(groups, key=lambda group: (-weights[group[1]].sum(), group[0]))[:cap]


def assert_has_the_moments(merged, members):
    shares, g = members.weights / members.weights.sum(), members.components
    mean = shares @ g.means
    covariance = np.tensordot(shares, g.covariances, 1) + (shares * (g.means - mean).T) @ (g.means - mean)
    assert_allclose(merged.weights, [members.weights.sum()], rtol=1e-14)
    assert_allclose(merged.components.means[0], mean, atol=1e-12)
    assert_allclose(merged.components.covariances[0], covariance, atol=1e-11)


@pytest.mark.parametrize("d", [1, 2, 4, 6, 13, DENSE])
@pytest.mark.parametrize(("n", "prune", "cap"), [(1, 0, None), (16, 0, None), (33, 0.2, 3), (150, 0.1, None)])
def test_reduce_follows_vo_and_ma(d, n, prune, cap):
    mix, gate = random_mixture(n, d, n), {1: 0.5, 2: 2, 4: 8}.get(d, 22)
    result, groups = mix.reduce(prune, gate, cap), plain_reduction(mix, prune, gate, cap)
    labels = np.full(n, -1)
    for label, (merged, (_, members)) in enumerate(zip(result.mixture, groups, strict=True)):
        labels[members] = label
        assert_has_the_moments(merged, mix[members])
    assert_array_equal(result.labels, labels)
    assert_array_equal(result.leaders, [leader for leader, _ in groups])
    assert_allclose(result.average(mix.components.means), result.mixture.components.means, atol=1e-12)


def test_ties_and_the_edges_of_both_thresholds():
    mix = gg.Mixture([0.5, 1, 1, 1, 2], gg.Gaussians([[0], [0], [2], [4], [50]], [[1]]))
    result = mix.reduce(prune=0.5, gate=4)
    assert (result.labels.tolist(), result.leaders.tolist()) == ([-1, 0, 0, 2, 1], [1, 4, 3])
    assert len(mix.reduce(gate=np.inf).mixture) == 1


@pytest.mark.parametrize("d", [3, 10])
def test_every_form_reduces_alike(d, rng):
    weights, means, variances = rng.random(60), rng.normal(size=(60, d)), rng.uniform(1, 2, d)
    full = gg.Mixture(weights, (means, np.tile(np.diag(variances), (60, 1, 1)))).reduce(0.1, d)
    builders = {gg.Gaussians: 1, gg.Gaussians.from_precision: -1, gg.Gaussians.from_cholesky: 0.5}
    forms = [build(means, np.diag(variances**power)) for build, power in builders.items()]
    for g in [*forms, gg.Gaussians.from_diagonal(means, variances)]:
        result = gg.Mixture(weights, g).reduce(0.1, d)
        assert_array_equal(result.labels, full.labels)
        assert_allclose(result.mixture.components.covariances, full.mixture.components.covariances, atol=1e-12)


def test_thin_rotated_components_stay_as_they_are(rng):
    g = gg.Gaussians.from_scale_rotation(100 * rng.normal(size=(20, 3)), [1, 1e-2, 1e-8], rng.normal(size=(20, 4)))
    result = gg.Mixture(rng.random(20), g).reduce()
    assert_allclose(gg.distance(result.mixture.components[result.labels], g), 0, atol=1e-6)


def test_only_what_is_kept_must_be_valid():
    mix = random_mixture(40, 2)
    mix.weights[[0, 7]] = 1e-9
    mix.components.covariances[[0, 7]] = np.nan
    labels = np.where(mix.weights > 1e-5, 0, -1)
    assert_array_equal(mix.reduce().labels < 0, labels < 0)
    assert_has_the_moments(mix.merge(labels).mixture, mix[labels == 0])
    mix.components.means[20] = np.inf
    for call in mix.reduce, lambda: mix.merge(labels):
        with pytest.raises(gg.InvalidGaussianError) as caught:
            call()
        assert (caught.value.index, caught.value.count) == (20, 1)


def test_merge_takes_gaps_and_singular_components(rng):
    mix, labels = random_mixture(50, 3), rng.choice([-1, 3, 10**12, 40], 50)
    mix.components.covariances[labels == 40] = 0
    result = mix.merge(labels)
    for rank, label in enumerate([3, 40, 10**12]):
        assert_array_equal(result.labels == rank, labels == label)
        assert_has_the_moments(result.mixture[rank], mix[labels == label])
        assert result.leaders[rank] == np.argmax(mix.weights * (labels == label))


def test_indexing_sums_and_scaling(rng):
    p, q, x = random_mixture(5, 2, 1), random_mixture(3, 2, 2), rng.normal(size=(9, 2))

    def intensity(mix):
        return mix.weights.sum() * np.exp(mix.logpdf(x))

    assert_allclose(intensity(np.float64(0.9) * p + q * 2), 0.9 * intensity(p) + 2 * intensity(q))
    assert_allclose(intensity(sum(p)), intensity(p))
    assert_allclose(intensity(np.array([0, 1, 0, 0, 1]) * p), intensity(p[[1, -1]]))
    assert_allclose(intensity(p[p.weights > 0.5] + p[p.weights <= 0.5]), intensity(p[::-1]))
    assert_array_equal(p[3].components.means, p.components.means[3:4])
    assert np.array([p, p, q], dtype=object).tolist() == [p, p, q]


def test_a_marginal_integrates_the_other_coordinates_out():
    mix, x, y = random_mixture(5, 2), np.linspace(-3, 3, 4), np.arange(-20, 20, 0.1)
    joint = np.exp(mix.logpdf(np.stack(np.meshgrid(y, x), axis=-1)))
    assert_allclose(np.exp(mix.marginal([1]).logpdf(x)), joint.sum(axis=1) * 0.1, rtol=1e-10)
    assert (len(mix[:0].marginal([1])), mix[:0].marginal([1]).dim) == (0, 1)


def test_a_univariate_density_takes_flat_points():
    mix, x = random_mixture(4, 1), np.linspace(-3, 3, 6)
    logs = mix.logpdf(x[:, None])
    assert logs.shape == (6,)
    assert_array_equal(mix.logpdf(x), logs)
    assert_array_equal(mix.logpdf(x.reshape(2, 3)), logs.reshape(2, 3))
    assert mix.logpdf(-3) == mix.logpdf([-3]) == logs[0]


DIAGONAL = gg.Mixture(np.ones(40), gg.Gaussians.from_diagonal(np.zeros((40, 10)), np.ones(10)))
WEIGHTLESS = pytest.mark.parametrize("mix", [gg.Mixture.empty(10), DIAGONAL[:0], 0 * DIAGONAL], ids=repr)


@WEIGHTLESS
def test_a_mixture_without_weight_is_a_container(mix):
    result = pickle.loads(pickle.dumps(0.5 * mix + mix)).reduce()
    assert (len(result.mixture), result.mixture.dim, result.leaders.shape) == (0, 10, (0,))
    assert result.average(np.ones((2 * len(mix), 3))).shape == (0, 3)
    assert mix.merge(np.zeros(len(mix))).mixture.weights.sum() == 0
    assert (mix + DIAGONAL).components._packed[2] == "diagonal"
    assert_array_equal(gg.quantize([mix, DIAGONAL], 1).weights, [[0], [40]])


@WEIGHTLESS
@pytest.mark.parametrize(
    "call",
    [
        lambda mix: mix.logpdf(np.zeros(10)),
        lambda mix: mix.responsibilities(np.zeros(10)),
        lambda mix: mix.sample(1),
        lambda mix: mix.simplify(2),
        lambda mix: mix.simplify(2, "kcenter"),
        lambda mix: mix.merge_tree(),
        lambda mix: mix.merge_tree(features=np.ones((len(mix), 2)), importance=np.ones(len(mix)), blur=1),
        lambda mix: mix.to_sklearn(),
        lambda mix: mix.reduce().error(),
        lambda mix: gg.quantize([mix], 2, "kcenter"),
        lambda mix: gg.mixture_kl(DIAGONAL, mix),
        lambda mix: gg.mixture_ise(mix, DIAGONAL),
        lambda mix: gg.mixture_cdist([DIAGONAL], [DIAGONAL, mix]),
        lambda mix: gg.mixture_geodesic(DIAGONAL, mix, 0.5),
    ],
)
def test_a_mixture_without_weight_has_no_density(mix, call):
    with pytest.raises(ValueError, match="positive total weight"):
        call(mix)


@pytest.mark.parametrize(
    "call",
    [
        lambda mix: mix + gg.Mixture.empty(3),
        lambda mix: -1 * mix[:0],
        lambda mix: np.nan * mix,
        lambda mix: [1, 2] * mix,
        lambda mix: mix * mix,
        lambda mix: mix[None],
        lambda mix: mix.merge([0, 1]),
        lambda mix: mix.merge([0, 0, 0, 0, -2]),
        lambda mix: mix.merge([0, 0, 0, 0, 0.5]),
        lambda mix: mix.reduce(prune=-1),
        lambda mix: mix.reduce(gate=np.nan),
        lambda mix: mix.reduce(max_components=0),
        lambda mix: mix.reduce().error("hilbert"),
    ],
)
def test_bad_arguments(call):
    with pytest.raises((TypeError, ValueError), match="expected"):
        call(random_mixture(5, 2))


def test_a_result_says_what_error_it_reached():
    mix = random_mixture(30, 2)
    tree = mix.merge_tree()
    results = [mix.reduce(0.3), mix.simplify(4, rng=0), pickle.loads(pickle.dumps(tree.cut(4)))]
    expected = [(gg.mixture_kl(mix, r.mixture, rng=1)[0], gg.mixture_ise(mix, r.mixture)) for r in results]
    mix.components.means[:] = 0
    assert [(r.error(rng=1), r.error("l2")) for r in results] == expected
    assert tree.cut(3)._original is tree.mixture


def test_an_old_result_has_leaders_but_no_error():
    old = pickle.loads((TESTS / "stored/6722741.pickle").read_bytes())["objects"]["simplified"]
    assert_array_equal(old.labels[old.leaders], np.arange(len(old.mixture)))
    with pytest.raises(ValueError, match="original mixture"):
        old.error()


def test_a_mixture_is_divided_and_merged_by_tags():
    mix = gg.Mixture([1, 1, 2], gg.Gaussians([[0], [9], [3]], [[1]]))
    assert_array_equal((mix / mix.weights.sum()).weights, [0.25, 0.25, 0.5])
    with pytest.raises(ZeroDivisionError):
        mix / 0
    merged = mix.merge(["tug", "ferry", "tug"])
    assert_array_equal(merged.labels, [1, 0, 1])
    assert_allclose(merged.mixture.components.means, [[9], [2]])
    assert_array_equal(mix.merge(np.array([7, -1, 7], object)).labels, [0, -1, 0])
    with pytest.raises((TypeError, ValueError), match="mask"):
        mix.merge(np.ma.array(["tug", "ferry", "tug"], mask=[0, 1, 0]))
