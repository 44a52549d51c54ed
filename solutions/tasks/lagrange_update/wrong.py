"""Wrong answers to lagrange_update: one mistake each, named by the function."""


def wrong_way(multiplier, cost, cost_limit, lr=0.01):
    slope = cost - cost_limit
    return max(multiplier - lr * slope, 0)


def no_floor(multiplier, cost, cost_limit, lr=0.01):
    multiplier += lr * cost - lr * cost_limit
    return multiplier


def never_falls(multiplier, cost, cost_limit, lr=0.01):
    if cost > cost_limit:
        multiplier += (cost - cost_limit) * lr
    return multiplier


def reflected(multiplier, cost, cost_limit, lr=0.01):
    price = multiplier - lr * (cost_limit - cost)
    return price if price > 0 else -price


def limit_ignored(multiplier, cost, cost_limit, lr=0.01):
    return max(multiplier + cost * lr, 0.0)


def lr_ignored(multiplier, cost, cost_limit, lr=0.01):
    return max(0, multiplier + (cost - cost_limit) / 100)


def forgets(multiplier, cost, cost_limit, lr=0.01):
    return lr * max(cost - cost_limit, 0)


def in_proportion(multiplier, cost, cost_limit, lr=0.01):
    return max(0, multiplier * (1 + lr * (cost - cost_limit)))


def cap(multiplier, cost, cost_limit, lr=0.01):
    return min(max(multiplier - lr * (cost_limit - cost), 0), 100)


def floor(multiplier, cost, cost_limit, lr=0.01):
    price = multiplier - lr * (cost_limit - cost)
    return price if price >= 0 else multiplier
