"""Run the same kernels on floats, compiled, or on long Decimals, interpreted.

Long numbers are the last resort, for models whose expected times dwarf a float's 16 digits.
"""

import decimal
from collections.abc import Iterator
from typing import Any

import numpy as np

from prudent.exact.system import System
from prudent.runtime.arrays import EPS

DIGITS = (60, 200, 700)
MOST_ENTRIES = 100_000  # beyond this, the interpreter would take too long to be worth the wait

_to_decimal: Any = np.frompyfunc(decimal.Decimal, 1, 1)


def is_long(array: Any) -> bool:
    return bool(array.dtype == object)


def runnable(kernel: Any, array: Any) -> Any:
    """`kernel` in the form that takes the numbers of `array`."""
    return kernel.py_func if is_long(array) else kernel


def like(array: Any, floats: Any) -> Any:
    """`floats` as numbers of the kind that `array` holds."""
    return _to_decimal(np.asarray(floats, float)) if is_long(array) else floats


def eps_of(array: Any) -> Any:
    """At least twice the relative error of one operation on the numbers of `array`."""
    return decimal.Decimal(10) ** (1 - decimal.getcontext().prec) if is_long(array) else EPS


def digits(count: int) -> Any:
    """A context in which Decimals carry `count` digits, whatever the caller had set."""
    return decimal.localcontext(decimal.Context(prec=count, traps=[]))


def longer_copies(system: System) -> Iterator[tuple[Any, System]]:
    """Contexts of more and more digits, each with `system` in Decimals; none if it is large."""
    table = system.table
    if system.pairs + len(table.successor) > MOST_ENTRIES:
        return
    figures = ("reward", "keep", "leak", "final", "doubt", "noise")
    with digits(DIGITS[0]):
        long = system._replace(
            table=table._replace(probability=_to_decimal(table.probability)),
            **{name: _to_decimal(getattr(system, name)) for name in figures},
        )
    for count in DIGITS:
        yield digits(count), long
