"""`gaussgeo.torch`, where PyTorch is installed."""

import gaussgeo as gg
import numpy as np
import pytest
from support import METRICS, random_gaussians

torch = pytest.importorskip("torch")
ours = pytest.importorskip("gaussgeo.torch")
distributions = torch.distributions

KINDS = {
    "tuple": lambda means, roots: (means, roots @ roots.mT),
    "normal": lambda means, roots: distributions.MultivariateNormal(means, scale_tril=roots.tril()),
    "independent": lambda means, roots: distributions.Independent(
        distributions.Normal(means, roots.diagonal(0, -1, -2)), 1
    ),
}


def leaves(shape, d, seed, dtype=torch.float64):
    g = random_gaussians(shape, d, seed)
    return [torch.tensor(x, dtype=dtype, requires_grad=True) for x in (g.means, np.linalg.cholesky(g.covariances))]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize(
    ("driver", "shape"), [(ours.distance, (2, 1)), (ours.distance, ()), (ours.cdist, 2), (ours.cdist, ())]
)
def test_gradcheck(metric, kind, driver, shape):
    (m0, r0), (m1, r1) = leaves(shape, 2, 0), leaves(3, 2, 1)
    tied = r1[0].detach().requires_grad_()
    assert torch.autograd.gradcheck(lambda *x: driver(kind(*x[:2]), kind(*x[2:]), metric), (m0, r0, m1, tied))


@pytest.mark.parametrize("kind", ["normal", "independent"])
def test_kl_is_that_of_pytorch(kind):
    inputs = leaves(5, 4, 0) + leaves(5, 4, 1)
    found = []
    for kl in [lambda a, b: ours.distance(a, b, "kl"), distributions.kl_divergence]:
        values = kl(KINDS[kind](*inputs[:2]), KINDS[kind](*inputs[2:]))
        found.append([values, *torch.autograd.grad(values.square().sum(), inputs)])
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("driver", [ours.distance, ours.cdist])
def test_results_have_the_type_of_the_tensors(dtype, driver):
    (means, _), constant = leaves(3, 2, 0, dtype), random_gaussians(3, 2, 1)
    values = driver((means, torch.eye(2, dtype=dtype)), constant, squared=True)
    values.sum().backward()
    assert values.dtype == means.grad.dtype == dtype
    expected = getattr(gg, driver.__name__)((means.detach().double().numpy(), np.eye(2)), constant, squared=True)
    torch.testing.assert_close(values, torch.tensor(expected, dtype=dtype))


def test_no_grad_computes_no_gradient():
    # A singular covariance has a distance, and no gradient.
    a = torch.zeros(2, requires_grad=True), torch.zeros(2, 2)
    with torch.no_grad():
        assert ours.distance(list(a), ([3, 4], np.zeros((2, 2))), "wasserstein") == 5
    with pytest.raises(gg.InvalidGaussianError, match="no gradient"):
        ours.distance(a, a, "wasserstein")


@pytest.mark.parametrize("driver", [ours.distance, ours.cdist])
def test_a_second_derivative_raises(driver):
    means, roots = leaves(2, 2, 0)
    loss = driver(KINDS["tuple"](means, roots), random_gaussians(2, 2, 1)).sum()
    (gradient,) = torch.autograd.grad(loss, means, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        (loss + gradient.square().sum()).backward()


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_forward_mode_raises():
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(NotImplementedError):
        ours.distance((forward.make_dual(torch.ones(2), torch.ones(2)), torch.eye(2)), random_gaussians((), 2))


def test_narrow_types_lose_nothing_on_the_way():
    scale = torch.full((2,), 1e-4, dtype=torch.float16, requires_grad=True)
    thin = distributions.Independent(distributions.Normal(torch.zeros(2, dtype=torch.float16), scale), 1)
    ours.distance(thin, gg.Gaussians([0, 0], np.eye(2)), "wasserstein", squared=True).backward()
    assert scale.grad.tolist() == [-2, -2]
    skewed = torch.tensor([[1, 0.5], [0.50390625, 1]], dtype=torch.bfloat16)
    assert ours.distance(([0, 0], skewed), ([0, 0], skewed.T)) == 0


def test_an_overflow_in_the_backward_pass_is_handed_on():
    means, roots = leaves(2, 2, 0)
    ours.cdist(KINDS["tuple"](means, roots), random_gaussians(1, 2, 1)).backward(torch.tensor([[np.inf], [1]]).double())
    assert means.grad.isfinite().all(1).tolist() == [False, True]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("squared", [False, True])
def test_adam_reaches_its_target_from_the_identity(metric, squared):
    target = gg.concatenate([random_gaussians(2, 3), (np.zeros(3), np.eye(3)), (np.zeros(3), 2 * np.eye(3))])
    means, roots = torch.zeros(4, 3, dtype=torch.float64), torch.eye(3, dtype=torch.float64).repeat(4, 1, 1)
    optimizer = torch.optim.Adam([means.requires_grad_(), roots.requires_grad_()])
    for rate in np.geomspace(0.02, 1e-3, 1000):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        ours.distance((means, roots @ roots.mT), target, metric, squared).sum().backward()
        optimizer.step()
    assert ours.distance((means, roots @ roots.mT), target, metric).max() < 0.02
