"""The cost of a merge, apart from what is merged."""

import itertools

import gaussgeo as gg
import mpmath
import numpy as np
import pytest
from scipy.linalg import block_diag
from support import DENSE, assert_same, random_gaussians
from test_mixture import random_mixture
from test_mixture_simplify import assert_same_moments, merged, parts, squared_error

COSTS = ["kl", "l2"]


def with_features(node, features):
    weight, mean, covariance = node
    return weight, np.r_[mean, features], block_diag(covariance, np.eye(len(features)))


def joined(a, b, d):
    """The merge, with the variances of the features set back to 1."""
    weight, mean, covariance = merged(a, b)
    return with_features((weight, mean[:d], covariance[:d, :d]), mean[d:])


def kl_cost(a, b, d, _):
    _, mean, covariance = joined(a, b, d)
    precision, total = np.linalg.inv(covariance), 0
    for w, m, c in a, b:
        ratio = precision @ c
        total += w / 2 * (np.trace(ratio) - len(m) - np.linalg.slogdet(ratio)[1] + (m - mean) @ precision @ (m - mean))
    return total


def l2_cost(a, b, d, usual_volume):
    weight, mean, covariance = joined(a, b, d)
    terms, error = [a, b, (-weight, mean, covariance)], 0
    for (v, m, c), (w, n, e) in itertools.product(terms, repeat=2):
        error += (
            v * w * np.exp(-(m - n) @ np.linalg.solve(c + e, m - n) / 2) / np.linalg.det(2 * np.pi * (c + e)) ** 0.5
        )
    excess = np.linalg.det(covariance) ** 0.5 / (usual_volume * max(100, 5**d))
    # Features alone do not lower the error.
    return error * (4 * np.pi) ** ((len(mean) - d) / 2) * max(1, excess)


