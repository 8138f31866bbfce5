"""The distances as autograd functions of PyTorch.

Each argument is a (means, covariances) tuple of tensors, a `MultivariateNormal`, an `Independent(Normal, 1)`, or
constant `Gaussians`. The work is done on the CPU in double precision, and the result has the type and the device of the
tensors. There are no second derivatives.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, NoReturn, cast

import numpy as np

from . import _distances, _gradients
from ._distances import Metric
from ._extras import requires
from ._gaussians import Gaussians
from ._gradients import Side

with requires("torch", "torch"):
    import torch
    from torch import Tensor
    from torch.autograd.forward_ad import unpack_dual
    from torch.distributions import Distribution, Independent, MultivariateNormal, Normal

__all__ = ["cdist", "distance"]

type Normals = tuple[Any, Any] | list[Any] | Distribution | Gaussians


class _Call(NamedTuple):
    """All but the four tensors."""

    sides: tuple[Side, Side]
    metric: Metric
    squared: bool
    workers: int | None
    dtype: torch.dtype
    device: torch.device

    def on(self, function: Callable[..., Any], tensors: Sequence[Tensor], *weights: Any) -> Any:
        a, b = _gradients.both_sides([_array(tensor) for tensor in tensors], self.sides)
        return function(a, b, *weights, self.metric, self.squared, workers=self.workers)

    def result(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=self.dtype, device=self.device)


def _array(tensor: Tensor) -> Any:
    # NumPy has no bfloat16.
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def _parts(value: Normals, name: str) -> tuple[Any, Any, Side]:
    """What the user gave. For the diagonal form that is the deviations."""
    if isinstance(value, MultivariateNormal):
        return value.loc, value.scale_tril, "cholesky"
    if isinstance(value, Independent) and isinstance(value.base_dist, Normal) and len(value.event_shape) == 1:
        return value.base_dist.loc, value.base_dist.scale, "diagonal"
    if isinstance(value, Gaussians):
        return (), (), value
    if isinstance(value, tuple | list) and len(value) == 2:
        return value[0], value[1], "covariance"
    wanted = "a (means, covariances) tuple, a MultivariateNormal or an Independent(Normal, 1)"
    raise TypeError(
        f"expected {wanted} for {name}, not {value if isinstance(value, Independent) else type(value).__name__}"
    )


def _held(parts: list[Any], side: Side) -> tuple[Tensor, Tensor]:
    """The tensors of a form."""
    means, matrices = (part if isinstance(part, Tensor) else torch.from_numpy(np.array(part)) for part in parts)
    if side == "diagonal":
        # In a narrow type the square could underflow, and its gradient overflow.
        return means, matrices.cpu().double().square()
    if side == "covariance" and matrices.dtype == torch.bfloat16 and matrices.shape[-2:] == means.shape[-1:] * 2:
        # One rounding of this type would count as asymmetry in the float32 that it goes on as.
        return means, (matrices.float() + matrices.float().mT) / 2
    return means, matrices


def _apply(
    function: Any, plain: Callable[..., Any], a: Normals, b: Normals, options: tuple[Metric, bool, int | None]
) -> Tensor:
    (*first, first_side), (*second, second_side) = _parts(a, "a"), _parts(b, "b")
    given = [part for part in first + second if isinstance(part, Tensor)]
    dtypes = [tensor.dtype for tensor in given if tensor.is_floating_point()] or [torch.float64]
    device = next((tensor.device for tensor in given if not tensor.is_cpu), torch.device("cpu"))
    call = _Call((first_side, second_side), *options, reduce(torch.promote_types, dtypes), device)
    tensors = [*_held(first, first_side), *_held(second, second_side)]
    # Forward mode then raises, where the plain call would drop its tangents.
    if any((torch.is_grad_enabled() and own.requires_grad) or unpack_dual(own).tangent is not None for own in given):
        return cast(Tensor, function.apply(call, *tensors))
    return call.result(call.on(plain, tensors))


class _FirstOrder(torch.autograd.Function):
    """Ties gradients to all that they depend on, so that differentiating them raises and is never taken for zero."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *sources: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise NotImplementedError("gaussgeo's distances have no second derivative")


def _returned(ctx: Any, upstream: Tensor, gradient: Callable[[int], Tensor]) -> tuple[Tensor | None, ...]:
    """What `backward` returns, given the gradient by each tensor, with the batch shape of the result."""
    inputs = ctx.saved_tensors[:4]

    def fitted(k: int) -> Tensor:
        own = gradient(k).sum_to_size(inputs[k].shape).to(inputs[k])
        return _FirstOrder.apply(own, upstream, *inputs) if torch.is_grad_enabled() else own

    return None, *(fitted(k) if needed else None for k, needed in enumerate(ctx.needs_input_grad[1:]))


class _Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: Tensor) -> Tensor:
        values, to_a, to_b = call.on(_gradients.distance_and_gradient, tensors)
        ctx.save_for_backward(*tensors, *map(torch.from_numpy, (*to_a, *to_b)))
        return call.result(values)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients, weights = ctx.saved_tensors[4:], upstream.detach().cpu()
        return _returned(
            ctx, upstream, lambda k: gradients[k] * weights[(..., *[None] * (gradients[k].ndim - weights.ndim))]
        )


class _Cdist(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: Tensor) -> Tensor:
        ctx.call = call
        ctx.save_for_backward(*tensors)
        return call.result(call.on(_distances.cdist, tensors))

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        to_a, to_b = ctx.call.on(_gradients.cdist_gradient_of_any_weights, ctx.saved_tensors, _array(upstream))
        return _returned(ctx, upstream, lambda k: torch.from_numpy((*to_a, *to_b)[k]))


def distance(
    a: Normals, b: Normals, metric: Metric = "fisher_rao", squared: bool = False, *, workers: int | None = None
) -> Tensor:
    """`gaussgeo.distance`, with the gradients of `gaussgeo.distance_and_gradient`. The batch shapes broadcast.

    Examples
    --------
    >>> import torch
    >>> mean = torch.zeros(2, requires_grad=True)
    >>> gg.torch.distance((mean, torch.eye(2)), (torch.ones(2), torch.eye(2)), "kl").backward()
    >>> mean.grad
    tensor([-1., -1.])
    """
    return _apply(_Distance, _distances.distance, a, b, (metric, squared, workers))


def cdist(
    a: Normals, b: Normals, metric: Metric = "fisher_rao", squared: bool = False, *, workers: int | None = None
) -> Tensor:
    """`gaussgeo.cdist`, with the gradients of `gaussgeo.cdist_gradient`. Its backward pass skips unused entries."""
    return _apply(_Cdist, _distances.cdist, a, b, (metric, squared, workers))
