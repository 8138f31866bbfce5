"""Distances between two normals in 400-bit arithmetic, on object arrays of gmpy2 floats. Nothing here calls gaussgeo.

Fisher-Rao is solved between N(0, I) and N(m, diag(s²)), as the least of √(2 Σ tᵢ²) over skew matrices Ω, where the
cosh tᵢ are the singular values of (base + Ω) diag(s)⁻¹ / 2, and base = I + diag(s²) + mmᵀ/2.
"""

import gmpy2
import numpy as np
from gmpy2 import mpfr

gmpy2.get_context().precision = 400

big = np.vectorize(mpfr, otypes=[object])
log = np.vectorize(gmpy2.log, otypes=[object])
sqrt = np.vectorize(gmpy2.sqrt, otypes=[object])
acosh = np.vectorize(gmpy2.acosh, otypes=[object])
sinh = np.vectorize(gmpy2.sinh, otypes=[object])

# Far below what a double shows, while its square still shows beside 1 in 400 bits.
TINY = mpfr(10) ** -50
# Above this dimension a Newton step in 400 bits takes too long, so Ω is found in doubles.
LARGEST_EXACT_DIM = 5
# Other starts are tried above this length, with a margin to the 11 up to which the package promises ten digits.
SEVERAL_GEODESICS_FROM = 9


def cholesky(a):
    low = big(np.zeros(a.shape))
    for j in range(len(a)):
        column = a[j:, j] - (low[j:, :j] @ low[j, :j] if j else 0)
        if not column[0] > 0:
            raise np.linalg.LinAlgError
        low[j:, j] = column / gmpy2.sqrt(column[0])
    return low


def lower_inverse(low):
    inverse = big(np.eye(len(low)))
    for i in range(len(low)):
        inverse[i] = (inverse[i] - (low[i, :i] @ inverse[:i] if i else 0)) / low[i, i]
    return inverse


def inverse(a):
    root = lower_inverse(cholesky(a))
    return root.T @ root


def eigh(a):
    """Cyclic Jacobi."""
    a = a.copy()
    vectors = big(np.eye(len(a)))
    for _ in range(60):
        turned = False
        for p, q in zip(*np.tril_indices(len(a), -1), strict=True):
            if a[p, q] ** 2 <= TINY**4 * abs(a[p, p] * a[q, q]):
                continue
            turned = True
            z = (a[q, q] - a[p, p]) / (2 * a[p, q])
            tangent = (1 if z >= 0 else -1) / (abs(z) + gmpy2.sqrt(1 + z * z))
            cosine = 1 / gmpy2.sqrt(1 + tangent * tangent)
            for x in a, a.T, vectors.T:
                x[p], x[q] = cosine * (x[p] - tangent * x[q]), cosine * (tangent * x[p] + x[q])
            a[p, q] = a[q, p] = mpfr(0)
        if not turned:
            return a.diagonal().copy(), vectors
    raise RuntimeError("Jacobi did not converge")


def spectrum(base, s, omega):
    """The singular value decomposition U, σ, V at Ω, and t = acosh σ."""
    k = (base + omega) / s / 2
    squares, u = eigh(k @ k.T)
    sigma = sqrt(np.maximum(squares, 1 + TINY**2))
    return u, sigma, (k.T @ u) / sigma, acosh(sigma)


def derivative_weights(sigma, t, sinh_t):
    """The derivatives of Σ t² by σ, and its Hessian's weights on the symmetric and skew parts of Uᵀ dK V."""
    first = 2 * t / sinh_t
    second = (2 - first * sigma) / sinh_t**2
    gap = sigma[:, None] - sigma
    same = abs(gap) < 1e-9 * sigma
    symmetric = np.where(same, second[:, None], (first[:, None] - first) / np.where(same, 1, gap))
    return first, symmetric, (first[:, None] + first) / (sigma[:, None] + sigma)


