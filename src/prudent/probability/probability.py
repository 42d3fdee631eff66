"""`Probability`: a number that is known to lie from 0 to 1."""

from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, cast


class Probability:
    """A number from 0 to 1, and still the float, Fraction or Decimal that it was made from."""

    __slots__ = ()
    _plain: Any

    def __new__(cls, value: Any) -> "Probability":
        value = checked(value)
        kind: Any = {float: _Float, Decimal: _Decimal}.get(type(value), _Fraction)
        return cast(Probability, kind._plain.__new__(kind, value))

    @property
    def value(self) -> Any:
        """The plain number."""
        return self._plain(self)

    def complement(self) -> "Probability":
        """The probability that the event does not happen."""
        return Probability(like(1 - exact(self.value), [self.value]))

    def __float__(self) -> float:
        return float(self.value)

    def __reduce__(self) -> Any:
        return Probability, (self.value,)

    def __repr__(self) -> str:
        return f"Probability({self.value!r})"


class _Float(Probability, float):
    __slots__ = ()
    _plain = float
    __float__ = float.__float__
    __str__ = float.__repr__


class _Fraction(Probability, Fraction):
    __slots__ = ()
    _plain = Fraction


class _Decimal(Probability, Decimal):
    __slots__ = ()
    _plain = Decimal


def checked(value: Any, what: str = "A probability") -> Any:
    """`value` as a plain int, float, Fraction or Decimal, if it lies from 0 to 1."""
    if isinstance(value, Decimal):
        value = Decimal(value)
    elif isinstance(value, Rational):
        value = Fraction(int(value.numerator), int(value.denominator))
        value = value.numerator if value.denominator == 1 else value
    elif isinstance(value, Real):
        value = float(value)
    else:
        raise TypeError(f"{what} must be a number, not {value!r}.")
    if (isinstance(value, Decimal) and value.is_nan()) or not 0 <= value <= 1:
        raise ValueError(f"{what} must lie from 0 to 1, not {value}.")
    return value


def exact(number: Any) -> Any:
    """A Decimal as a Fraction, whose arithmetic never rounds; any other number as it is."""
    return Fraction(number) if isinstance(number, Decimal) else number


def like(result: Any, inputs: Any) -> Any:
    """`result` as a Decimal, if it was computed from Decimals and one can hold it exactly."""
    if isinstance(result, Fraction) and any(isinstance(number, Decimal) for number in inputs):
        for places in range(result.denominator.bit_length()):
            if 10**places % result.denominator == 0:
                return Decimal(f"{result * 10**places}E-{places}")
    return result
