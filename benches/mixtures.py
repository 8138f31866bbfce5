"""Times the mixture operations beside their peers, measures their quality, and prints Markdown tables.

    python benches/mixtures.py [--data DIR] [peers | quality | kde | fitting | search ...]

DIR holds photo_gmm_xyrgb.npz, tracking_ais_gmphd.npz and splats_500k.npz. Sets that are missing are generated.
"""

import resource
import subprocess
import sys
import time
from functools import cache

import gaussgeo as gg
import numpy as np
from common import main, read, seconds, show, table
from scipy.spatial import cKDTree
from scipy.stats import gaussian_kde

# The file, and the size and dimension of its stand-in.
SETS = {
    "photo": ("photo_gmm_xyrgb", 256, 5),
    "tracker": ("tracking_ais_gmphd", 2663, 4),
    "splats": ("splats_500k", 500_000, 3),
}
METHODS = {
    "`merge`": {},
    "`merge`, `refine=False`": {"refine": False},
    "`merge`, `l2`": {"metric": "l2"},
    "`optimize`, `l2`": {"method": "optimize"},
    "`kmeans`, `kl`": {"method": "kmeans"},
    "`kmedoids`, `fisher_rao`": {"method": "kmedoids"},
    "`kmedoids`, `hilbert`": {"method": "kmedoids", "metric": "hilbert"},
    "`kcenter`, `fisher_rao`": {"method": "kcenter"},
    "`kcenter`, `hilbert`": {"method": "kcenter", "metric": "hilbert"},
}


def generated(n, d):
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(n, d, d + 2)) / np.sqrt(d + 2)
    means = rng.uniform(0, 2 * n ** (1 / d), (n, d))
    return gg.Mixture(rng.exponential(size=n), (means, roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(d)))


@cache
def load(name, data):
    file, n, d = SETS[name]
    if data is None or not (data / f"{file}.npz").exists():
        print(f"{file} is generated", file=sys.stderr)
        return generated(n, d)
    return gg.Mixture(np.load(data / f"{file}.npz")["weights"], read(data / f"{file}.npz"))


def stone_soup(mix, k):
    """The time of one reduction. The gate is the least that misses no pair within the default merge threshold."""
    from stonesoup.mixturereducer.gaussianmixture import GaussianMixtureReducer
    from stonesoup.types.state import WeightedGaussianState

    parts = zip(mix.weights, mix.components.means, mix.components.covariances, strict=True)
    states = [WeightedGaussianState(mean[:, None], covariance, weight=weight) for weight, mean, covariance in parts]
    gate = 4 * np.sqrt(np.linalg.eigvalsh(mix.components.covariances).max())
    start = time.process_time()
    GaussianMixtureReducer(max_number_components=k, kdtree_max_distance=gate).reduce(states)
    return time.process_time() - start, f"Stone Soup, k-d tree with a gate of {gate:.0f}"