def damped_step(convex, rest, gradient):
    """Newton's step, with as much of the Hessian's concave part as leaves it positive definite."""
    for share in 1, 0.999, 0.99, 0.9, 0.5, 0:
        try:
            whitener = lower_inverse(cholesky(convex + share * rest))
        except np.linalg.LinAlgError:
            continue
        return -whitener.T @ (whitener @ gradient)
    raise RuntimeError("the convex part of the Hessian is not positive definite")


def newton(base, s, omega):
    """The length at the local minimum that damped Newton steps reach from Ω."""
    lower = np.tril_indices(len(s), -1)
    u, sigma, v, t = spectrum(base, s, omega)
    if len(s) == 1:
        return gmpy2.sqrt(2 * t @ t)
    for _ in range(400):
        objective = t @ t
        first, symmetric_weights, skew_weights = derivative_weights(sigma, t, sinh(t))
        r = v / s[:, None] / 2
        changes = np.array([np.outer(u[i], r[j]) - np.outer(u[j], r[i]) for i, j in zip(*lower, strict=True)])
        gradient = np.array([change.diagonal() @ first for change in changes])
        symmetric = ((changes + changes.transpose(0, 2, 1)) / 2).reshape(len(changes), -1)
        skew = changes.reshape(len(changes), -1) - symmetric
        convex = (skew * skew_weights.ravel()) @ skew.T
        step = damped_step(convex, (symmetric * symmetric_weights.ravel()) @ symmetric.T, gradient)
        decrement = -gradient @ step
        if decrement < 1e-24 * objective:
            return gmpy2.sqrt(2 * objective)
        move = big(np.zeros(base.shape))
        move[lower] = step
        move = move - move.T
        while True:
            u, sigma, v, t = spectrum(base, s, omega + move)
            if t @ t < objective - 1e-4 * decrement:
                break
            move = move / 2
            decrement = decrement / 2
        omega = omega + move
    raise RuntimeError("Newton did not converge")


def starts(s, m, rng):
    """Values of Ω that make the matrix triangular, block triangular or randomly signed."""
    d = len(s)
    rank = np.argsort(np.argsort(s))
    signs = [np.sign(rank[None, :] - rank[:, None])]
    signs += [(rank < k)[:, None] * 1 - (rank < k)[None, :] * 1 for k in range(1, d) if d > 2]
    for _ in range(d):
        upper = np.triu(rng.integers(-1, 2, size=(d, d)), 1)
        signs.append(upper - upper.T)
    return [np.outer(m, m) / 2 * sign.astype(object) for sign in signs]


def skew_part(x):
    return (x - x.T) / 2


def truncated_step(s, u, sigma, v, t):
    """The gradient, and Newton's step by preconditioned conjugate gradients, in doubles."""
    first, symmetric_weights, skew_weights = derivative_weights(sigma, t, np.sinh(t))
    direct = (symmetric_weights + skew_weights) / 2
    transposed = (symmetric_weights - skew_weights) / 2
    r = v / s[:, None] / 2
    gradient = skew_part((u * first) @ r.T)

    # The preconditioner is the Hessian's diagonal, in axes where that holds most of it.
    frame = (u * np.sqrt(first / sigma)) @ r.T
    axes = np.linalg.eigh(frame + frame.T)[1]
    left, right = axes.T @ u, axes.T @ r
    cross = (left * left) @ direct @ (right * right).T
    diagonal = abs(cross + cross.T - 2 * (left * right) @ transposed @ (left * right).T) + np.eye(len(s))

    step = np.zeros_like(gradient)
    direction = np.zeros_like(gradient)
    residual = -gradient
    last_size = 1
    for iteration in range(60):
        smooth = axes @ ((axes.T @ residual @ axes) / diagonal) @ axes.T
        size = np.sum(residual * smooth)
        if size < 1e-24:
            break
        direction = skew_part(smooth) + size / last_size * direction
        last_size = size
        change = u.T @ direction @ r
        product = skew_part(u @ (direct * change + transposed * change.T) @ r.T)
        curvature = np.sum(direction * product)
        if curvature <= 0:
            return gradient, step if iteration else direction
        step = step + size / curvature * direction
        residual = residual - size / curvature * product
    return gradient, step


