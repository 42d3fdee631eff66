"""Bundled models, written as a user would write them."""

# The name on the command line (`example:shop`), and where the model lives.
EXAMPLES = {
    "shop": "prudent.examples.shop:Shop",
    "gridworld": "prudent.examples.gridworld:Gridworld",
    "car-rental": "prudent.examples.car_rental:CarRental",
    "car-rental-stages": "prudent.examples.car_rental:CarRentalInStages",
    "lost-sales": "prudent.examples.lost_sales:LostSales",
    "tic-tac-toe": "prudent.examples.tic_tac_toe:TicTacToe",
    "connect-four": "prudent.examples.connect_four:ConnectFour",
    "pig": "prudent.examples.pig:Pig",
}
