discount: 8%
variables:
  success: 0.55
  price: {value: 24, low: 20, high: 27}
  unit_cost: 15
  buyers: {triangular: [30000, 60000, 120000]}
  margin: price - unit_cost

decision: New kettle
options:
  Launch:
    cost: 250000
    chance: Market
    outcomes:
      Success: {p: success, after: 2, payoff: buyers * margin}
      Flop: {p: the rest, after: 2, payoff: buyers * margin / 5}
  License: {after: 1, payoff: 70000}
  Drop it: {payoff: 0}
