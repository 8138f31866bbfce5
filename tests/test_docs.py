"""Every example in the docstrings and the manual runs."""

import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import gaussgeo as gg
import matplotlib.pyplot as plt
import numpy as np
import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# They are too large for the `test` extra.
FRAMEWORKS = ["torch", "jax", "stonesoup"]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def module_names(folder):
    for module in pkgutil.iter_modules([str(folder)]):
        yield module.name
        if module.ispkg:
            yield from (f"{module.name}.{name}" for name in module_names(folder / module.name))


@pytest.mark.parametrize("name", list(module_names(Path(gg.__file__).parent)))
def test_docstrings(name):
    if name in FRAMEWORKS:
        pytest.importorskip(name)
    module = importlib.import_module(f"gaussgeo.{name}")
    assert doctest.testmod(module, globs={"gg": gg, "np": np}, optionflags=doctest.NORMALIZE_WHITESPACE).failed == 0
    plt.close("all")


def test_public_names_are_exported_and_documented():
    public = {name for name, value in vars(gg).items() if not name.startswith("_") and not inspect.ismodule(value)}
    assert public == set(gg.__all__) - {"spd"}
    assert [name for name in gg.__all__ if not getattr(gg, name).__doc__] == []


@every_page
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE):
        for name in FRAMEWORKS:
            if re.search(f"(import|from) {name}", block):
                pytest.importorskip(name)
        exec(compile(block, page.name, "exec"), names)
    plt.close("all")


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[)#]", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ["", ".spd", ".sklearn", ".splats", ".plot", ".dask"])
def test_the_reference_lists_every_public_name(name):
    section = (ROOT / "docs/reference.md").read_text(encoding="utf-8").split(f"## `gaussgeo{name}`\n")[1].split("##")[0]
    names = set(importlib.import_module(f"gaussgeo{name}").__all__) - {"spd"}
    if not name:
        classes = gg.Gaussians, gg.Mixture, gg.NeighborIndex, gg.MergeTree, gg.Simplified
        names |= {member for kind in classes for member in vars(kind) if not member.startswith("_")}
    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", section)))) == set()