def peers(data):
    photo, tracker, splats = (load(name, data) for name in SETS)
    means, x = splats.components.means, photo.sample(100_000, rng=0)
    tree = seconds(lambda: splats.merge_tree(workers=1).cut(50_000, workers=1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    neighbors = seconds(lambda: cKDTree(means).query(means, 8)), "`cKDTree`, 8 neighbours"
    sklearn, soup = (seconds(photo.to_sklearn().score_samples, x), "`score_samples`"), stone_soup(tracker, 100)
    rows = [
        ("Tracker to 100, `refine=False`", seconds(tracker.simplify, 100, refine=False, workers=1), *soup),
        ("Tracker to 100", seconds(tracker.simplify, 100, rng=0, workers=1), *soup),
        (f"Splats, `merge_tree().cut(50_000)`; {peak:.0f} MB at peak", tree, *neighbors),
        ("Splats, `simplify(50_000)`", seconds(splats.simplify, 50_000, rng=0, workers=1), *neighbors),
        ("Photo, `logpdf` of 100,000 points", seconds(photo.logpdf, x, workers=1), *sklearn),
    ]
    header = ["One thread", "gaussgeo", "Peer", "Its time", "Ours ÷ its"]
    table(header, ([job, show(ours), peer, show(its), f"{ours / its:.3g}"] for job, ours, its, peer in rows))

    calls = {"Photo, `logpdf`": (photo.logpdf, x), "Splats, `merge_tree`": (splats.merge_tree,)}
    times = {job: [seconds(*call, workers=n) for n in (1, 2)] for job, call in calls.items()}
    header = ["Elapsed", "One thread", "Two", "Ratio"]
    table(header, ([job, show(one), show(two), f"{one / two:.2f}"] for job, (one, two) in times.items()))


def kl(mix, result):
    return gg.mixture_kl(mix, result.mixture, 100_000, rng=0)[0]


def quality(data):
    def measure(name, k, how):
        mix = load(name, data)
        results = [mix.simplify(k, rng=seed, **how) for seed in range(3)]
        found, error = [kl(mix, result) for result in results], gg.mixture_ise(mix, results[0].mixture)
        error /= gg.mixture_ise(mix, mix.simplify(k, refine=False).mixture)
        time = seconds(mix.simplify, k, rng=0, workers=1, **how)
        low, high = f"{min(found):#.3g}", f"{max(found):#.3g}"
        return low if low == high else f"{low} to {high}", f"{error:.2g}", show(time)

    rows = ([name, *measure("photo", 32, how), *measure("tracker", 100, how)] for name, how in METHODS.items())
    table(["Method", "Photo: KL", "ISE", "Time", "Tracker: KL", "ISE", "Time"], rows)


def kde(data):
    """Against a thousand passes of EM on a fine grid, from the same merge."""
    from sklearn.datasets import load_sample_image

    rng = np.random.default_rng(0)
    pixels = rng.choice(load_sample_image("china.jpg").reshape(-1, 3), 20_000)[:, [0, 2]] + rng.random((20_000, 2))
    mix = gg.Mixture.from_kde(gaussian_kde(pixels.T))
    grid = np.stack(np.meshgrid(*[np.linspace(-110, 370, 240)] * 2), axis=-1).reshape(-1, 2)
    logs = mix.logpdf(grid)
    shares = np.exp(logs) / np.exp(logs).sum()

    def row(k):
        merged, refined = (mix.simplify(k, refine=refine, rng=0).mixture for refine in (False, True))
        fitted = gg.fit_mixture(grid, k, shares * (shares > 1e-14), init=merged, max_iter=1000, tol=0, ridge=0).mixture
        errors = (f"{shares @ (logs - small.logpdf(grid)):.2g}" for small in (merged, fitted, refined))
        return [str(k), *errors, show(seconds(mix.simplify, k, rng=0, workers=1))]

    table(["k", "KL after merging", "After 1,000 passes of EM", "`simplify(k)`", "Its time"], map(row, [10, 20, 50]))


def fitting(data):
    """In a process of its own, whose whole peak is counted."""
    code = """if True:
        import time, gaussgeo as gg, numpy as np
        truth = gg.Mixture(np.ones(64), (np.random.default_rng(0).uniform(0, 20, (64, 3)), np.eye(3)))
        points = truth.sample(2_000_000, rng=0)
        start, fitted = time.perf_counter(), gg.fit_mixture(points, 64, rng=0)
        took, status = time.perf_counter() - start, open("/proc/self/status").read()
        print(took, fitted.iterations, status.split("VmHWM:")[1].split()[0])
    """
    took, passes, peak = map(float, subprocess.check_output([sys.executable, "-c", code]).split())
    header = ["Two million points, d = 3, k = 64", "Passes", "Peak of the process"]
    table(header, [[f"{show(took)} on two cores", f"{passes:.0f}", f"{peak / 1000:.0f} MB"]])


def search(data):
    splats, rows = load("splats", data), []
    means = splats.components.means
    subsets = {"neighbouring": np.argsort(np.linalg.norm(means - means[0], axis=1))[:5000], "scattered": np.s_[::100]}
    for name, subset in subsets.items():
        mix = gg.Mixture(splats.weights[subset], splats.components[subset])
        for exact in True, False:
            tree, time = mix.merge_tree(exact=exact), seconds(mix.merge_tree, exact=exact, workers=1)
            rows.append(
                [f"{name}, `{exact=}`", *(f"{kl(mix, tree.cut(k)):#.3g}" for k in (2500, 500, 100)), show(time)]
            )
    table(["5,000 splats", "KL at 2,500", "At 500", "At 100", "Time"], rows)


if __name__ == "__main__":
    main(__doc__, peers, quality, kde, fitting, search)
