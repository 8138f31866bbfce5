"""Writes levels of detail for a Gaussian-splat scene: scene.ply gives scene_125000.ply and so on."""

import argparse
import re
import signal
import sys
from pathlib import Path
from typing import NoReturn

from ._levels import levels
from ._ply import check_destination, read, write


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, not {text}")
    return int(text)


def fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError(f"expected more than 0 and at most 1, not {text}")
    return float(text)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see --help)\n")


def _arguments() -> argparse.Namespace:
    parser = _Parser(prog="python -m gaussgeo.splats", description=__doc__)
    parser.add_argument("scene", type=Path, help="a binary, ASCII or compressed PLY file")
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument("--counts", type=count, nargs="+", metavar="N", help="the number of splats in each level")
    sizes.add_argument(
        "--fractions",
        type=fraction,
        nargs="+",
        default=[0.5, 0.1, 0.02],
        metavar="F",
        help="the share of the splats in each level (default: 0.5 0.1 0.02)",
    )
    parser.add_argument("--output", type=Path, metavar="FOLDER", help="where to write (default: beside the scene)")
    parser.add_argument("--workers", type=count, metavar="N", help="the number of threads (default: all cores)")
    parser.add_argument("--quiet", action="store_true", help="print only errors")
    return parser.parse_args(_scene_first(sys.argv[1:]))


def _scene_first(words: list[str]) -> list[str]:
    """argparse would take a file name after a list of numbers for one more of them."""
    for place in range(1, len(words)):
        if re.fullmatch(r"[\d.][\d._e-]*", words[place - 1]) and re.fullmatch(r"(?!-).*\.[A-Za-z]+", words[place]):
            return [words[place], *words[:place], *words[place + 1 :]]
    return words


def _write_levels(arguments: argparse.Namespace) -> None:
    def say(message: str) -> None:
        if not arguments.quiet:
            print(message, flush=True)

    scene = read(arguments.scene)
    dropped = f", and dropped {scene.dropped:,} with NaN, an infinity or a zero quaternion" if scene.dropped else ""
    say(f"Read {len(scene):,} splats{dropped}")
    wanted = arguments.counts or [max(1, round(share * len(scene))) for share in arguments.fractions]
    counts = list(dict.fromkeys(min(each, len(scene)) for each in wanted))
    folder = arguments.output or arguments.scene.parent
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{arguments.scene.stem}_{each}.ply" for each in counts]
    for path in paths:
        check_destination(path, scene)
    results = levels(scene, counts, workers=arguments.workers, progress=not arguments.quiet)
    for path, level in zip(paths, results, strict=True):
        write(path, level)
        say(f"Wrote {path}")


def main() -> None:
    try:
        _write_levels(_arguments())
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except (ValueError, ImportError, MemoryError) as error:
        sys.exit(f"error: {str(error) or 'out of memory'}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