def minimum_in_doubles(s, m):
    """Ω for a large, well-conditioned pair. Its error enters the length only squared."""
    base = np.diag(1 + s * s) + np.outer(m, m) / 2

    def spectrum_at(omega):
        u, sigma, vt = np.linalg.svd((base + omega) / s / 2)
        sigma = np.maximum(sigma, 1 + 1e-9)
        return u, sigma, vt.T, np.arccosh(sigma)

    omega = np.zeros_like(base)
    for _ in range(100):
        u, sigma, v, t = spectrum_at(omega)
        gradient, step = truncated_step(s, u, sigma, v, t)
        if -np.sum(gradient * step) < 1e-12 * (t @ t):
            return omega + step
        while np.sum(spectrum_at(omega + step)[3] ** 2) > t @ t:
            step = step / 2
        omega = omega + step
    raise RuntimeError("truncated Newton did not converge")


def geodesic_lengths(s, m, rng):
    """The lengths of the geodesics found, that from Ω = 0 first. Without `rng` it is the only start."""
    base = np.diag(1 + s * s) + np.outer(m, m) / 2
    if len(s) > LARGEST_EXACT_DIM:
        t = spectrum(base, s, big(minimum_in_doubles(s.astype(float), m.astype(float))))[3]
        return [gmpy2.sqrt(2 * t @ t)]
    found = [newton(base, s, 0 * base)]
    if found[0] > SEVERAL_GEODESICS_FROM and rng is not None:
        found += [newton(base, s, omega) for omega in starts(s, m, rng)]
    return found


def exact_closed_forms(mean0, cov0, mean1, cov1):
    """Every metric from N₀ to N₁ but Fisher-Rao, and the s and m of the pair."""
    cov0, cov1 = big(cov0), big(cov1)
    delta = big(mean1) - big(mean0)
    factor = cholesky(cov0)
    whitener = lower_inverse(factor)
    ratio, axes = eigh(whitener @ cov1 @ whitener.T)
    m = axes.T @ (whitener @ delta)
    tail = np.append(m, mpfr(1))
    cone = log(eigh(np.diag(np.append(ratio, mpfr(0))) + np.outer(tail, tail))[0])
    kl = np.sum(1 / ratio - 1 + log(ratio) + m * m / ratio) / 2
    bhattacharyya = np.sum(m * m / (1 + ratio) / 4 + log((1 + ratio) / 2 / sqrt(ratio)) / 2)
    overlap = np.sum(sqrt(eigh(factor.T @ cov1 @ factor)[0]))
    values = {
        "calvo_oller": gmpy2.sqrt(cone @ cone / 2),
        "hilbert": max(cone) - min(cone),
        "kl": kl,
        "jeffreys": kl + np.sum(ratio - 1 - log(ratio) + m * m) / 2,
        "bhattacharyya": bhattacharyya,
        "hellinger": gmpy2.sqrt(-gmpy2.expm1(-bhattacharyya)),
        "wasserstein": gmpy2.sqrt(abs(delta @ delta + np.trace(cov0 + cov1) - 2 * overlap)),
    }
    return values, sqrt(ratio), m


def closed_forms(*pair):
    """The same, with the metrics rounded to doubles."""
    values, s, m = exact_closed_forms(*pair)
    return {metric: float(value) for metric, value in values.items()}, s, m


def distances(mean0, cov0, mean1, cov1, rng=None):
    """Every metric from N₀ to N₁, and the lengths of all the geodesics found."""
    values, s, m = closed_forms(mean0, cov0, mean1, cov1)
    lengths = [float(length) for length in geodesic_lengths(s, m, rng)]
    return {"fisher_rao": min(lengths), **values}, lengths
