"""Merging, refinement and quantization."""

import itertools

import gaussgeo as gg
import mpmath
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from support import DENSE, assert_same, blobs, random_gaussians, scaled
from test_mixture import random_mixture

METHODS = [
    {},
    {"refine": False},
    {"metric": "l2"},
    {"method": "kmeans"},
    {"method": "kmedoids", "metric": "hilbert"},
    {"method": "kcenter"},
]


def parts(mix):
    return list(zip(mix.weights, mix.components.means, mix.components.covariances, strict=True))


def merged(*group):
    total = sum(w for w, _, _ in group)
    mean = sum(w / total * m for w, m, _ in group)
    return total, mean, sum(w / total * (c + np.outer(m - mean, m - mean)) for w, m, c in group)


def runnalls(a, b):
    return sum(sign * w * np.linalg.slogdet(c)[1] for sign, (w, _, c) in [(0.5, merged(a, b)), (-0.5, a), (-0.5, b)])


def squared_error(a, b):
    w, m, c = merged(a, b)
    terms = [a, b, (-w, m, c)]
    return sum(v * w * multivariate_normal.pdf(m, n, c + d) for v, m, c in terms for w, n, d in terms)


def plain_greedy(mix, cost):
    """The children and the cost of each merge, and every node."""
    nodes = [(w / mix.weights.sum(), m, c) for w, m, c in parts(mix)]
    pairs = {(i, j): cost(nodes[i], nodes[j]) for i, j in itertools.combinations(range(len(nodes)), 2)}
    free, children, costs = set(range(len(nodes))), [], []
    while pairs:
        best = min(pairs, key=pairs.get)
        children.append(best), costs.append(pairs[best]), nodes.append(merged(*(nodes[i] for i in best)))
        free -= set(best)
        pairs = {pair: value for pair, value in pairs.items() if free.issuperset(pair)}
        pairs |= {(i, len(nodes) - 1): cost(nodes[i], nodes[-1]) for i in free}
        free.add(len(nodes) - 1)
    return children, costs, nodes


def assert_same_moments(mix, original, tolerance=1e-12):
    (weight, *found), (total, *expected) = merged(*parts(mix)), merged(*parts(original))
    assert weight == pytest.approx(total, rel=1e-13, abs=0)
    assert_same(gg.Gaussians(*found), gg.Gaussians(*expected), tolerance)


@pytest.mark.parametrize(("n", "d"), [(90, 1), (90, 2), (50, 3), (50, 4), (40, 5), (40, 6), (35, 11), (9, DENSE)])
def test_merging_equals_plain_runnalls(n, d, rng):
    g, sizes = random_gaussians(n, d, spread=15), 10 ** rng.uniform(-1, 1, (n, 1, 1))
    mix = gg.Mixture(10 ** rng.uniform(-3, 1, n), (g.means, g.covariances * sizes))
    (children, costs, nodes), tree = plain_greedy(mix, runnalls), mix.merge_tree()
    np.testing.assert_array_equal(tree.children, children)
    np.testing.assert_allclose(tree.costs, costs, rtol=1e-8)

    result = mix.simplify(5, refine=False)
    np.testing.assert_array_equal(result.labels, tree.cut(5).labels)
    left = sorted((nodes[i] for i in set(range(2 * n - 5)) - set(np.ravel(children[: n - 5]))), key=lambda x: x[0])
    (weights, *expected), order = zip(*left, strict=True), np.argsort(result.mixture.weights)
    np.testing.assert_allclose(result.mixture.weights[order] / mix.weights.sum(), weights, rtol=1e-13)
    assert_same(result.mixture.components[order], gg.Gaussians(*expected), 1e-12)


def test_merging_is_greedy_over_200_decades_of_weight(rng):
    def merged(first, second):
        (v, m, c), (w, n, d) = first, second
        p, q = v / (v + w), w / (v + w)
        variance = p * c + q * d + p * q * (m - n) ** 2
        return v * mpmath.log(variance / c) + w * mpmath.log(variance / d), (v + w, p * m + q * n, variance)

    weights, means, variances = 10 ** rng.uniform(-200, 0, 40), rng.normal(size=40), rng.uniform(0.1, 1, 40)
    tree = gg.Mixture(weights, gg.Gaussians.from_diagonal(means[:, None], variances[:, None])).merge_tree()
    with mpmath.workdps(230):
        nodes = {i: tuple(map(mpmath.mpf, node)) for i, node in enumerate(zip(weights, means, variances, strict=True))}
        costs = {(i, j): merged(nodes[i], nodes[j])[0] for j in nodes for i in range(j)}
        for new, (i, j) in enumerate(tree.children.tolist(), 40):
            assert (i, j) == min(costs, key=costs.get)
            node = merged(nodes.pop(i), nodes.pop(j))[1]
            costs = {pair: cost for pair, cost in costs.items() if not {i, j} & set(pair)}
            costs |= {(old, new): merged(nodes[old], node)[0] for old in nodes}
            nodes[new] = node


