"""A shop that restocks one product. Start here: it is the smallest complete model."""

from dataclasses import dataclass

from prudent import Chance, Dist, Model


@dataclass(frozen=True)
class Shop(Model):
    """Each morning, choose how much to order. The state is the stock on the shelf."""

    # The fields are the parameters: try Shop(capacity=40).
    capacity: int = 20
    demand: Dist[int] = Dist({0: 0.2, 1: 0.5, 4: 0.3})
    price: float = 8
    unit_cost: float = 2
    delivery_cost: float = 4
    holding_cost: float = 0.1
    discount: float = 0.99

    def start(self, chance: Chance) -> int:
        return 0

    def actions(self, stock: int) -> range:
        return range(self.capacity - stock + 1)

    def step(self, stock: int, order: int, chance: Chance) -> tuple[int, float]:
        # Write one day as it happens. `solve` tries every demand, and `search` samples one.
        sold = min(stock + order, chance.draw(self.demand))
        left = stock + order - sold
        cost = self.unit_cost * order + self.delivery_cost * (order > 0) + self.holding_cost * left
        return left, self.price * sold - cost
