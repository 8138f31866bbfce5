"""Pictures with matplotlib. Each function draws on `ax`, by default the current Axes, and returns it.

`coordinates` chooses the two coordinates to show; what is drawn is the marginal on them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _geodesics
from ._arrays import Floats, Indices, count, doubles
from ._distances import distance
from ._errors import InvalidGaussianError
from ._extras import requires
from ._gaussians import Gaussians, GaussiansLike, as_gaussians
from ._geodesics import Curve
from ._mixture import Mixture

with requires("plot", "matplotlib"):
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.collections import EllipseCollection
    from matplotlib.colors import is_color_like

__all__ = ["density", "ellipses", "geodesic"]

_MARGIN = 0.02
# The styles of which a collection takes one for each ellipse.
_STYLES_FOR_EACH = {"alpha", "array", "color", "edgecolor", "facecolor", "linestyle", "linewidth"}


def _marginals(g: GaussiansLike | Mixture, coordinates: Sequence[int], allowed: tuple[int, ...] = (2,)) -> Gaussians:
    flat = g.components if isinstance(g, Mixture) else as_gaussians(g, "g").reshape(-1)
    chosen = [count(coordinate, "coordinates", least=0) for coordinate in coordinates]
    if len(chosen) not in allowed or len(set(chosen)) < len(chosen) or max(chosen) >= flat.dim:
        number = " or ".join(map(str, allowed))
        raise ValueError(f"expected {number} different coordinates below {flat.dim}, not {coordinates}")
    marginals = flat.marginal(chosen)
    # This refuses NaN and indefinite matrices, but not singular ones, which are drawn as lines.
    try:
        distance(marginals, marginals, "wasserstein")
    except InvalidGaussianError as error:
        raise InvalidGaussianError("components" if isinstance(g, Mixture) else "g", *error.args[1:]) from None
    return marginals


def _reordered(style: dict[str, Any], order: Indices) -> dict[str, Any]:
    def is_for_each(name: str, value: Any) -> bool:
        is_sequence = isinstance(value, list | tuple) or np.ndim(value) > 0
        is_one_colour = name.endswith("color") and is_color_like(value)
        is_one_pattern = name == "linestyle" and isinstance(value, tuple)
        return is_sequence and len(value) == len(order) > 1 and not (is_one_colour or is_one_pattern)

    for_each = {name: list(style[name]) for name in _STYLES_FOR_EACH & style.keys() if is_for_each(name, style[name])}
    return style | {name: [values[i] for i in order] for name, values in for_each.items()}


def _corners(g: Gaussians, deviations: float) -> Floats:
    reach = deviations * np.sqrt(np.maximum(g.variances, 0))
    return np.concatenate([g.means - reach, g.means + reach])


def ellipses(
    g: GaussiansLike | Mixture,
    *,
    ax: Axes | None = None,
    coordinates: tuple[int, int] = (0, 1),
    labels: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    deviations: float = 2.0,
    **style: Any,
) -> Axes:
    """Draws each Gaussian as the ellipse at a Mahalanobis distance of `deviations`.

    Parameters
    ----------
    g : Gaussians, (means, covariances) or Mixture
        A mixture's components fade in proportion to their weights, and the heaviest is drawn last.
    labels, weights : array_like of the batch's shape, optional
        Give one: equal labels share a colour, and weights go through a colour map.
    **style
        For matplotlib's `EllipseCollection`, which is ``ax.collections[-1]`` afterwards.

    Examples
    --------
    >>> ax = gg.plot.ellipses(gg.Gaussians([[0, 0], [3, 1]], np.eye(2)), labels=["a", "b"])
    """
    if not 0 < deviations < np.inf:
        raise ValueError(f"expected deviations above 0, not {deviations}")
    if labels is not None and weights is not None:
        raise ValueError("expected labels or weights, not both")
    flat = _marginals(g, coordinates)
    values: NDArray[Any] | None = None
    if labels is not None:
        values = np.unique(np.ravel(labels), return_inverse=True)[1] % 10
        style = {"cmap": "tab10", "clim": (-0.5, 9.5)} | style
    elif weights is not None:
        values = doubles(weights, "weights").ravel()
    if values is not None and len(values) != len(flat):
        raise ValueError(f"expected a label or weight for each of {len(flat)} Gaussians, not {len(values)}")

    defaults: dict[str, Any] = {"alpha": 0.5, "edgecolor": "face", "array": values}
    style = defaults | normalize_kwargs(style, EllipseCollection)
    if isinstance(g, Mixture) and len(g):
        fading = g.weights / g.weights.max() if g.weights.any() else g.weights
        style["alpha"] = fading * (1.0 if style["alpha"] is None else style["alpha"])
        order = np.argsort(g.weights, kind="stable")
        style = _reordered(style, order)
        flat = flat[order]

    ax = ax or plt.gca()
    variances, axes = np.linalg.eigh(flat.covariances)
    heights, widths = 2 * deviations * np.sqrt(np.maximum(variances, 0)).T
    angles = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1]))
    shapes = EllipseCollection(widths, heights, angles, units="xy", offsets=flat.means, offset_transform=ax.transData)
    shapes.set(**style)
    ax.add_collection(shapes, autolim=False)
    ax.update_datalim(_corners(flat, deviations))
    ax.autoscale_view()
    return ax


def geodesic(
    a: GaussiansLike,
    b: GaussiansLike,
    curve: Curve = "fisher_rao",
    *,
    ax: Axes | None = None,
    coordinates: tuple[int, int] = (0, 1),
    steps: int = 10,
    deviations: float = 1.0,
    **style: Any,
) -> Axes:
    """Draws the curve from `a` to `b` as `steps` + 1 ellipses, coloured by t, and the path of its mean.

    Examples
    --------
    >>> ax = gg.plot.geodesic(([0, 0], np.eye(2)), ([5, 1], np.diag([1, 0.1])))
    """
    trail = _geodesics.geodesic(a, b, np.linspace(0, 1, count(steps, "steps") + 1), curve).reshape(steps + 1, -1)
    times = np.linspace(0, 1, steps + 1).repeat(trail.shape[1])
    style = {"alpha": 0.3} | style
    ax = ellipses(trail, ax=ax, coordinates=coordinates, weights=times, deviations=deviations, **style)
    path = _geodesics.geodesic(a, b, np.linspace(0, 1, 101), curve).reshape(101, -1).means
    ax.plot(path[..., coordinates[0]], path[..., coordinates[1]], color="black", linewidth=1)
    return ax


def _default_extent(mixture: Mixture) -> Floats:
    corners = _corners(mixture.components[mixture.weights > 0], 3)
    low, high = corners.min(axis=0), corners.max(axis=0)
    # The frame would hide a narrow component at the edge. A singular mixture may have no width at all.
    margin = np.where(low == high, np.maximum(abs(low), 1) / 2, _MARGIN * (high - low))
    return np.stack([low - margin, high + margin], axis=1)


def density(
    mixture: Mixture,
    *,
    ax: Axes | None = None,
    coordinates: int | Sequence[int] | None = None,
    extent: Sequence[float] | None = None,
    resolution: int = 200,
    log: bool = False,
    decades: float = 8.0,
    **style: Any,
) -> Axes:
    """Draws the density of a mixture, or its natural logarithm: as an image, or along one coordinate as a curve.

    Each pixel shows the mean density over its area. So the picture integrates to the share of the weight that is in
    view, and a component narrower than a pixel still lights one.

    Parameters
    ----------
    coordinates : one or two ints, optional
        By default the first two, or the only one.
    extent : (left, right, bottom, top) or (left, right), optional
        By default it reaches a little over three standard deviations past every component that has weight. A mixture
        with no weight needs an extent, and is drawn as zeros.
    resolution : int
        The pixels along each side.
    decades : float
        With `log`, the picture reaches so many powers of ten below its peak, and is flat from there.
    **style
        For `Axes.imshow`, or for `Axes.plot`.

    Examples
    --------
    >>> ax = gg.plot.density(gg.Mixture([1, 2], gg.Gaussians([[0, 0], [3, 1]], np.eye(2))))
    """
    if not isinstance(mixture, Mixture):
        raise TypeError(f"expected a Mixture, not {type(mixture).__name__}")
    has_weight = mixture.weights.any()
    if extent is None and not has_weight:
        raise ValueError("expected a mixture with a positive total weight, or an extent")
    if not 0 < decades < np.inf:
        raise ValueError(f"expected decades above 0, not {decades}")
    chosen = range(min(mixture.dim, 2)) if coordinates is None else np.ravel(coordinates).tolist()
    shown = Mixture(mixture.weights, _marginals(mixture, tuple(chosen), allowed=(1, 2)))
    ends = _default_extent(shown) if extent is None else doubles(extent, "extent")
    if ends.size != 2 * shown.dim:
        raise ValueError(f"expected an extent of {2 * shown.dim} numbers, not {ends.size}")
    ends = ends.reshape(-1, 2)
    if not has_weight:
        # A stand-in, so that the extent gets the same checks.
        shown = Mixture([1], (np.zeros(shown.dim), np.eye(shown.dim)))
    values = _core.pixel_densities(shown._packed, np.sort(ends), count(resolution, "resolution")) * has_weight
    values = np.flip(values, tuple(np.flatnonzero(ends[:, 0] > ends[:, 1])))
    if log:
        values = np.log(np.maximum(values, max(values.max() * 10.0**-decades, np.finfo(float).tiny)))

    ax = ax or plt.gca()
    if shown.dim == 1:
        ax.plot(np.interp(np.arange(resolution) + 0.5, [0, resolution], ends[0]), values, **style)
    else:
        style.setdefault("aspect", "auto")
        left, right, bottom, top = ends.ravel()
        ax.imshow(values.T, origin="lower", extent=(left, right, bottom, top), **style)
    return ax