@pytest.mark.parametrize("d", [1, 3, 4])
def test_l2_merging_equals_plain_greedy(d):
    mix = random_mixture(19, d, spread=8)
    (children, costs, _), tree = plain_greedy(mix, squared_error), mix.merge_tree("l2")
    np.testing.assert_array_equal(tree.children, children)
    np.testing.assert_allclose(tree.costs, costs, rtol=1e-6)


@pytest.mark.parametrize(("ratio", "gap"), [(1e-7, 2), (1e-30, 2), (1e-100, 1e3), (1e-20, 1e11)])
def test_costs_keep_their_digits_when_weights_differ_greatly(ratio, gap):
    mix = gg.Mixture([1, ratio], gg.Gaussians([[0], [gap]], [[[1]], [[3]]]))
    with mpmath.workdps(300):
        b = mpmath.mpf(ratio) / (1 + mpmath.mpf(ratio))
        variance = 1 + 2 * b + b * (1 - b) * mpmath.mpf(gap) ** 2
        terms = [(1 - b, 0, 1), (b, gap, 3), (-1, b * gap, variance)]
        l2 = sum(v * w * mpmath.npdf(m, n, mpmath.sqrt(c + d)) for v, m, c in terms for w, n, d in terms)
        kl = (mpmath.log(variance) - b * mpmath.log(3)) / 2
    np.testing.assert_allclose(mix.merge_tree().costs, float(kl), rtol=1e-13)
    np.testing.assert_allclose(mix.merge_tree("l2").costs, float(l2), rtol=1e-3)


@pytest.mark.parametrize("how", METHODS, ids=str)
@pytest.mark.parametrize("k", [1, 7, 59])
def test_every_method_keeps_the_moments(how, k, rng):
    mix = random_mixture(60, 3)
    mix.weights[rng.random(60) < 0.4] = 0
    result = mix.simplify(k, rng=0, **how)
    assert len(result.mixture) == k
    assert set(result.labels) == set(range(k))
    assert_same_moments(result.mixture, mix)
    if not result.refined:
        np.testing.assert_allclose(result.mixture.weights, np.bincount(result.labels, mix.weights), rtol=1e-14)


@pytest.mark.parametrize("how", METHODS, ids=str)
def test_hard_inputs(how, rng):
    g = random_gaussians(300, 2, spread=9)
    far = gg.Mixture(10 ** rng.uniform(-300, 0, 300), (g.means + 1e7, g.covariances))
    assert_same_moments(far.simplify(9, rng=0, **how).mixture, far, 1e-8)
    duplicates = gg.Mixture(rng.random(700), g[np.zeros(700, int)])
    assert_same(duplicates.simplify(9, rng=0, **how).mixture.components, g[[0] * 9], 1e-12)
    whole = far.simplify(301, **how)
    np.testing.assert_array_equal(whole.labels, range(300))
    np.testing.assert_array_equal(whole.mixture.weights, far.weights)
    assert_same(whole.mixture.components, far.components)


@pytest.mark.parametrize("refine", [False, True])
def test_thin_factors_stay_thin(refine, rng):
    flat, quaternion = random_mixture(80, 2, spread=5), [0.3, -0.5, 0.7, 0.4]
    axes = gg.Gaussians.from_scale_rotation([0, 0, 0], [1, 1, 1], quaternion)._packed[1]
    splats = gg.Gaussians.from_scale_rotation(flat.components.means @ axes[:, :2].T, [1, 1, 1e-8], quaternion)
    mix = gg.Mixture(flat.weights, splats)
    result = mix.simplify(6, refine=refine, rng=0)
    assert result.refined == refine
    np.testing.assert_allclose(
        result.mixture.components.to_scale_rotation()[0][:, 2], 1e-8, rtol=0.1 if refine else 1e-6
    )
    assert gg.mixture_kl(mix, result.mixture, rng=0)[0] < 0.2


