"""Writes THIRD-PARTY-NOTICES from the crates linked into the extension. With --check, fails if the file is stale."""

import json
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).parents[1]
NOTICES = ROOT / "THIRD-PARTY-NOTICES"
NOTICE_FILE = re.compile("licen[cs]e|copying|copyright|notice", re.IGNORECASE)
OTHER_CHOICE = re.compile("apache|zlib", re.IGNORECASE)
MIT_GRANT = "Permission is hereby granted"
RULE = "=" * 80
HEADER = """\
The compiled module of gaussgeo holds code from the Rust crates below, some of them
only on some platforms. Where a crate offers a choice of licences that includes MIT,
it is used under MIT. The module also holds parts of Rust's standard library, which
is by The Rust Project Developers, under MIT OR Apache-2.0.

scripts/notices.py writes this file.
"""


def cargo(arguments):
    command = ["cargo", *arguments.split(), "--locked", "--quiet"]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def linked_crates():
    # The metadata alone would include what only the benchmarks, macros and build scripts use.
    tree = cargo("tree --package gaussgeo-python --edges normal,no-proc-macro --target all --prefix none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(cargo("metadata --format-version 1"))["packages"]
    return [crate for crate in packages if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]


def notices_of(crate):
    folder = Path(crate["manifest_path"]).parent
    files = sorted(path for path in folder.iterdir() if path.is_file() and NOTICE_FILE.match(path.name))
    under_mit = "MIT" in re.split(" OR |/", crate["license"]) and " AND " not in crate["license"]
    texts = [path.read_text(encoding="utf-8") for path in files if not (under_mit and OTHER_CHOICE.search(path.name))]
    if under_mit and not any(MIT_GRANT in text for text in texts):
        terms = "".join((ROOT / "LICENSE-MIT").read_text(encoding="utf-8").partition(MIT_GRANT)[1:])
        authors = ", ".join(author.partition(" <")[0] for author in crate["authors"]) or "the crate's authors"
        texts.append(f"By {authors}, under the MIT licence:\n\n{terms}")
    if not texts:
        sys.exit(f"{crate['name']} ships no text of its licence, {crate['license']}")
    return [textwrap.dedent("\n".join(line.rstrip() for line in text.splitlines())).strip("\n") for text in texts]


def document():
    crates_by_notice = defaultdict(set)
    for crate in linked_crates():
        for notice in notices_of(crate):
            crates_by_notice[notice].add(f"{crate['name']} ({crate['license']}) {crate['repository'] or ''}".strip())
    sections = sorted(("\n".join(sorted(crates)), notice) for notice, crates in crates_by_notice.items())
    return HEADER + "".join(f"\n{RULE}\n{crates}\n{RULE}\n\n{notice}\n" for crates, notice in sections)


if sys.argv[1:] != ["--check"]:
    NOTICES.write_text(document(), encoding="utf-8", newline="\n")
elif NOTICES.read_text(encoding="utf-8") != document():
    sys.exit(f"{NOTICES.name} is out of date; run python3 scripts/notices.py")
