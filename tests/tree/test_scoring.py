import numpy as np
import pytest

from prudent import puct

T, F, NAN = True, False, float("nan")


@pytest.mark.parametrize("container", [list, np.array])
@pytest.mark.parametrize(
    ("columns", "cpuct", "index", "scores"),
    [
        ([[0, 0, 0], [0, 0, 0], [0.1, 0.7, 0.2], [T, T, T]], 1.5, 0, [0, 0, 0]),
        ([[4, 1, 0], [2, 0.8, 0], [0.2, 0.3, 0.5], [T] * 3], 1, 1, [0.589443, 1.135410, 1.118034]),
        ([[8, 2, 2], [8, 0.5, 0.5], [0, 0.5, 0.5], [F, T, T]], 2, 1, [-np.inf, 1.404701, 1.404701]),
    ],
)
def test_worked_examples(container, columns, cpuct, index, scores):
    chosen, found = puct(*map(container, columns), cpuct)
    assert type(chosen) is int and chosen == index
    assert found.dtype == np.float64
    assert found == pytest.approx(scores, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [0], [0.5, 0.5], [T, T], 1), "total_values has 1"),
        (([1], [0], [1], [F], 1), "no action"),
        (([], [], [], [], 1), "no action"),
        (([-1], [0], [1], [T], 1), "visits must not be negative"),
        (([1], [NAN], [1], [T], 1), "total_values holds NaN"),
        (([1], [0], [NAN], [T], 1), "priors holds NaN"),
        (([1], [0], [1], [T], NAN), "cpuct"),
        (([[1]], [0], [1], [T], 1), "flat"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        puct(*arguments)