@pytest.mark.parametrize("units", [1e-60, 1e60, [1e-6, 1, 1e6]])
def test_units_make_no_difference(units):
    mix = random_mixture(900, 3, spread=20)
    other = gg.Mixture(mix.weights * 1e-200, scaled(mix.components, units))
    for cost in "kl", "l2":
        trees = [each.merge_tree(cost, exact=False) for each in (mix, other)]
        np.testing.assert_array_equal(trees[0].children, trees[1].children)
    found, expected = (each.simplify(9, rng=0).mixture.components for each in (other, mix))
    assert_same(found, scaled(expected, units), 1e-9)


def test_weightless_components_join_their_own_kind():
    g, groups = blobs(5, 20, 3)
    result = gg.Mixture(np.arange(100) >= 40, g).simplify(5, refine=False)
    np.testing.assert_array_equal(result.labels, groups)


def test_refinement_helps_or_is_dropped():
    for n, k, d in [(200, 8, 2), (200, 20, 5), (4000, 300, 2)]:
        mix = random_mixture(n, d, spread=6 * k ** (1 / d))
        plain, refined = (mix.simplify(k, refine=refine, rng=0) for refine in (False, True))
        assert refined.refined
        assert not plain.refined
        before, after = (gg.mixture_kl(mix, result.mixture, 50_000, rng=1)[0] for result in (plain, refined))
        assert after < before
        assert_same_moments(refined.mixture, mix)
    exact = gg.Mixture(np.ones(12), random_gaussians(4, 2)[np.arange(12) % 4])
    assert not exact.simplify(4, rng=0).refined


def test_local_search_is_nearly_as_good_as_exact():
    mix = random_mixture(4000, 3, spread=25)
    exact, local = (mix.merge_tree(exact=exact) for exact in (True, False))
    for k in 2000, 400, 40:
        best, found = (gg.mixture_kl(mix, tree.cut(k).mixture, rng=0)[0] for tree in (exact, local))
        assert found < 1.1 * best


@pytest.mark.parametrize("cost", ["kl", "l2"])
def test_distant_groups_end_in_one_tree(cost):
    g, groups = blobs(7, 3000, 3)
    mix = gg.Mixture(np.ones(len(g)), g)
    tree = mix.merge_tree(cost)
    np.testing.assert_array_equal(np.sort(tree.children, axis=None), range(2 * len(g) - 2))
    np.testing.assert_array_equal(tree.cut(7).labels, groups)
    assert_same_moments(tree.cut(1).mixture, mix)


def test_threads_make_no_difference():
    mix = random_mixture(12_000, 3, spread=40)
    one, many = (mix.simplify(280, rng=0, workers=workers) for workers in (1, 3))
    assert one.refined
    np.testing.assert_array_equal(one.labels, many.labels)
    assert_same(one.mixture.components, many.mixture.components)


def test_a_tree_outlives_changes_to_its_input():
    mix = random_mixture(20, 2)
    tree, expected = mix.merge_tree(), mix.simplify(3, refine=False)
    mix.components.means[:] = 0
    assert_same(tree.cut(3).mixture.components, expected.mixture.components)
    assert len(random_mixture(1, 2).merge_tree().cut(1).mixture) == 1


def test_average(rng):
    g, groups = blobs(3, 10, 2)
    weights, attributes = rng.random(30) * (groups > 0), rng.normal(size=(30, 2, 4))
    result = gg.Mixture(weights, g).simplify(3, "kcenter", rng=0)
    for group, label in enumerate(result.labels[:3]):
        expected = np.average(attributes[groups == group], 0, weights[groups == group] if group else None)
        np.testing.assert_allclose(result.average(attributes)[label], expected, rtol=1e-12)


@pytest.mark.parametrize("method", ["merge", "kmeans", "kmedoids", "kcenter"])
def test_quantize(method):
    mixtures = [random_mixture(n, 2, seed=n) for n in (5, 12, 1, 20)]
    result = gg.quantize(iter(mixtures), 6, method, rng=0)
    assert result.weights.shape == (4, 6)
    for mix, labels, row in zip(mixtures, result.labels, result.weights, strict=True):
        np.testing.assert_allclose(row, np.bincount(labels, mix.weights, 6), rtol=1e-14)
    pool = gg.Mixture(np.concatenate([m.weights for m in mixtures]), gg.concatenate(m.components for m in mixtures))
    if method == "kcenter":
        distances = gg.distance(pool.components, result.codebook[np.concatenate(result.labels)])
        assert result.radius == pytest.approx(distances.max(), rel=1e-9)
    else:
        assert result.radius is None
        assert_same_moments(gg.Mixture(result.weights.sum(0), result.codebook), pool)
    assert_same(gg.quantize(mixtures, 100, method).codebook, pool.components)
