"""Arrays as users hold them: outputs that overlap inputs, and results that are put together again."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import random_gaussians

# Each call takes this many arrays of three items, and returns this shape.
CALLS = {
    "distance": (lambda m, c, n, d, out: gg.distance((m[:, 0], c), (n[:, 0], d), out=out), 4, (3,)),
    "cdist": (lambda m, c, n, d, out: gg.cdist((m[:, 0], c), (n[:, 0], d), out=out), 4, (3, 3)),
    "pdist": (lambda m, c, out: gg.pdist((m[:, 0], c), out=out), 2, (3,)),
    "spd.distance": (gg.spd.distance, 2, (3,)),
    "spd.cdist": (gg.spd.cdist, 2, (3, 3)),
    "spd.pdist": (gg.spd.pdist, 1, (3,)),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_output_may_touch_an_input_but_not_overlap_it(name):
    call, arguments, shape = CALLS[name]
    size, memory = np.prod(shape), bytearray(8 * 30)

    def view(start, count):
        """Each view has its own base object."""
        return np.frombuffer(memoryview(memory), count=count, offset=8 * start)

    for shared in range(arguments):
        inputs = [np.arange(1.0, 4).reshape(3, 1, 1) + k for k in range(arguments)]
        expected = call(*inputs, out=None)
        view(10, 3)[:] = inputs[shared].ravel()
        inputs[shared] = view(10, 3).reshape(3, 1, 1)
        for start in 10 - size, 13:
            assert_array_equal(call(*inputs, out=view(start, size).reshape(shape)), expected)
        for start in range(11 - size, 13):
            with pytest.raises(ValueError, match="out that shares no memory"):
                call(*inputs, out=view(start, size).reshape(shape))


MIXTURE = gg.Mixture(np.arange(1, 13), random_gaussians(12, 2))
TREE = MIXTURE.merge_tree()
CHANGES = {
    **{kind: lambda array, kind=kind: array.astype(kind) for kind in ["i1", "u2", "i4", ">i8", "u8", "f4", "f8", "O"]},
    "list": np.ndarray.tolist,
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=0)[::2],
    "unaligned": lambda array: np.frombuffer(b"0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_results_are_rebuilt_from_arrays_of_any_type_and_layout(change):
    level = TREE.cut(4)
    assert_array_equal(gg.MergeTree(MIXTURE, change(TREE.children), change(TREE.costs)).cut(4).labels, level.labels)
    rebuilt = gg.Simplified(level.mixture, change(level.labels), False, change(MIXTURE.weights))
    assert_array_equal(rebuilt.average(MIXTURE.components.means), level.average(MIXTURE.components.means))


def test_a_tree_of_one_is_rebuilt_from_empty_lists():
    assert gg.MergeTree(gg.Mixture([1], MIXTURE.components[0]), [], []).cut(1).labels.tolist() == [0]


@pytest.mark.parametrize(
    ("children", "costs", "reason"),
    [
        (TREE.children + 0.5, TREE.costs, "whole numbers for children"),
        (TREE.children * np.nan, TREE.costs, "whole numbers for children, not nan"),
        (TREE.children - 1, TREE.costs, "not negative, not -1"),
        (TREE.children.T, TREE.costs, r"shape \(11, 2\)"),
        (TREE.children, TREE.costs[1:], r"costs of shape \(11,\)"),
        (TREE.children * 0, TREE.costs, "still free"),
    ],
)
def test_a_wrong_tree_is_refused_with_the_true_reason(children, costs, reason):
    with pytest.raises(ValueError, match=reason):
        gg.MergeTree(MIXTURE, children, costs).cut(2)


def test_labels_must_name_the_components():
    level = TREE.cut(4)
    with pytest.raises(ValueError, match="labels from 0 to 3, not from 1 to 4"):
        gg.Simplified(level.mixture, level.labels + 1, False, MIXTURE.weights).average(np.ones(12))


def test_a_random_state_is_a_source_of_seeds():
    state = np.random.RandomState(3)
    first, second = (MIXTURE.sample(5, rng=state) for _ in range(2))
    assert_array_equal(first, MIXTURE.sample(5, rng=np.random.RandomState(3)))
    assert not np.array_equal(first, second)
