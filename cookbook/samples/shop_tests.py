"""A small shop and its tests, run one package after another as a monorepo's CI would. One test really fails."""

import sys
import unittest
from decimal import ROUND_HALF_UP, Decimal

CENT = Decimal("0.01")


def restock(on_hand: int, target: int) -> int:
    return max(target - on_hand, 0)


def discounted(price: Decimal, percent: int) -> Decimal:
    return (price * (100 - percent) / 100).quantize(CENT)  # The fault: Decimal rounds halves to even by default.


def parcels(items: int) -> int:
    return -(-items // 12)


class Case(unittest.TestCase):
    def __init__(self, check: str, value: int) -> None:
        super().__init__(check)
        self.check, self.value = check, value

    def __str__(self) -> str:
        return f"{self.check}[{self.value}]"

    def test_restock(self) -> None:
        self.assertGreaterEqual(self.value + restock(self.value, 900), 900)

    def test_discount(self) -> None:
        price = self.value * CENT
        self.assertEqual(discounted(price, 10), (price * Decimal("0.9")).quantize(CENT, ROUND_HALF_UP))

    def test_parcels(self) -> None:
        self.assertGreaterEqual(parcels(self.value) * 12, self.value)


PACKAGES = {
    "inventory": [Case("test_restock", count) for count in range(1800)],
    "checkout": [Case("test_discount", cents) for cents in [*range(100, 2000, 10), 2005, *range(2010, 4000, 10)]],
    "shipping": [Case("test_parcels", count) for count in range(1800)],
}

if __name__ == "__main__":
    passed = True
    for name, cases in PACKAGES.items():
        print(f"== {name} ==")
        passed &= unittest.TextTestRunner(sys.stdout, verbosity=2).run(unittest.TestSuite(cases)).wasSuccessful()
    sys.exit(0 if passed else 1)
