# shellcheck shell=sh
# Sourced from the project's root. Activates a Python environment with the tools and with what the tests need, and builds
# nothing. The environment is the folder $GAUSSGEO_ENV, or else a temporary one that goes when the script ends.
# The variable `extras` may name more extras to install.

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' INT TERM
export GAUSSGEO_ENV="${GAUSSGEO_ENV:-$scratch/env}"
# Either could put a development build in front of the installed package.
unset PYTHONPATH MYPYPATH

[ -x "$GAUSSGEO_ENV/bin/pip" ] || python3 -m venv "$GAUSSGEO_ENV"
VIRTUAL_ENV=$(cd "$GAUSSGEO_ENV" && pwd)
export VIRTUAL_ENV PATH="$VIRTUAL_ENV/bin:$PATH"
# shellcheck disable=SC2086
python scripts/requirements.py test ${extras:-} > "$scratch/requirements.txt"
pip install --quiet --disable-pip-version-check --requirement "$scratch/requirements.txt"