def brute_force(mix, cost, features, importance, blur):
    d, n = mix.dim, len(mix)
    seen = zip(importance / importance.sum(), mix.components.means, mix.components.covariances, features, strict=True)
    nodes = {i: with_features((w, m, c + blur**2 * np.eye(d)), f) for i, (w, m, c, f) in enumerate(seen)}
    volumes = [np.linalg.det(c) ** 0.5 for _, _, c in nodes.values()]
    usual = list(np.maximum(volumes, np.sort(volumes)[n // 2]))
    pairs = {
        (i, j): cost(nodes[i], nodes[j], d, (usual[i] * usual[j]) ** 0.5) for i, j in itertools.combinations(nodes, 2)
    }
    children, costs = [], []
    for new in range(n, 2 * n - 1):
        i, j = min(pairs, key=pairs.get)
        children.append((i, j)), costs.append(pairs[i, j]), usual.append((usual[i] * usual[j]) ** 0.5)
        node = joined(nodes.pop(i), nodes.pop(j), d)
        pairs = {pair: value for pair, value in pairs.items() if not {i, j} & set(pair)}
        pairs |= {(old, new): cost(nodes[old], node, d, (usual[old] * usual[new]) ** 0.5) for old in nodes}
        nodes[new] = node
    return children, costs


@pytest.mark.parametrize(
    ("cost", "n", "d", "width", "blur"),
    [
        ("kl", 50, 1, 1, 0),
        ("kl", 50, 3, 3, 0.7),
        ("kl", 40, 3, 0, 2),
        ("kl", 35, 7, 9, 0.3),
        ("kl", 7, DENSE, 2, 0.5),
        ("l2", 25, 1, 2, 0.5),
        ("l2", 25, 3, 3, 0),
        ("l2", 20, 4, 0, 0.4),
    ],
)
def test_merges_equal_those_of_brute_force(cost, n, d, width, blur, rng):
    mix, features, importance = random_mixture(n, d, spread=8), rng.normal(size=(n, width)), rng.uniform(0.1, 3, n)
    children, costs = brute_force(mix, {"kl": kl_cost, "l2": l2_cost}[cost], features, importance, blur)
    tree = mix.merge_tree(cost, features, importance, blur)
    np.testing.assert_array_equal(tree.children, children)
    np.testing.assert_allclose(tree.costs, costs, rtol=1e-7)


@pytest.mark.parametrize("d", [1, 2, 3, 4])
def test_l2_charges_for_vast_merges(d):
    mix = random_mixture(16, d, spread=3000)
    children, costs = brute_force(mix, l2_cost, np.zeros((16, 0)), mix.weights, 0)
    tree = mix.merge_tree("l2")
    np.testing.assert_array_equal(tree.children, children)
    np.testing.assert_allclose(tree.costs, costs, rtol=1e-7)
    two = gg.Mixture([0.5, 0.5], gg.Gaussians(np.outer([0, 1e5], np.eye(d)[0]), np.eye(d)))
    assert two.merge_tree("l2").costs[0] == pytest.approx(squared_error(*parts(two)) * 5e4 / max(100, 5**d), rel=1e-6)


@pytest.mark.parametrize("d", [2, 3])
def test_l2_does_not_charge_components_for_being_broad_from_the_start(d):
    means = np.outer([0, 1e-3, 1e-2, 5, 9], np.eye(d)[0])
    mix = gg.Mixture(np.ones(5), gg.Gaussians(means, np.multiply.outer([1e-6] * 3 + [1, 1], np.eye(d))))
    np.testing.assert_array_equal(mix.simplify(4, "merge", "l2").labels, [0, 1, 2, 3, 3])


@pytest.mark.parametrize(("ratio", "gap"), [(1e-7, 2), (1e-30, 2), (1e-30, 1e20), (1e-9, 1e9)])
def test_features_keep_their_digits_when_weights_differ_greatly(ratio, gap):
    mix = gg.Mixture([1, ratio], gg.Gaussians([[0], [0]], [[1]]))
    with mpmath.workdps(100):
        b = mpmath.mpf(ratio) / (1 + mpmath.mpf(ratio))
        terms = [(1 - b, 0), (b, gap), (-1, b * gap)]
        l2 = sum(v * w * mpmath.exp(-((m - n) ** 2) / 4) for v, m in terms for w, n in terms) / (4 * mpmath.pi) ** 0.5
        kl = b * (1 - b) * gap**2 / 2
    np.testing.assert_allclose(mix.merge_tree("kl", [0, gap]).costs, float(kl), rtol=1e-13)
    np.testing.assert_allclose(mix.merge_tree("l2", [0, gap]).costs, float(l2), rtol=1e-3)


@pytest.mark.parametrize("cost", COSTS)
def test_levels_keep_the_moments_of_the_mixture(cost, rng):
    mix = random_mixture(600, 3, spread=9)
    level = mix.merge_tree(cost, rng.normal(size=(600, 2, 2)), rng.random(600) ** 4, 1.5, exact=False).cut(20)
    assert_same_moments(level.mixture, mix)
    groups = [merged(*itertools.compress(parts(mix), level.labels == label)) for label in range(20)]
    weights, *moments = zip(*groups, strict=True)
    np.testing.assert_allclose(level.mixture.weights, weights, rtol=1e-13)
    assert_same(level.mixture.components, gg.Gaussians(*moments), 1e-12)


@pytest.mark.parametrize("cost", COSTS)
def test_neutral_arguments_change_nothing(cost):
    mix = random_mixture(700, 2, spread=20)
    plain, neutral = (mix.merge_tree(cost, *more, exact=False) for more in [(), ([7] * 700, 4 * mix.weights, 0)])
    np.testing.assert_array_equal(plain.children, neutral.children)
    np.testing.assert_array_equal(plain.costs, neutral.costs)


def test_features_follow_their_components_through_the_cells(rng):
    mix, kinds = random_mixture(6000, 2, spread=30), rng.integers(3, size=6000)
    one, many = (mix.merge_tree(features=1e4 * np.eye(3)[kinds], exact=False, workers=count) for count in (1, 3))
    np.testing.assert_array_equal(one.children, many.children)
    assert len(set(zip(one.cut(3).labels, kinds, strict=True))) == 3


@pytest.mark.parametrize("stray_size", [1, 1000])
def test_far_strays_do_not_swallow_a_surface_under_l2(stray_size, rng):
    n = 8000
    normals = rng.normal(size=(n + 10, 3))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    is_stray = np.arange(n + 10)[:, None] >= n
    scales = rng.lognormal(0, 0.3, (n + 10, 3)) * [0.03, 0.03, 0.002] * np.where(is_stray, stray_size, 1)
    quaternions = np.c_[1 + normals[:, 2], -normals[:, 1], normals[:, 0], np.zeros(n + 10)]
    splats = gg.Gaussians.from_scale_rotation(normals * np.where(is_stray, 1000, 1), scales, quaternions)
    weights = scales[:, 0] * scales[:, 1]
    tree = gg.Mixture(weights, splats).merge_tree("l2")
    for k in 800, 160, 60:
        level = tree.cut(k)
        shares = np.bincount(level.labels[:n], weights[:n], k) / weights[:n].sum()
        assert shares.max() < 5 / k
        assert shares[level.mixture.components.to_scale_rotation()[0][:, 0] > 2].sum() < 0.005


@pytest.mark.parametrize("cost", COSTS)
def test_a_cut_by_cost_stops_before_the_first_dearer_merge(cost):
    tree = random_mixture(60, 2, spread=5).merge_tree(cost)
    for limit in 0, *tree.costs[::7], np.inf:
        made = next((i for i, each in enumerate(tree.costs) if each > limit), 59)
        np.testing.assert_array_equal(tree.cut(max_cost=limit).labels, tree.cut(60 - made).labels)


def test_bad_arguments_are_named():
    mix = gg.Mixture(np.ones(3), random_gaussians(3, 2))
    for arguments, message in [
        ({"features": np.ones((2, 3))}, r"features of shape \(3, \.\.\.\)"),
        ({"features": 1}, "features of shape"),
        ({"features": [[0, 0], [0, np.nan], [0, 0]]}, r"features\[1\]"),
        ({"importance": np.ones((3, 1))}, "importance of shape"),
        ({"importance": [1, 1, -1]}, r"importance\[2\]"),
        ({"importance": [0, 0, 0]}, "importance with a positive"),
        ({"blur": -1}, "blur"),
        ({"blur": np.nan}, "blur"),
    ]:
        with pytest.raises(ValueError, match=message):
            mix.merge_tree(**arguments)
    tree = mix.merge_tree()
    for arguments in {}, {"k": 2, "max_cost": 1}:
        with pytest.raises(TypeError, match="exactly one"):
            tree.cut(**arguments)
    for limit in -1, np.nan:
        with pytest.raises(ValueError, match="max_cost"):
            tree.cut(max_cost=limit)
