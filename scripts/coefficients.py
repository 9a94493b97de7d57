#!/usr/bin/env python3
"""Derives the polynomial coefficients in rules/math/ and prints them, highest power first.

Each polynomial P stands in `f(x) = lead(x) + factor(x) * P(variable(x))`. The fit minimizes the
largest relative error of f, by Lawson's reweighted least squares. Coefficients are rounded to f32
from the lowest power up, and the rest are fitted again after each, so that they absorb its rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Function = Callable[[Array], Array]

POINTS = 2000
ROUNDS = 200


@dataclass(frozen=True)
class Fit:
    name: str
    function: Function
    lead: Function
    factor: Function
    variable: Function
    interval: tuple[float, float]
    terms: int


def odd(name: str, function: Function, end: float, terms: int, slope: float = 1.0) -> Fit:
    """`slope * x + x^3 * P(x^2)` from zero to `end`."""
    return Fit(name, function, lambda x: slope * x, lambda x: x**3, np.square, (1e-3, end), terms)


def minimax(columns: Array, wanted: Array) -> Array:
    weights = np.ones(len(wanted))
    for _ in range(ROUNDS):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(columns * root[:, None], wanted * root, rcond=None)[0]
        weights *= np.abs(columns @ solution - wanted) + 1e-30
        weights /= weights.sum()
    return np.asarray(solution, dtype=np.float64)


def solve(fit: Fit) -> tuple[list[np.float32], float]:
    """The coefficients, lowest power first, and the largest relative error."""
    low, high = fit.interval
    x = (low + high) / 2 + (high - low) / 2 * np.cos(np.linspace(0, np.pi, POINTS))
    exact = fit.function(x)
    powers = np.vander(fit.variable(x), fit.terms, increasing=True)
    columns = powers * (fit.factor(x) / exact)[:, None]
    rest = 1 - fit.lead(x) / exact
    found = []
    for term in range(fit.terms):
        found.append(np.float32(minimax(columns[:, term:], rest)[0]))
        rest = rest - columns[:, term] * float(found[-1])
    return found, float(np.abs(rest).max())


FITS = [
    Fit("exp", np.exp, lambda x: 1 + x, np.square, np.positive, (-0.3467, 0.3467), 5),
    Fit("log", np.log1p, np.positive, np.square, np.positive, (0.5**0.5 - 1, 2**0.5 - 1), 8),
    odd("pow", lambda s: np.log2((1 + s) / (1 - s)), 0.1716, 3, 2 / np.log(2)),
    odd("sin", np.sin, 0.786, 3),
    Fit("cos", np.cos, np.ones_like, np.square, np.square, (1e-3, 0.786), 4),
    odd("tan", np.tan, 0.786, 6),
    odd("asin", np.arcsin, 0.5, 5),
    odd("atan", np.arctan, 1.0, 8),
    odd("sinh", np.sinh, 1.0, 3),
    odd("tanh", np.tanh, 0.625, 5),
]


def main() -> None:
    for fit in FITS:
        found, error = solve(fit)
        listed = ", ".join(str(coefficient) for coefficient in reversed(found))
        print(f"{fit.name}: ({listed}), relative error 2^{np.log2(error):.1f}")


if __name__ == "__main__":
    main()
