"""From a payoff table or a tree of decisions and chances to a choice."""
