"""Prints what the build, the package and the extras named as arguments require. pip would build the package to tell."""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))


def required_by(extras):
    for extra in extras:
        for requirement in PYPROJECT["project"]["optional-dependencies"][extra.strip()]:
            if own_extras := re.fullmatch(r"gaussgeo\[(.*)\]", requirement):
                yield from required_by(own_extras[1].split(","))
            else:
                yield requirement


print(*PYPROJECT["build-system"]["requires"], sep="\n")
print(*PYPROJECT["project"]["dependencies"], sep="\n")
print(*required_by(sys.argv[1:]), sep="\n")
