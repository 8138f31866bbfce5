"""`gaussgeo.jax`, where JAX is installed."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import METRICS, random_gaussians

jax = pytest.importorskip("jax")
ours = pytest.importorskip("gaussgeo.jax")
check_grads = pytest.importorskip("jax.test_util").check_grads
jax.config.update("jax_enable_x64", True)

KINDS = {
    "tuple": lambda means, roots: (means, roots @ roots.mT),
    "cholesky": ours.Cholesky,
    "diagonal": lambda means, roots: ours.Diagonal(means, roots.diagonal(0, -1, -2)),
}


def arrays(shape, d, seed):
    g = random_gaussians(shape, d, seed)
    return jax.numpy.asarray(g.means), jax.numpy.linalg.cholesky(g.covariances)


@pytest.mark.parametrize(("metric", "kind"), list(zip(METRICS, [*KINDS] * 3, strict=False)))
@pytest.mark.parametrize(("driver", "modes"), [(ours.distance, ["fwd", "rev"]), (ours.cdist, ["rev"])])
def test_check_grads(metric, kind, driver, modes):
    function = jax.jit(lambda *x: driver(KINDS[kind](*x[:2]), KINDS[kind](*x[2:]), metric))
    check_grads(function, (*arrays(1, 2, 0), *arrays(3, 2, 1)), order=1, modes=modes, eps=1e-6)


@pytest.mark.parametrize("driver", [ours.distance, ours.cdist])
def test_vmap_of_grad_under_jit(driver):
    a, b = random_gaussians((4, 3), 2), random_gaussians((), 2, 1)
    gradient = jax.jit(jax.vmap(jax.grad(lambda own: driver(own, b, squared=True).sum())))((a.means, a.covariances))
    for found, expected in zip(gradient, gg.distance_and_gradient(a, b, squared=True)[1], strict=True):
        assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_results_have_the_type_of_the_arrays(dtype):
    means, covariance = jax.numpy.ones(2, dtype), jax.numpy.eye(2, dtype=dtype)
    value, gradient = jax.value_and_grad(lambda x: ours.distance((x, covariance), (0 * means, covariance), "kl"))(means)
    assert value.dtype == gradient.dtype == dtype
    assert (value.item(), gradient.tolist()) == (1, [1, 1])


@pytest.mark.parametrize("driver", [ours.distance, ours.cdist])
def test_constant_gaussians_are_not_rounded(driver):
    far = gg.Gaussians([[5e6 + 0.125]], [[1e-50]])
    jax.config.update("jax_enable_x64", False)
    try:
        value, gradient = jax.value_and_grad(lambda x: driver((x, np.eye(1)), far, "wasserstein", True).sum())(
            np.array([5e6])
        )
    finally:
        jax.config.update("jax_enable_x64", True)
    assert (value.item(), gradient.item()) == (1 + 0.125**2, -0.25)


def test_mistakes_are_refused_before_the_callback():
    g = np.zeros(2), np.eye(2)
    for other, metric, cause in [(g, "euclid", "euclid"), ((np.zeros(3), np.eye(3)), "kl", "dimension")]:
        with pytest.raises(ValueError, match=cause):
            ours.distance(g, other, metric)


def test_a_second_derivative_raises():
    with pytest.raises(ValueError, match="JVP"):
        jax.hessian(lambda x: ours.distance((x, np.eye(2)), (np.ones(2), np.eye(2))))(np.zeros(2))
