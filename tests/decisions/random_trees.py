"""Random decision trees, and their strategies by plain enumeration."""

import itertools


def random_tree(rng):
    def node(depth, kind):
        own = {"payoff": rng.randint(-30, 60), "cost": rng.choice([0, 0, 7, 20])}
        own["after"] = rng.choice([0, 0, 1, 2.5])
        if kind == "end":
            return own
        kinds = ["end"] + ["decision", "chance", "chance"] * (depth < 2)
        children = [node(depth + 1, rng.choice(kinds)) for _ in range(rng.randint(2, 3))]
        if kind == "chance":
            weights = [rng.randint(1, 9) for _ in children]
            for child, weight in zip(children, weights, strict=True):
                child["p"] = weight / sum(weights)
        named = {f"b{rng.getrandbits(32):x}": child for child in children}
        return own | {"outcomes" if kind == "chance" else "options": named}

    return node(0, "decision") | {"discount": rng.choice([0, 0.1])}


def strategies_of(node, sign, rate, years=0):
    """A list of probabilities and total gains for each."""
    years += node["after"]
    cash = (sign * node["payoff"] - node["cost"]) / (1 + rate) ** years
    children = list(node.get("options", node.get("outcomes", {})).values())
    below = [strategies_of(child, sign, rate, years) for child in children]
    if "options" in node:
        lotteries = [each for own in below for each in own]
    elif "outcomes" in node:
        lotteries = [
            [
                (child["p"] * p, gain)
                for child, lottery in zip(children, picks, strict=True)
                for p, gain in lottery
            ]
            for picks in itertools.product(*below)
        ]
    else:
        lotteries = [[(1, 0)]]
    return [[(p, gain + cash) for p, gain in lottery] for lottery in lotteries]
