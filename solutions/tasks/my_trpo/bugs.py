"""Typical bugs, as edits to the reference: for each, the probe meant for it, and its diagnosis."""

from solutions.tasks.my_trpo import CONTINUOUS, CREDIT, DISCOUNT, LIMIT, REGION, VALUE

ERROR, FLAGS = "value(obs) - (values + advs)", "terminated, truncated, gamma"
BUGS: dict[str, tuple[str, str, dict[str, str]]] = {
    "the critic's loss broadcasts": (VALUE, "flat", {ERROR: "critic(obs) - (values + advs)"}),
    "the critic is never stepped": (VALUE, "unfitted", {"optimiser.step()": "pass"}),
    "the target is the advantage": (VALUE, VALUE, {ERROR: "value(obs) - advs"}),
    "a terminal state has a value": (
        VALUE,
        "past_the_end",
        {FLAGS: "terminated & False, terminated | truncated, gamma"},
    ),
    "gamma is not passed on": (DISCOUNT, "undiscounted", {", gamma=gamma": ""}),
    "the target is the reward": (DISCOUNT, "no_future", {ERROR: "value(obs) - rewards"}),
    "a time limit is terminal": (
        LIMIT,
        "limit_as_terminal",
        {FLAGS: "terminated | truncated, truncated, gamma"},
    ),
    "the reset's observation is kept": (
        LIMIT,
        "after_the_reset",
        {"steps.append(": "after = env.reset()[0] if is_cut else after; steps.append("},
    ),
    "max_kl is not passed on": (REGION, "limit_unused", {"max_kl=max_kl,": ""}),
    "the step is thrown away": (REGION, "still", {"theta = update(": "update("}),
    "two steps on one batch": (
        REGION,
        "far",
        {"theta = update(": "theta = update(obs, acts, advs); theta = update("},
    ),
    "the advantages are negated": (
        CREDIT,
        "wrong_action",
        {"advs - advs.mean()": "advs.mean() - advs"},
    ),
    "rewards stand in for advantages": (
        CREDIT,
        "wrong_action",
        {"advs - advs.mean()": "rewards - rewards.mean()"},
    ),
    "the std is no parameter": (CONTINUOUS, "std_fixed", {"log_std.exp()": "1.0"}),
    "the mean is taken as the action": (
        CONTINUOUS,
        CONTINUOUS,
        {"if is_discrete else act)": "if is_discrete else dists(theta, torch.tensor(now)).mean)"},
    ),
}
