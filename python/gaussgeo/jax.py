"""The distances as functions of JAX, which work under `grad`, `jit` and `vmap`.

Each argument is a (means, covariances) tuple of arrays, a `Diagonal`, a `Cholesky`, or constant `Gaussians`. The work
is done by a callback on the CPU in double precision, and the result has the type of the arrays. There are no second
derivatives.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from . import _distances, _gradients
from ._arrays import common_shape
from ._distances import Metric
from ._extras import requires
from ._gaussians import Gaussians
from ._gradients import Side

with requires("jax", "jax"):
    import jax
    import jax.numpy as jnp
    from jax import Array, ShapeDtypeStruct

__all__ = ["Cholesky", "Diagonal", "cdist", "distance"]

type Normals = tuple[Any, Any] | list[Any] | Gaussians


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

    sides: tuple[Side, Side]
    metric: Metric
    squared: bool
    workers: int | None

    def on(self, function: Callable[..., Any], results: Any, vmap_method: str, *arrays: Array) -> Any:
        """Calls back `function`, whose `results` have these shapes and types. The fifth array is its weights."""

        def on_host(*given: Any) -> Any:
            # NumPy has no bfloat16.
            given = tuple(np.asarray(array, np.float32 if array.dtype == jnp.bfloat16 else None) for array in given)
            sides = _gradients.both_sides(given, self.sides)
            found = function(*sides, *given[4:], self.metric, self.squared, workers=self.workers)
            leaves = jax.tree.leaves(found)
            for k in range(4):
                if len(leaves) >= 4 and isinstance(self.sides[k // 2], Gaussians):
                    # The gradients come last, and those of constants are as empty as their arrays.
                    leaves[k - 4] = given[k]
            return [np.asarray(own, like.dtype) for own, like in zip(leaves, results, strict=True)]

        return jax.pure_callback(on_host, results, *arrays, vmap_method=vmap_method)


class _Argument(NamedTuple):
    arrays: list[Array]
    side: Side
    batch: tuple[int, ...]
    # The shape of one Gaussian in each array.
    items: list[tuple[int, ...]]
    dim: int


def _argument(value: Normals, name: str) -> _Argument:
    if isinstance(value, Gaussians):
        # They stay on the host, as JAX would round them to float32.
        return _Argument([jnp.zeros(0, jnp.float16)] * 2, value, value.shape, [(0,), (0,)], value.dim)
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"expected a (means, covariances) tuple for {name}, not {type(value).__name__}")
    form = "diagonal" if isinstance(value, Diagonal) else "cholesky" if isinstance(value, Cholesky) else "covariance"
    means, matrices = (jnp.asarray(array, jnp.result_type(jnp.asarray(array), float)) for array in value)
    vector = means.shape[-1:]
    item = vector * (1 if form == "diagonal" else 2)
    if not vector or matrices.shape[-len(item) :] != item:
        raise ValueError(
            f"expected {name} with one dimension d, not arrays of shapes {means.shape} and {matrices.shape}"
        )
    batch = common_shape(means=means.shape[:-1], matrices=matrices.shape[: -len(item)])
    return _Argument(
        [means, jnp.tril(matrices) if form == "cholesky" else matrices], form, batch, [vector, item], vector[0]
    )


def _prepare(
    a: Normals, b: Normals, paired: bool, options: tuple[Metric, bool, int | None]
) -> tuple[_Call, list[Array]]:
    """The arrays of each side get one batch shape, which `paired` sides share."""
    first, second = _argument(a, "a"), _argument(b, "b")
    # An empty call refuses an unknown metric or unequal dimensions now, and not inside a callback.
    empty = [Gaussians.from_diagonal(np.empty((0, own.dim)), np.ones(own.dim)) for own in (first, second)]
    _distances.cdist(empty[0], empty[1], options[0])
    if paired:
        batches = [common_shape(a=first.batch, b=second.batch)] * 2
    elif max(len(first.batch), len(second.batch)) > 1:
        raise ValueError(f"expected a and b with one batch axis, not {first.batch} and {second.batch}; use vmap")
    else:
        batches = [first.batch or (1,), second.batch or (1,)]
    arrays = [
        jnp.broadcast_to(array, batch + item)
        for own, batch in zip((first, second), batches, strict=True)
        for array, item in zip(own.arrays, own.items, strict=True)
    ]
    return _Call((first.side, second.side), *options), arrays


def _like(*arrays: Array) -> list[ShapeDtypeStruct]:
    return [ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]


def _values(shape: tuple[int, ...], arrays: tuple[Array, ...]) -> list[ShapeDtypeStruct]:
    return [ShapeDtypeStruct(shape, jnp.result_type(float, *(array for array in arrays if array.shape[-1])))]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _distance(call: _Call, *arrays: Array) -> Any:
    return call.on(_distances.distance, _values(arrays[0].shape[:-1], arrays), "broadcast_all", *arrays)[0]


@_distance.defjvp
def _distance_along(call: _Call, arrays: tuple[Array, ...], directions: tuple[Array, ...]) -> tuple[Any, Any]:
    results = _values(arrays[0].shape[:-1], arrays) + _like(*arrays)
    values, *gradients = call.on(_gradients.distance_and_gradient, results, "broadcast_all", *arrays)
    products = (jnp.multiply(*pair).astype(values.dtype) for pair in zip(gradients, directions, strict=True))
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
    call, arrays = _prepare(a, b, True, (metric, bool(squared), workers))
    return jnp.asarray(_distance(call, *arrays))


def cdist(
    a: Normals, b: Normals, metric: Metric = "fisher_rao", squared: bool = False, *, workers: int | None = None
) -> Array:
    """`gaussgeo.cdist`, with the gradients of `gaussgeo.cdist_gradient`, in reverse mode only."""
    call, arrays = _prepare(a, b, False, (metric, bool(squared), workers))
    return jnp.asarray(_cdist(call, *arrays))
