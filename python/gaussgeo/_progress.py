"""The bar behind `progress=True`."""

from ._extras import requires

with requires("progress", "tqdm"):
    from tqdm.auto import tqdm


class Bar:
    """Shows percentages, because each call counts its work in units of its own."""

    def __init__(self) -> None:
        self._bar = tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}<{remaining}")

    def show(self, done: int, total: int) -> None:
        self._bar.update(max(0, 100 * done / max(total, 1) - self._bar.n))

    def close(self, finished: bool) -> None:
        if finished:
            self._bar.n = 100
        self._bar.close()
