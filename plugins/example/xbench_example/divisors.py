import numpy as np

import xbench


class Divisors(xbench.DatasetSource):
    """From the digits of a number in base 30, which of 2 to 40 divide it."""

    rows: int = 2000
    """How many numbers to draw. A quarter are for testing."""

    def load(self) -> xbench.Dataset:
        numbers = np.random.default_rng(0).integers(30**3, size=(self.rows, 1))
        divisors = np.arange(2, 41)
        X = np.hstack([numbers // 30**place % 30 == np.arange(30) for place in range(3)])
        Y = numbers % divisors == 0
        cut = self.rows * 3 // 4
        names = [f"by {divisor}" for divisor in divisors]
        return xbench.Dataset.from_arrays(X[:cut], Y[:cut], X[cut:], Y[cut:], name="divisors", label_names=names)
