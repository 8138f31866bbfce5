"""Textbook formulas in NumPy, SciPy and mpmath. Nothing here calls gaussgeo."""

import mpmath
import numpy as np
from scipy import integrate, linalg, optimize


def embedding(mean, covariance):
    return np.block([[covariance + np.outer(mean, mean), mean[:, None]], [mean, 1.0]])


def unembedding(matrix):
    mean = matrix[:-1, -1] / matrix[-1, -1]
    return mean, matrix[:-1, :-1] - matrix[-1, -1] * np.outer(mean, mean)


def power(matrix, exponent):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T


def _kl(m0, c0, m1, c1):
    ratio, delta = np.linalg.solve(c1, c0), m1 - m0
    return (np.trace(ratio) - len(m0) - np.linalg.slogdet(ratio)[1] + delta @ np.linalg.solve(c1, delta)) / 2


def _fisher_rao(m0, c0, m1, c1):
    """A general-purpose minimiser on the fibre. Good for pairs that are neither very near nor very far."""
    d, upper = len(m0), np.triu_indices(len(m0), 1)
    left, right = power(c0, -0.5), power(c1, -0.5)

    def squared_length(unknowns):
        skew = np.zeros((d, d))
        skew[upper] = unknowns
        u, cosh, vt = np.linalg.svd(left @ (c0 + c1 + np.outer(m1 - m0, m1 - m0) / 2 + skew - skew.T) @ right / 2)
        t = np.arccosh(np.maximum(cosh, 1 + 1e-15))
        slope = left @ (u * (2 * t / np.sinh(t))) @ vt @ right
        return 2 * t @ t, (slope - slope.T)[upper]

    start, options = np.zeros(len(upper[0])), {"ftol": 1e-16, "gtol": 1e-9}
    if d == 1:
        return np.sqrt(squared_length(start)[0])
    return np.sqrt(optimize.minimize(squared_length, start, jac=True, method="L-BFGS-B", options=options).fun)


def distance(a, b, metric):
    """For one well-conditioned pair."""
    m0, c0, m1, c1 = a.means, a.covariances, b.means, b.covariances
    delta, middle = m1 - m0, (c0 + c1) / 2
    match metric:
        case "fisher_rao":
            return _fisher_rao(m0, c0, m1, c1)
        case "hilbert" | "calvo_oller":
            logs = np.log(linalg.eigvalsh(embedding(m1, c1), embedding(m0, c0)))
            return np.ptp(logs) if metric == "hilbert" else np.sqrt(logs @ logs / 2)
        case "kl":
            return _kl(m0, c0, m1, c1)
        case "jeffreys":
            return _kl(m0, c0, m1, c1) + _kl(m1, c1, m0, c0)
        case "bhattacharyya":
            log_dets = np.linalg.slogdet([middle, c0, c1])[1]
            return delta @ np.linalg.solve(middle, delta) / 8 + log_dets @ [0.5, -0.25, -0.25]
        case "hellinger":
            return np.sqrt(-np.expm1(-distance(a, b, "bhattacharyya")))
        case "wasserstein":
            root = power(c0, 0.5)
            return np.sqrt(delta @ delta + np.trace(c0 + c1 - 2 * power(root @ c1 @ root, 0.5)))
    raise ValueError(metric)


def matrix(a, b, metric):
    return np.array([[distance(p, q, metric) for q in b] for p in a])


@mpmath.workprec(400)
def diagonal_distances(variances0, variances1, shift):
    """Every distance between two diagonal Gaussians whose means differ by `shift` in the first coordinate only."""
    v0, v1 = ([mpmath.mpf(float(x)) for x in variances] for variances in (variances0, variances1))
    rows = list(zip(v0, v1, [mpmath.mpf(shift) ** 2] + [0] * (len(v0) - 1), strict=True))
    log, sqrt = mpmath.log, mpmath.sqrt
    trace, determinant = (v1[0] + rows[0][2]) / v0[0] + 1, v1[0] / v0[0]
    largest = trace / 2 + sqrt(trace**2 / 4 - determinant)
    logs = [log(largest), log(determinant / largest), *(log(q / p) for p, q, _ in rows[1:])]
    poincare = [mpmath.acosh(1 + (s / 2 + (sqrt(p) - sqrt(q)) ** 2) / (2 * sqrt(p * q))) for p, q, s in rows]
    bhattacharyya = sum(s / (4 * (p + q)) + log((p + q) / (2 * sqrt(p * q))) / 2 for p, q, s in rows)
    distances = {
        "fisher_rao": sqrt(2 * sum(x**2 for x in poincare)),
        "hilbert": max(logs) - min(logs),
        "calvo_oller": sqrt(sum(x**2 for x in logs) / 2),
        "kl": sum((p + s) / q - 1 - log(p / q) for p, q, s in rows) / 2,
        "jeffreys": sum((p + s) / q + (q + s) / p - 2 for p, q, s in rows) / 2,
        "bhattacharyya": bhattacharyya,
        "hellinger": sqrt(1 - mpmath.exp(-bhattacharyya)),
        "wasserstein": sqrt(sum(s + (sqrt(p) - sqrt(q)) ** 2 for p, q, s in rows)),
    }
    return {metric: float(value) for metric, value in distances.items()}


