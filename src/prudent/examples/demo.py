"""A short tour: solve a shop, judge a rule of thumb, and pick a move in Connect Four."""

import prudent
from prudent.examples.connect_four import ConnectFour, Position
from prudent.examples.shop import Shop


def main() -> None:
    shop = Shop()
    best = prudent.solve(shop)
    print(best, end="\n\n")

    rule = prudent.evaluate(shop, lambda stock: max(0, 10 - stock))
    shortfall = 1 - rule.start_value / best.start_value
    print(f"Topping up to 10 every day is worth {rule.start_value:.2f}: {shortfall:.0%} less.\n")

    game = ConnectFour()
    board, chance = Position(), prudent.Chance()
    for column in (3, 3, 2, 2):
        board, _ = game.step(board, column, chance)
    print(game.render(board), end="\n\n")
    print(prudent.search(game, board, simulations=10_000, seed=0))


if __name__ == "__main__":
    main()
