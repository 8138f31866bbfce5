"""The layer table in docs/architecture.md is true of the crate's imports."""

import re
from functools import cache
from graphlib import TopologicalSorter

from support import ROOT

SOURCE = ROOT / "rust/core/src"
TOKEN = re.compile(r"[\w$*]+|[{},]")


def module_of(path):
    parts = path.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def code_of(path):
    return re.sub(r"//.*", "", path.read_text()).split("#[cfg(test)]\nmod tests {")[0]


MODULES = {module_of(path): code_of(path) for path in SOURCE.rglob("*.rs") if "tests" not in module_of(path)}


def expand(tree):
    """Each path of a `use` tree."""
    prefixes, path = [()], ()
    for token in [*TOKEN.findall(re.sub(r" as \w+", "", tree)), ","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token in ",}" and path:
            yield prefixes[-1] + path
        if token == "}":
            prefixes.pop()
        path = () if token in "{,}" else (*path, token)


@cache
def exports(module):
    trees = re.findall(r"^pub(?:\(\w+\))? use ([^;]+);", MODULES[module], re.M)
    return {path[-1]: path for tree in trees for path in expand(tree) if len(path) > 1}


def definer(module, path):
    """The module that defines what `path` names within `module`, through any re-exports."""
    for place, name in enumerate(path, 1):
        if name == "crate":
            module = ()
        elif name == "super":
            module = module[:-1]
        elif (*module, name) in MODULES and not (place == len(path) and name in exports(module)):
            module = (*module, name)
        elif name in exports(module):
            return definer(module, exports(module)[name])
        elif name != "self":
            break
    return module


def imports(module):
    code = re.sub(r"^pub(?:\(\w+\))? use [^;]+;", "", MODULES[module], flags=re.M)
    trees = re.findall(r"\buse ((?:crate|super)::[^;]+);", code)
    trees += re.findall(r"(?<![$\w])crate(?:::\w+)+", re.sub(r"\buse [^;]+;", "", code))
    return {definer(module, path) for tree in trees for path in expand(tree)} - {module, ()}


def test_each_module_uses_only_the_layers_above_it():
    table = (ROOT / "docs/architecture.md").read_text().split("## The core's layers")[1].split("##")[0]
    rows = [re.findall(r"`(\w+)`", line.split("|")[1]) for line in table.splitlines() if line.startswith("| `")]
    layer = {name: number for number, names in enumerate(rows) for name in names}
    assert set(layer) == {module[0] for module in MODULES if module}
    uses = {(module[0], used[0]) for module in MODULES if module for used in imports(module)}
    assert ("batch", "metric") in uses
    assert not {(user, used) for user, used in uses if user != used and layer[used] >= layer[user]}


def test_no_files_import_each_other_in_a_circle():
    order = list(TopologicalSorter({module: imports(module) for module in MODULES}).static_order())
    assert order.index(("metric", "measure")) < order.index(("metric", "hilbert")) < order.index(("batch", "functions"))
