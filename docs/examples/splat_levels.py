"""Generates a splat scene, and draws it beside three levels of detail, and three plain merges, in splat_levels.png."""

import gaussgeo as gg
import numpy as np
from gaussgeo import splats


def surface(points, normals, size, colors, rng):
    """The arrays of flat splats that lie across the normals."""
    n = len(points)
    # The shortest turn from the z axis to each normal.
    quaternions = np.c_[1 + normals[:, 2], -normals[:, 1], normals[:, 0], np.zeros(n)]
    scales = size * rng.lognormal(0, 0.3, (n, 3)) * [1, 1, 0.1]
    return points, scales, quaternions, rng.uniform(0.4, 1, n), colors + rng.normal(0, 0.01, (n, 3))


def directions(n, rng):
    vectors = rng.normal(size=(n, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def garden(n, seed=0):
    """Three striped balls on a chequered lawn, under a distant sky. The z axis points up."""
    rng, parts = np.random.default_rng(seed), []
    for centre, radius, share, color in [
        ((0, 0, 0.5), 0.5, 0.3, (0.9, 0.3, 0.2)),
        ((0.75, -0.5, 0.22), 0.22, 0.1, (0.2, 0.3, 0.8)),
        ((-0.8, -0.3, 0.28), 0.28, 0.1, (0.9, 0.7, 0.1)),
    ]:
        normals = directions(round(share * n), rng)
        colors = np.where(np.sin(normals @ [[7], [2], [9]]) > 0, color, 0.95) * (0.75 + 0.25 * normals[:, 2:])
        parts.append(surface(centre + radius * normals, normals, 3 * radius / len(normals) ** 0.5, colors, rng))

    # As in a capture, splats grow with their distance from the middle.
    count = round(0.45 * n)
    radii, angles = 1.5 * np.sinh(3.7 * rng.random((count, 1)) ** 0.75), rng.uniform(0, 2 * np.pi, (count, 1))
    points = radii * np.c_[np.cos(angles), np.sin(angles), np.zeros(count)]
    colors = np.where(np.sin(3 * points[:, :1]) * np.sin(3 * points[:, 1:2]) > 0, (0.4, 0.55, 0.25), (0.25, 0.4, 0.2))
    parts.append(surface(points, np.tile([0, 0, 1], (count, 1)), 5 * np.hypot(radii, 1) / count**0.5, colors, rng))

    normals = directions(n - sum(len(part[0]) for part in parts), rng)
    normals[:, 2] = abs(normals[:, 2])
    colors = [0.85, 0.9, 0.97] - normals[:, 2:] * [0.7, 0.5, 0.15]
    parts.append(surface(30 * normals - [0, 0, 1], normals, 80 / len(normals) ** 0.5, colors, rng))
    return splats.Scene.from_arrays(*map(np.concatenate, zip(*parts, strict=True)))


def render(scene, eye, target=(0, 0, 0.35), up=(0, 0, 1), size=300, degrees=55):
    """A picture as splat viewers make it: each splat is projected, widened by 0.3 px², and blended front to back."""
    forward = np.subtract(target, eye, dtype=float)
    right = np.cross(forward, up)
    axes = np.array([axis / np.linalg.norm(axis) for axis in (right, np.cross(forward, right), forward)])
    gaussians, half_view = scene.gaussians, np.tan(np.radians(degrees / 2))
    points = (gaussians.means - eye) @ axes.T
    order = np.argsort(points[:, 2])[np.count_nonzero(points[:, 2] <= 0.01) :]
    depths, focal = points[order, 2:], size / 2 / half_view
    slopes = points[order, :2] / depths
    jacobians = (
        (axes[:2] - slopes.clip(-1.3 * half_view, 1.3 * half_view)[..., None] * axes[2]) * focal / depths[:, None]
    )
    shapes = jacobians @ gaussians.covariances[order] @ jacobians.swapaxes(1, 2) + 0.3 * np.eye(2)
    centres, inverses = focal * slopes + (size - 1) / 2, np.linalg.inv(shapes)
    opacities, colors = scene.opacities[order], scene.colors[order].clip(0)

    reach = np.sqrt(2 * np.log(np.maximum(255 * opacities, 1))[:, None] * shapes.diagonal(0, 1, 2))
    starts, stops = (np.ceil(centres + sign * reach).clip(0, size).astype(int) for sign in (-1, 1))
    image, clear = np.zeros((size, size, 3)), np.ones((size, size))
    for i in np.flatnonzero((stops > starts).all(axis=1)):
        (left, top), (right, bottom), ((xx, xy), (_, yy)) = starts[i], stops[i], inverses[i]
        x, y = np.arange(left, right) - centres[i, 0], np.arange(top, bottom)[:, None] - centres[i, 1]
        alpha = np.minimum(opacities[i] * np.exp(-0.5 * (xx * x * x + yy * y * y) - xy * x * y), 0.99)
        share = alpha * (alpha >= 1 / 255) * clear[top:bottom, left:right]
        image[top:bottom, left:right] += share[..., None] * colors[i]
        clear[top:bottom, left:right] -= share
    return image.clip(0, 1)


def plain_levels(scene, counts):
    """Runnalls' cost on opacity times area, with the opacity clipped."""
    g = scene.gaussians
    tree = gg.Mixture(scene.opacities * g.to_scale_rotation()[0][:, :2].prod(axis=1), g).merge_tree()
    for level in map(tree.cut, counts):
        merged = level.mixture.components
        scales, quaternions = merged.to_scale_rotation()
        opacities = np.minimum(level.mixture.weights / scales[:, :2].prod(axis=1), 1)
        yield splats.Scene.from_arrays(merged.means, scales, quaternions, opacities, level.average(scene.colors))


def psnr(image, original):
    return -10 * np.log10(np.mean((image - original) ** 2))


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    scene, counts, eye = garden(60_000), [15_000, 4000, 1000], (0.3, -2.4, 0.9)
    original = render(scene, eye)
    figure, panels = plt.subplot_mosaic("OOabc;OOdef", figsize=(11, 4.9), layout="constrained")
    panels["O"].imshow(original)
    panels["O"].set(title=f"{len(scene):,} splats", xticks=[], yticks=[])
    for name, level in zip("abcdef", [*splats.levels(scene, counts), *plain_levels(scene, counts)], strict=True):
        image = render(level, eye)
        panels[name].imshow(image)
        panels[name].set(title=f"{len(level):,}: {psnr(image, original):.1f} dB", xticks=[], yticks=[])
    panels["a"].set_ylabel("splats.levels")
    panels["d"].set_ylabel("Plain merging")
    figure.savefig("splat_levels.png", dpi=90)
