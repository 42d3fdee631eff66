"""Inventory with a lead time and lost sales, after Zipkin (Operations Research, 2008).

It runs for ever without a discount, so ask for the cost per period: `solve(model, average=True)`.
"""

from dataclasses import dataclass

from prudent import Chance, Model

Pipeline = tuple[int, ...]


@dataclass(frozen=True)
class LostSales(Model):
    """The state is the stock on hand, then the orders in transit, the oldest first."""

    lead_time: int = 2
    mean_demand: float = 5
    holding_cost: float = 1
    penalty: float = 4  # for each sale that is lost
    limit: int = 18  # on stock and orders together; a longer lead time needs more
    minimize: bool = True  # the rewards are costs

    def start(self, chance: Chance) -> Pipeline:
        return (0,) * self.lead_time

    def actions(self, pipeline: Pipeline) -> range:
        return range(self.limit - sum(pipeline) + 1)

    def step(self, pipeline: Pipeline, order: int, chance: Chance) -> tuple[Pipeline, float]:
        stock = pipeline[0]
        # Enumeration needs a cap. Demand passes this one less than once in 10**12 periods.
        demand = chance.poisson(self.mean_demand, cap=int(3 * self.mean_demand) + 15)
        left = max(stock - demand, 0)
        cost = self.holding_cost * left + self.penalty * max(demand - stock, 0)
        arriving = (*pipeline[1:], order)
        return (left + arriving[0], *arriving[1:]), cost

    def observe(self, pipeline: Pipeline) -> Pipeline:
        return pipeline  # what `train` lets its network see
