"""Living beside other code: signals, forks, threads, memory and imports."""

import multiprocessing
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import gaussgeo as gg
import joblib
import pytest
from numpy.testing import assert_array_equal
from support import assert_same, random_gaussians, run_code, run_python

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and fork")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")

LONG_CALLS = [
    "gg.cdist(g, g[:2000], workers=1)",
    "gg.pdist(g[:10_000])",
    "gg.distance(g[:, None], g[:2000])",
    "gg.cdist(wide, wide)",
    "gg.jeffreys_length(g[0], g[1], steps=10**11)",
    "gg.nearest(g, g, 200)",
    "gg.kmeans(g, 2000, rng=0)",
    "gg.kmedoids(g, 500, rng=0)",
    "gg.kcenter(g, 20_000, rng=0)",
    "gg.centroid(wide)",
    "gg.enclosing_ball(wide)",
    "gg.Mixture([1] * len(g), g).merge_tree(exact=True)",
    "gg.Mixture([1] * len(g), g).reduce(gate=0)",
    "gg.mixture_cdist(*[[gg.Mixture([1] * 50, g[i : i + 50]) for i in range(1000)]] * 2)",
    "gg.Mixture([1] * len(g), g).logpdf(g.means.repeat(10, axis=0))",
]


@posix
@pytest.mark.parametrize("call", LONG_CALLS)
def test_ctrl_c_stops_a_call_within_half_a_second(call):
    # The timer is a Python thread, so this also shows that the call releases the GIL.
    code = f"""
        import signal, threading, time
        import gaussgeo as gg
        from support import random_gaussians

        g, wide = random_gaussians(30_000, 8), random_gaussians(30, 200, spread=3)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        sent = time.monotonic() + 0.2
        try:
            {call}
        except KeyboardInterrupt:
            print(time.monotonic() - sent)
        assert gg.pdist(g[:100]).min() > 0
    """
    assert float(run_code(code)) < 0.5


@posix
def test_a_forked_child_computes_after_its_parent():
    code = """
        import os, signal
        import gaussgeo as gg
        from support import random_gaussians

        g = random_gaussians(400, 3)
        expected = gg.pdist(g, workers=2)
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(int((gg.pdist(g, workers=2) != expected).any()))
        print(os.wait()[1], (gg.pdist(g, workers=2) == expected).all())
    """
    assert run_code(code) == "0 True"


SETS = [random_gaussians(200, 3, seed) for seed in range(6)]


def test_calls_from_several_python_threads():
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(gg.pdist, SETS * 2)), [gg.pdist(g) for g in SETS * 2])


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_multiprocessing(method):
    expected = [gg.pdist(g) for g in SETS]
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert_array_equal(pool.map_async(gg.pdist, SETS).get(60), expected)
        with pytest.raises(gg.InvalidGaussianError, match=r"a\[1\]"):
            pool.apply_async(gg.pdist, [([0], [[[1]], [[-1]]])]).get(60)


def test_joblib_with_memory_mapped_arguments():
    results = joblib.Parallel(2, max_nbytes=100)(joblib.delayed(gg.pdist)(g) for g in SETS)
    assert_array_equal(results, [gg.pdist(g) for g in SETS])


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickles_and_reprs(protocol):
    def copied(value):
        copy = pickle.loads(pickle.dumps(value, protocol))
        assert repr(copy) == repr(value)
        assert repr(value).startswith(type(value).__name__)
        assert len(repr(value)) < 120
        return copy

    g, h = SETS[:2]
    assert_same(copied(g), g)
    assert_same(copied(g[0]), g[0])
    assert_same(gg.exp(g, copied(gg.log(g, h))), h, 1e-8)
    assert_array_equal(copied(gg.kmeans(g, 3, rng=0)).labels, gg.kmeans(g, 3, rng=0).labels)
    assert_array_equal(copied(gg.NeighborIndex(g, "hilbert")).query(h, 3), gg.nearest(h, g, 3, "hilbert"))


def test_progress_is_shown_only_on_request(capsys):
    quiet = gg.pdist(SETS[0])
    assert capsys.readouterr() == ("", "")
    assert_array_equal(gg.pdist(SETS[0], progress=True), quiet)
    assert "100%" in capsys.readouterr().err


def test_progress_rises_during_a_call(monkeypatch):
    class Enough(Exception):
        pass

    def show(_, done, total):
        fractions.append(done / total)
        if len(set(fractions)) == 3:
            raise Enough

    fractions, g = [], random_gaussians(3000, 8)
    monkeypatch.setattr("gaussgeo._progress.Bar.show", show)
    with pytest.raises(Enough):
        gg.pdist(g, workers=2, progress=True)
    assert fractions == sorted(fractions)
    assert fractions[-1] < 1


