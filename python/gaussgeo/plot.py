"""Pictures with matplotlib. Each function draws on `ax`, by default the current Axes, and returns it.

`coordinates` chooses the two coordinates to show; what is drawn is the marginal on them.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _geodesics
from ._arrays import Floats, count, doubles
from ._distances import distance
from ._extras import requires
from ._gaussians import Gaussians, GaussiansLike, as_gaussians
from ._geodesics import Curve
from ._mixture import Mixture

with requires("plot", "matplotlib"):
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.collections import EllipseCollection

__all__ = ["density", "ellipses", "geodesic"]


def _marginals(g: GaussiansLike, coordinates: tuple[int, int]) -> Gaussians:
    flat = as_gaussians(g, "g").reshape(-1)
    chosen = [count(coordinate, "coordinates", least=0) for coordinate in coordinates]
    if len(chosen) != 2 or chosen[0] == chosen[1] or max(chosen) >= flat.dim:
        raise ValueError(f"expected two different coordinates below {flat.dim}, not {coordinates}")
    marginals = Gaussians(flat.means[:, chosen], flat.covariances[:, chosen][:, :, chosen])
    # This refuses NaN and indefinite matrices, but not singular ones, which are drawn as lines.
    distance(marginals, marginals, "wasserstein")
    return marginals


def _corners(g: Gaussians, deviations: float) -> Floats:
    reach = deviations * np.sqrt(np.einsum("nii->ni", g.covariances))
    return np.concatenate([g.means - reach, g.means + reach])


def ellipses(
    g: GaussiansLike,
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

    ax = ax or plt.gca()
    variances, axes = np.linalg.eigh(flat.covariances)
    heights, widths = 2 * deviations * np.sqrt(np.maximum(variances, 0)).T
    angles = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1]))
    shapes = EllipseCollection(
        widths, heights, angles, units="xy", offsets=flat.means, offset_transform=ax.transData, array=values
    )
    shapes.set(**{"alpha": 0.5, "edgecolor": "face"} | normalize_kwargs(style, shapes))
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


def density(
    mixture: Mixture,
    *,
    ax: Axes | None = None,
    coordinates: tuple[int, int] = (0, 1),
    extent: tuple[float, float, float, float] | None = None,
    resolution: int = 200,
    log: bool = False,
    **style: Any,
) -> Axes:
    """Draws the density of a mixture, or its logarithm, as an image.

    Parameters
    ----------
    extent : (left, right, bottom, top), optional
        By default it reaches three standard deviations past every component that has weight.
    resolution : int
        The pixels along each side.
    **style
        For `Axes.imshow`.

    Examples
    --------
    >>> ax = gg.plot.density(gg.Mixture([1, 2], gg.Gaussians([[0, 0], [3, 1]], np.eye(2))))
    """
    flat = _marginals(mixture.components, coordinates)
    if extent is None:
        x, y = _corners(flat[mixture.weights > 0], 3).T
        extent = x.min(), x.max(), y.min(), y.max()
    centres = (np.arange(count(resolution, "resolution")) + 0.5) / resolution
    grid = np.meshgrid(np.interp(centres, [0, 1], extent[:2]), np.interp(centres, [0, 1], extent[2:]))
    values = Mixture(mixture.weights, flat).logpdf(np.stack(grid, axis=-1))
    ax = ax or plt.gca()
    style.setdefault("aspect", "auto")
    ax.imshow(values if log else np.exp(values), origin="lower", extent=extent, **style)
    return ax