@mpmath.workprec(400)
def factor_distances(a, b):
    """Two distances between Gaussians that are given as (mean, Cholesky factor)."""
    (m0, l0), (m1, l1) = ([mpmath.matrix(part.tolist()) for part in side] for side in (a, b))
    d, delta, middle = l0.rows, m1 - m0, (l0 * l0.T + l1 * l1.T) / 2
    log_ratio = mpmath.log(mpmath.det(middle) / abs(mpmath.det(l0) * mpmath.det(l1)))
    relative = mpmath.eye(d + 1)
    relative[:d, :d], relative[:d, d] = l0**-1 * l1, l0**-1 * delta
    logs = [2 * mpmath.log(value) for value in mpmath.svd_r(relative, compute_uv=False)]
    return {
        "bhattacharyya": float((delta.T * middle**-1 * delta)[0] / 8 + log_ratio / 2),
        "calvo_oller": float(mpmath.sqrt(sum(x**2 for x in logs) / 2)),
    }


def point(a, b, t, curve):
    """The mean and covariance at `t` on any curve but the Fisher-Rao geodesic."""
    m0, c0, m1, c1 = a.means, a.covariances, b.means, b.covariances
    p, q = embedding(m0, c0), embedding(m1, c1)
    match curve:
        case "linear":
            return (1 - t) * m0 + t * m1, (1 - t) * c0 + t * c1
        case "mixture":
            return unembedding((1 - t) * p + t * q)
        case "hilbert":
            alpha, beta = linalg.eigvalsh(q, p)[[0, -1]]
            s = (beta**t - alpha**t) / ((beta - 1) * alpha**t + (1 - alpha) * beta**t)
            return point(a, b, s, "mixture")
        case "exponential":
            covariance = np.linalg.inv((1 - t) * np.linalg.inv(c0) + t * np.linalg.inv(c1))
            return covariance @ ((1 - t) * np.linalg.solve(c0, m0) + t * np.linalg.solve(c1, m1)), covariance
        case "calvo_oller":
            root, inverse = power(p, 0.5), power(p, -0.5)
            return unembedding(root @ power(inverse @ q @ inverse, t) @ root)
        case "wasserstein":
            root, inverse = power(c0, 0.5), power(c0, -0.5)
            transport = (1 - t) * np.eye(len(m0)) + t * inverse @ power(root @ c1 @ root, 0.5) @ inverse
            return (1 - t) * m0 + t * m1, transport @ c0 @ transport
    raise ValueError(curve)


def shoot(start, velocity, times):
    """Integrates μ″ = Σ′Σ⁻¹μ′, Σ″ = Σ′Σ⁻¹Σ′ − μ′μ′ᵀ, and returns the means and covariances at `times`."""
    d = start.dim

    def slope(_, state):
        position, speed = state.reshape(2, d + 1, d)
        turn = np.linalg.solve(position[1:], speed[1:]).T
        return np.vstack([speed, turn @ speed[0], turn @ speed[1:] - np.outer(speed[0], speed[0])]).ravel()

    state = np.vstack([start.means, start.covariances, *velocity]).ravel()
    path = integrate.solve_ivp(slope, (0, times[-1]), state, "DOP853", times, rtol=1e-12, atol=1e-14)
    positions = path.y.T.reshape(-1, 2, d + 1, d)[:, 0]
    return positions[:, 0], positions[:, 1:]
