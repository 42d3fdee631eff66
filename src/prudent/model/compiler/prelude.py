# mypy: ignore-errors
"""Operations that are simplest written in Python. They are only ever compiled, never called.

A `raise` gives up, and leaves the interpreter to raise whatever Python does.
"""

import math
import sys

COMPENSATED = sys.version_info >= (3, 12)  # whether sum() corrects its floats' rounding


def shorten(items, length):
    """Drop the end of a list. `library` supplies this one."""


def is_float(value):
    """Whether the value is held as a float. `library` supplies this one too."""


def may_be_int(value):
    """Whether a whole float may stand for an int. Also supplied."""


def numpy_origin(value):
    """0 for Python's number, 1 for NumPy's, and 2 if it may be either. Also supplied."""


def power(base, exponent):
    if exponent < 0:
        raise ValueError
    result = 1
    while exponent:
        if exponent & 1:
            result *= base
        exponent >>= 1
        if exponent:
            base *= base
    return result


def divide(a, b, rest):
    quotient = (a - rest) / b
    if rest and (b < 0) != (rest < 0):
        rest, quotient = rest + b, quotient - 1.0
    whole = float(math.floor(quotient))
    return whole + (quotient - whole > 0.5), rest


def quotient_and_rest(a, b):
    return a // b, a % b


def logarithm(x, base):
    return math.log(x) / math.log(base)


def factorial(n):
    if n < 0:
        raise ValueError
    return math.prod(range(1, n + 1))


def comb(n, k):
    if n < 0 or k < 0:
        raise ValueError
    result = int(k <= n)
    for step in range(min(k, n - k)):
        result = result * (n - step) // (step + 1)
    return result


def gcd(a, b):
    while b:
        a, b = b, a % b
    return abs(a | 0)


def range_length(start, stop, step):
    return max(0, -((start - stop) // step))


def in_range(start, step, length, value):
    if step == 1:
        return 0 <= value - start < length
    return (value - start) % step == 0 and 0 <= (value - start) // step < length


def bound(index, default, length, step):
    if index is None:
        return default
    if index < 0:
        return max(index + length, -1 if step < 0 else 0)
    return min(index, length - 1 if step < 0 else length)


def span(length, start, stop, step):
    """The indices that a slice takes."""
    first = bound(start, length - 1 if step < 0 else 0, length, step)
    return range(first, bound(stop, -1 if step < 0 else length, length, step), step)


def select(items, indices):
    return [items[index] for index in indices]


def splice(items, start, stop, step, new):
    if step is not None:
        raise ValueError
    first = bound(start, 0, len(items), 1)
    rest = items[max(first, bound(stop, len(items), len(items), 1)) :]
    shorten(items, first)
    items.extend(new)
    items.extend(rest)


def find(items, value):
    position = 0
    for item in items:
        if item == value:
            return position
        position += 1  # noqa: SIM113
    return -1


def contains(items, value):
    return find(items, value) >= 0


def index(items, value):
    position = find(items, value)
    if position < 0:
        raise ValueError
    return position


def count(items, value):
    total = 0
    for item in items:
        total += item == value
    return total


def look_up(keys, values, key):
    return values[index(keys, key)]


def get(keys, values, key, default=None):
    position = find(keys, key)
    return default if position < 0 else values[position]


def member(members, value):
    return members[index([each.value for each in members], value)]


def equal(a, b):
    return len(a) == len(b) and first_difference(a, b) == len(a)


def less(a, b):
    at = first_difference(a, b)
    return a[at] < b[at] if at < len(a) and at < len(b) else len(a) < len(b)


def first_difference(a, b):
    at = 0
    while at < len(a) and at < len(b) and a[at] == b[at]:
        at += 1
    return at


def total(items, start=0):
    if COMPENSATED:
        return compensated_total(items, start)
    for item in items:
        start = start + item
    return start


def compensated_total(items, start):
    """Python corrects the rounding from its first float up to the first of NumPy's numbers."""
    lost, floating = 0.0, surely_float(start)
    plain, unsure = numpy_origin(start) == 1, numpy_origin(start) == 2
    for item in items:
        plain, unsure = plain or numpy_origin(item) == 1, unsure or numpy_origin(item) == 2
        following = start + item
        if is_float(following) and not plain:
            a, b = float(start), float(item)
            error = (a - following) + b if abs(a) >= abs(b) else (b - following) + a
            if error and (unsure or not (floating and surely_float(item))):
                raise ValueError  # the answer depends on classes that aren't known
            lost, floating = lost + float(error), floating or surely_float(item)
        start = following
    if is_float(start) and lost:
        if plain or not math.isfinite(lost) or unsure:
            raise ValueError
        return start + lost
    return start


def surely_float(value):
    return is_float(value) and (not may_be_int(value) or float(value) != math.floor(value))


def mapped(function, rows):
    for row in rows:
        yield function(*row)


def filtered(test, items):
    for item in items:
        if ranked(item, test):
            yield item


def arranged(rows, pool, allowed):
    """Each row of (positions, items), lengthened by each item of `pool` that is allowed."""
    return [
        (taken + (at,), row + (pool[at],))  # noqa: RUF005
        for taken, row in rows
        for at in range(len(pool))
        if allowed(taken, at)
    ]


ARRANGEMENTS = {
    "product": lambda taken, at: True,
    "permutations": lambda taken, at: at not in taken,
    "combinations": lambda taken, at: not taken or at > taken[-1],
    "combinations_with_replacement": lambda taken, at: not taken or at >= taken[-1],
}


def product(items, start=1):
    for item in items:
        start = start * item
    return start


def any_of(items):
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all_of(items):
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def ranked(item, key):
    return item if key is None else key(item)


def extreme(items, largest, key=None):
    best = items[0]
    rank = ranked(best, key)
    for position in range(1, len(items)):
        other = ranked(items[position], key)
        if rank < other if largest else other < rank:
            best, rank = items[position], other
    return best


def sort(items, key=None, reverse=False):
    """By insertion, which is stable, and quick for the few items that a state has."""
    if len(items) > 256:
        raise ValueError
    ranks = [ranked(item, key) for item in items]
    for end in range(len(items)):
        at, item, rank = end, items[end], ranks[end]
        if rank != rank:
            raise ValueError
        while at and (ranks[at - 1] < rank if reverse else rank < ranks[at - 1]):
            items[at], ranks[at] = items[at - 1], ranks[at - 1]
            at -= 1
        items[at], ranks[at] = item, rank


def pop(items, position=-1):
    taken = items[position]
    for at in range(position % len(items), len(items) - 1):
        items[at] = items[at + 1]
    shorten(items, len(items) - 1)
    return taken


def insert(items, position, value):
    position = bound(position, 0, len(items), 1)
    items.append(value)
    for at in range(len(items) - 1, position, -1):
        items[at] = items[at - 1]
    items[position] = value


def remove(items, value):
    pop(items, index(items, value))


def reverse(items):
    for at in range(len(items) // 2):
        items[at], items[-1 - at] = items[-1 - at], items[at]


def clear(items):
    shorten(items, 0)


def copy(items):
    return list(items)