UNDER_A_CAP = """
    import resource
    import numpy as np
    import gaussgeo as gg
    from support import random_gaussians

    g = random_gaussians(100_000, 3)
    tied = gg.Gaussians(np.zeros((100_000, 100)), np.eye(100))
    gg.pdist(g[:300])
    with open("/proc/self/statm") as status:
        cap = int(status.read().split()[0]) * resource.getpagesize() + 2**29
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    try:
        {}
    except MemoryError:
        print("refused", gg.pdist(g[:300]).min() > 0)
"""


@linux
@pytest.mark.parametrize(
    "call",
    [
        "gg.cdist(g, g)",
        "gg.pdist(g)",
        "gg.distance(g[:, None], g)",
        "gg.fisher_rao_bounds(g[:, None], g)",
        "gg.geodesic(g, g, np.linspace(0, 1, 10_000))",
        "gg.log(g[:, None], g)",
        "gg.embed(tied)",
        "tied.regularized()",
        "gg.concatenate([g] * 1000)",
        "gg.Gaussians.from_samples(np.zeros((2, 100_000)))",
        "gg.nearest(g, g, 50_000)",
        "gg.NeighborIndex(g, 'kl').query(g, 50_000)",
    ],
)
def test_too_large_a_request_is_a_memory_error(call):
    assert run_code(UNDER_A_CAP.format(call), RAYON_NUM_THREADS="2") == "refused True"


@linux
def test_no_call_aborts_when_memory_runs_out():
    assert run_python("capped.py", 20_000, 0, 300, 1500, 6000, RAYON_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1") == ""


@linux
def test_the_deepest_kernel_needs_no_more_stack_than_the_import_has_mapped():
    code = """
        from pathlib import Path
        import gaussgeo as gg
        from support import random_gaussians

        def stack():
            return Path("/proc/self/status").read_text().split("VmStk:")[1].split()[0]

        before = stack()
        for d in 3, 6, 20:
            gg.pdist(random_gaussians(20, d), workers=1)
        print(stack() == before)
    """
    assert run_code(code) == "True"


@linux
def test_threads_follow_the_affinity():
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    code = """
        import os
        import gaussgeo as gg
        from support import random_gaussians

        def threads_after_a_call(cores, workers=None):
            os.sched_setaffinity(0, cores)
            before = set(os.listdir("/proc/self/task"))
            gg.pdist(g, workers=workers)
            return [os.sched_getaffinity(int(thread)) for thread in set(os.listdir("/proc/self/task")) - before]

        g, (first, second, *_) = random_gaussians(300, 3), os.sched_getaffinity(0)
        assert threads_after_a_call({first}) == []
        assert threads_after_a_call({first, second}) == [{first, second}]
        assert threads_after_a_call({first, second}) == []
        assert threads_after_a_call({second}, workers=2) == [{second}]
    """
    run_code(code, RAYON_NUM_THREADS="2")


@linux
def test_distance_prepares_its_inputs_tile_by_tile():
    call = "print(gg.distance(tied[:20_000], (np.ones(100), np.eye(100)), 'kl').max())"
    assert float(run_code(UNDER_A_CAP.format(call), RAYON_NUM_THREADS="2")) == pytest.approx(50)


@linux
@pytest.mark.parametrize("limits", [{"RAYON_NUM_THREADS": "1"}, {"RAYON_NUM_THREADS": "", "OMP_NUM_THREADS": "1"}])
def test_the_environment_caps_the_threads(limits):
    code = """
        import os
        import gaussgeo as gg
        from support import random_gaussians

        g = random_gaussians(500, 3)
        before = len(os.listdir("/proc/self/task"))
        gg.pdist(g)
        capped = len(os.listdir("/proc/self/task"))
        gg.pdist(g, workers=2)
        print(before == capped < len(os.listdir("/proc/self/task")))
    """
    assert run_code(code, **limits) == "True"


def test_import_loads_only_numpy_and_the_standard_library():
    code = """
        import sys
        import numpy
        before = set(sys.modules)
        import gaussgeo
        print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names - {"numpy"})
        print("numpy.random" in set(sys.modules) - before)
    """
    assert run_code(code).split() == ["gaussgeo", "False"]


@pytest.mark.parametrize(
    ("module", "use", "advice"),
    [
        ("tqdm", "gg.distance(([0], [[1]]), ([0], [[1]]), progress=True)", "pip install tqdm"),
        ("matplotlib", "import gaussgeo.plot", "pip install matplotlib"),
        ("sklearn", "import gaussgeo.sklearn", "pip install scikit-learn"),
        ("dask", "import gaussgeo.dask", "pip install dask"),
        ("torch", "import gaussgeo.torch", "pip install torch"),
        ("jax", "import gaussgeo.jax", "pip install jax"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, use, advice):
    code = f"""
        import sys
        sys.modules["{module}"] = None
        import gaussgeo as gg
        try:
            {use}
        except ImportError as error:
            print(error)
    """
    assert advice in run_code(code)
