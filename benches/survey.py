"""Looks for slow corners: every public operation at d = 3, 16 and 64, and prints Markdown tables.

    python benches/survey.py [--data DIR] [ratios | scaling | rust ...]

`ratios` gives the peer's time over ours, for one item, a large batch and a real one. `scaling` gives the growth of time
and of peak memory from n to 10n, and the gain from two threads; it needs Linux. `rust` needs cargo. The variable ONLY
chooses operations by a regular expression.
"""

import ctypes
import os
import re
import subprocess
import tempfile
import warnings
from pathlib import Path

import gaussgeo as gg
import numpy as np
from common import main, seconds, show, table, times
from survey_calls import CALLS, Inputs

HERE = Path(__file__).parent
LARGE = {3: 5000, 16: 500, 64: 48}
CHOSEN = {name: call for name, call in CALLS.items() if re.search(os.environ.get("ONLY", ""), name)}


def briefly(call, *arguments):
    """The first call makes the inputs that it needs. A long one is not worth repeating."""
    if (first := seconds(call, *arguments, budget=1e-9)) > 0.5:
        return first
    return seconds(call, *arguments, budget=0.04)


def ratio(name, inputs):
    ours, _, peer = CALLS[name]
    try:
        own = briefly(ours, inputs, 1)
    except gg.OutOfRangeError:
        return "refused"
    if peer is None:
        return show(own)
    try:
        return times(briefly(peer, inputs) / own)
    except ValueError, np.linalg.LinAlgError:
        return "peer fails"


def ratios(data):
    # numba compiles at the first call.
    CALLS["reduce"][2](Inputs(3, 1))
    cases = {f"One, d = {d}": Inputs(d, 1) for d in LARGE} | {f"Many, {d}": Inputs(d, n) for d, n in LARGE.items()}
    if data:
        cases |= {f"Real, {inputs.d}": inputs for inputs in (Inputs(d, n, data) for d, n in LARGE.items())}
    rows = ([f"`{name}`", CALLS[name][1] or "None", *(ratio(name, case) for case in cases.values())] for name in CHOSEN)
    table(["Operation", "Peer", *cases], rows)


def peak_megabytes(call, inputs):
    """What a call adds to the resident set of a forked copy of this process, apart from its code."""

    def status(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    reader, writer = os.pipe()
    if not (child := os.fork()):
        # Free memory that is still resident would hide what the call needs.
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = status("RssAnon")
        call(inputs, 1)
        os.write(writer, str(max(status("VmHWM") - status("RssFile") - before, 0)).encode())
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        os.waitpid(child, 0)
        return float(pipe.read())


def scaling(data):
    sizes = {d: [Inputs(d, n * scale) for scale in (1, 10)] for d, n in LARGE.items()}

    def cells(call, small, large):
        time = briefly(call, large, 1)
        peaks = " to ".join(f"{peak_megabytes(call, inputs):.0f}" for inputs in (small, large))
        return times(time / briefly(call, small, 1)), peaks, times(time / briefly(call, large, 2))

    rows = (
        [f"`{name}`", *(cell for pair in sizes.values() for cell in cells(CALLS[name][0], *pair))] for name in CHOSEN
    )
    table(["Operation", *(title for d in sizes for title in (f"d = {d}: time", "MB", "Two threads"))], rows)


def rust(data):
    # With the bindings selected, the core is not compiled again after a wheel's build.
    packages = ["--package", "gaussgeo-benches", "--package", "gaussgeo-python"]
    subprocess.run(["cargo", "build", "--quiet", "--release", *packages, "--bins"], cwd=HERE, check=True)

    def column(d):
        x = Inputs(d, LARGE[d])
        with tempfile.NamedTemporaryFile() as file:
            np.concatenate([array.ravel() for array in (x.a.means, x.p, x.b.means, x.q, x.cloud)]).tofile(file.name)
            sizes = map(str, (d, x.n, x.side, x.k))
            printed = subprocess.check_output([HERE.parent / "target/release/same_call", file.name, *sizes], text=True)
        native = (line.split("\t") for line in printed.splitlines())
        return {name: times(briefly(CALLS[name][0], x, 1) / float(time)) for name, time in native}

    columns = [column(d) for d in LARGE]
    rows = ([f"`{name}`", *(own[name] for own in columns)] for name in columns[0])
    table(["Python's time over Rust's", *(f"d = {d}" for d in LARGE)], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(__doc__, ratios, scaling, rust)
