"""The distances as functions of JAX, which work under `grad`, `jit` and `vmap`.

Each argument is a (means, covariances) tuple of arrays, a `Diagonal`, a `Cholesky`, or constant `Gaussians`. The work
is done by a callback on the CPU in double precision, and the result has the type of the arrays. There are no second
derivatives.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _distances, _gradients
from ._arrays import common_shape
from ._distances import Metric
from ._extras import requires
from ._gaussians import Gaussians

with requires("jax", "jax"):
    import jax
    import jax.numpy as jnp
    from jax import Array, ShapeDtypeStruct

__all__ = ["Cholesky", "Diagonal", "cdist", "distance"]

Normals: TypeAlias = tuple[Any, Any] | Gaussians


class Diagonal(NamedTuple):
    """Gaussians with Σ = diag(variances), as a pytree of two arrays of shape (..., d)."""

    means: Any
    variances: Any


class Cholesky(NamedTuple):
    """Gaussians with Σ = LLᵀ, as a pytree. The entries of the factors above their diagonals are not read."""

    means: Any
    factors: Any


class _Call(NamedTuple):
    """All but the four arrays."""

    forms: tuple[str, str]
    metric: Metric
    squared: bool
    workers: int | None

    def on(self, function: Callable[..., Any], results: Any, vmap_method: str, *arrays: Array) -> Any:
        """Calls back `function`, whose `results` have these shapes and types. The fifth array is its weights."""

        def on_host(*given: Any) -> Any:
            # NumPy has no bfloat16.
            given = tuple(np.asarray(array, np.float32 if array.dtype == jnp.bfloat16 else None) for array in given)
            sides = _gradients.both_sides(given, self.forms)
            found = function(*sides, *given[4:], self.metric, self.squared, workers=self.workers)
            return [np.asarray(own, like.dtype) for own, like in zip(jax.tree.leaves(found), results, strict=True)]

        return jax.pure_callback(on_host, results, *arrays, vmap_method=vmap_method)


def _parts(value: Normals, name: str) -> tuple[Array, Array, str]:
    """The arrays, in floating point, and their form."""
    if isinstance(value, Gaussians):
        means, matrices, form, _ = value._packed
    elif isinstance(value, tuple) and len(value) == 2:
        (means, matrices), form = value, {Diagonal: "diagonal", Cholesky: "cholesky"}.get(type(value), "covariance")
    else:
        raise TypeError(f"expected a (means, covariances) tuple for {name}, not {type(value).__name__}")
    first, second = (jnp.asarray(array, jnp.result_type(jnp.asarray(array), float)) for array in (means, matrices))
    return first, jnp.tril(second) if form == "cholesky" else second, form


def _item_shapes(call: _Call, arrays: list[Array]) -> list[tuple[int, ...]]:
    """The shape of one Gaussian in each array. Wrong shapes and names are refused now, and not inside a callback."""
    axes = [count for form in call.forms for count in (1, 1 if form == "diagonal" else 2)]
    shapes = [array.shape[-count:] for array, count in zip(arrays, axes, strict=True)]
    _distances.cdist(*_gradients.both_sides([np.empty((0, *shape)) for shape in shapes], call.forms), call.metric)
    return shapes


def _prepare(a: Normals, b: Normals, paired: bool, *options: Any) -> tuple[_Call, list[Array]]:
    """The arrays of each side get one batch shape, which `paired` sides share."""
    (a_means, a_matrices, a_form), (b_means, b_matrices, b_form) = _parts(a, "a"), _parts(b, "b")
    call, arrays = _Call((a_form, b_form), *options), [a_means, a_matrices, b_means, b_matrices]
    items = _item_shapes(call, arrays)
    own = [array.shape[: -len(item)] for array, item in zip(arrays, items, strict=True)]
    first, second = common_shape(means=own[0], matrices=own[1]), common_shape(means=own[2], matrices=own[3])
    if paired:
        first = second = common_shape(a=first, b=second)
    elif max(len(first), len(second)) > 1:
        raise ValueError(f"expected a and b with one batch axis, not of shapes {first} and {second}; use vmap")
    else:
        first, second = first or (1,), second or (1,)
    shapes = zip(arrays, [first, first, second, second], items, strict=True)
    return call, [jnp.broadcast_to(array, batch + item) for array, batch, item in shapes]


def _like(*arrays: Array) -> list[ShapeDtypeStruct]:
    return [ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]


def _values(shape: tuple[int, ...], arrays: tuple[Array, ...]) -> list[ShapeDtypeStruct]:
    return [ShapeDtypeStruct(shape, jnp.result_type(*arrays))]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _distance(call: _Call, *arrays: Array) -> Any:
    return call.on(_distances.distance, _values(arrays[0].shape[:-1], arrays), "broadcast_all", *arrays)[0]


@_distance.defjvp
def _distance_along(call: _Call, arrays: tuple[Array, ...], directions: tuple[Array, ...]) -> tuple[Any, Any]:
    results = _values(arrays[0].shape[:-1], arrays) + _like(*arrays)
    values, *gradients = call.on(_gradients.distance_and_gradient, results, "broadcast_all", *arrays)
    products = map(jnp.multiply, gradients, directions)
    return values, sum(product.sum(tuple(range(values.ndim, product.ndim))) for product in products)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _cdist(call: _Call, *arrays: Array) -> Any:
    return call.on(_distances.cdist, _values((len(arrays[0]), len(arrays[2])), arrays), "sequential", *arrays)[0]


def _cdist_backward(call: _Call, arrays: tuple[Array, ...], weights: Array) -> tuple[Array, ...]:
    return tuple(call.on(_gradients.cdist_gradient_of_any_weights, _like(*arrays), "sequential", *arrays, weights))


_cdist.defvjp(lambda call, *arrays: (_cdist(call, *arrays), arrays), _cdist_backward)


def distance(
    a: Normals, b: Normals, metric: Metric = "fisher_rao", squared: bool = False, *, workers: int | None = None
) -> Array:
    """`gaussgeo.distance`, with the gradients of `gaussgeo.distance_and_gradient`. The batch shapes broadcast.

    Examples
    --------
    >>> import jax
    >>> jax.grad(lambda mean: gg.jax.distance((mean, np.eye(2)), (np.ones(2), np.eye(2)), "kl"))(np.zeros(2)).tolist()
    [-1.0, -1.0]
    """
    call, arrays = _prepare(a, b, True, metric, bool(squared), workers)
    return jnp.asarray(_distance(call, *arrays))


def cdist(
    a: Normals, b: Normals, metric: Metric = "fisher_rao", squared: bool = False, *, workers: int | None = None
) -> Array:
    """`gaussgeo.cdist`, with the gradients of `gaussgeo.cdist_gradient`, in reverse mode only."""
    call, arrays = _prepare(a, b, False, metric, bool(squared), workers)
    return jnp.asarray(_cdist(call, *arrays))
