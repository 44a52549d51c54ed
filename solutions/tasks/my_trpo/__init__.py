"""The whole loop. Its cases are probe environments, whose true values and actions are known."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import signed, uniform
from trpo_lab.homework.checks.loop.training import LoopProbe
from trpo_lab.homework.exercise import Behaviour, Case

VALUE, DISCOUNT, LIMIT = "a value", "a discount", "a time limit"
REGION, CREDIT, CONTINUOUS = "the trust region", "an action's credit", "a continuous action"


def cases(rng: Rng) -> Iterator[Case]:
    def number(low: float, high: float) -> float:
        return float(uniform(rng, low, high))

    def case(
        title: str, part: str, kind: str, numbers: Any, truth: Any, tolerance: float, **more: Any
    ) -> Case:
        """`more` are the options, and the words that show the environment and the result."""
        about, result, limits = more.pop("about"), more.pop("result"), more.pop("limits", [])
        inputs = {"environment": kind, "numbers": numbers, "truth": truth, "limits": limits}
        inputs |= {"tolerance": tolerance, "seed": int(rng.integers(10**6)), "options": more}
        shown: dict[str, dict[str, Any]] = {name: {} for name in inputs if name != "options"}
        margin = tolerance * max(map(abs, truth))
        shown["environment"] = {"environment": about, "result": f"{result}, to within {margin:.2f}"}
        expected = Behaviour(shape=[len(truth)], dtype="float32", value=truth)
        made = Case(title, part, inputs, tolerance, "float32", shown=shown, expected=expected)
        return replace(made, meaning=MEANINGS[title], rests_on=RESTS_ON.get(title, []))

    high, low = number(1, 1.3), number(-0.7, -0.4)
    about = f"one step, from either of two states, which pay {high} and {low}"
    values = "the value of each state"
    yield case(
        VALUE, "core", "Value", [high, low], [high, low], 0.2, gamma=0.9, about=about, result=values
    )

    pay, gamma = number(1.2, 1.6), number(0.55, 0.65)
    truth = [round(pay * gamma**k, 4) for k in (2, 1, 0)]
    about = f"three steps in a row, of which the last pays {pay}"
    yield case(
        DISCOUNT,
        "discount",
        "Discount",
        [pay],
        truth,
        0.15,
        gamma=gamma,
        about=about,
        result=values,
    )

    first, later, gamma = number(1.9, 2.1), number(-0.65, -0.55), number(0.58, 0.62)
    stays = later / (1 - gamma)
    truth = [round(x, 4) for x in (first + gamma * stays, stays)]
    about = f"a step that pays {first}, and then {later} for ever; cut off after 2 steps"
    options = {"gamma": gamma, "about": about, "result": values}
    yield case(LIMIT, "time_limit", "TimeLimit", [first, later], truth, 0.2, **options)

    limits = [round(number(1, 2) / 1000, 5), number(0.06, 0.1)]
    about = f"one step, in which one action pays; one iteration, with max_kl = {limits}"
    options = {"limits": limits, "about": about, "result": ""}
    region = case(REGION, "trust_region", "Bandit", [0.0, 1.0], [0.7, 0.7], 0.85, **options)
    region.shown["environment"]["result"] = "each update's KL over max_kl: 0.11 to 1.29 passes"
    yield region

    best = rng.permutation(3)[:2].tolist()
    about = f"two states, in which the actions {best} pay 1 a step later; the others, 0.1 at once"
    options = {"max_kl": 0.1, "about": about, "result": "the probability of each best action"}
    yield case(CREDIT, "credit", "Credit", best, [1.0, 1.0], 0.35, **options)

    target = (uniform(rng, 1.3, 1.6, 2) * signed(rng, 1, 1) * [1, -1]).tolist()
    about = f"one step, whose best action is {target}"
    options = {"max_kl": 0.1, "about": about, "result": "the policy's mean"}
    aim = case(CONTINUOUS, "continuous", "Aim", target, target, 0.45, **options)
    aim.expected.signs, aim.signs = {"std_fixed": False}, {"std_fixed": "Your std never changes."}
    yield aim


RESTS_ON = dict.fromkeys((DISCOUNT, CREDIT, CONTINUOUS), [VALUE]) | {LIMIT: [VALUE, DISCOUNT]}
MEANINGS = {
    VALUE: "Your critic does not learn the reward of a one-step episode. Neither the policy nor "
    "the discount plays a part there. Look at the critic's target, at the observations that you "
    "pair it with, and at the fitting: is it long enough, and are old gradients cleared?",
    DISCOUNT: "Your critic learns an immediate reward, but not one that comes later. Look at how "
    "gamma and the next state's value enter its target, and at where an episode's sum ends. "
    "If those are right, fit it for longer.",
    LIMIT: "Your values are right where episodes terminate, and wrong where a time limit ends "
    "them. Look at what you store, and at what you bootstrap from, at a truncated step.",
    REGION: "One update should move the policy by nearly max_kl, and by no more. Yours does not. "
    "Is it one step of TRPO, with this max_kl, and does the policy that you return have its "
    "result? (The check compares iterations=1 with iterations=0, from one seed of torch.)",
    CREDIT: "Your policy does not learn which action pays a step later. Are the actions "
    "sampled from the current policy? Are the advantages more than the immediate rewards, and in "
    "step with their observations and actions?",
    CONTINUOUS: "Your policy does not learn a continuous action. Is the action that you "
    "store the one that was sampled and taken, with all its dimensions?",
}
SIGNS = {
    "unfitted": "Your value function is the same after training as before. Is it fitted, and is it "
    "the fitted one that you return?",
    "flat": "Your critic gives two states with different rewards about the same value. Either it "
    "does not see the observation in which each reward was earned, or its loss sets every "
    "prediction against every target, as (N, 1) minus (N,) does.",
    "past_the_end": "Your values of one-step episodes are all too high. Something from after the "
    "terminal state gets into the critic's target.",
    "undiscounted": "A reward two steps away is worth about as much to your critic as one at "
    "once. Does the argument gamma reach its target?",
    "no_future": "Your critic learns only the immediate reward. What comes later is missing from "
    "its target.",
    "limit_as_terminal": "At a time limit, your critic learns the last reward alone, as if the "
    "state after it were terminal.",
    "after_the_reset": "At a time limit, your value is too high, as it is when the future is "
    "taken from the next episode. Which observation do you keep as that step's next one?",
    "still": "On a probe that fails, your policy is the same after training as before. Are the new "
    "parameters kept, and does the loss have a gradient in them?",
    "limit_unused": "The size of your update does not depend on max_kl.",
    "far": "One iteration moves your policy well beyond max_kl. Is there just one step for each "
    "batch, and is its KL a mean over the states, from the policy that collected them?",
    "wrong_action": "Your policy learns to avoid the best action. Either a sign is wrong, or an "
    "action is credited with its immediate reward alone.",
    "away": "Your policy's mean moves away from the best action. Look for a sign.",
    "std_fixed": "Your policy's std never changes. Is its logarithm among the parameters that the "
    "step moves?",
}

TASK = Task(
    "my_trpo",
    cases,
    points={
        "core": 3,
        "discount": 4,
        "time_limit": 3,
        "trust_region": 5,
        "credit": 5,
        "continuous": 5,
        "conventions": 1,
    },
    about={
        "core": "the critic learns a reward",
        "discount": "and a later one, discounted",
        "time_limit": "and looks beyond a time limit",
        "trust_region": "an update moves the policy by max_kl",
        "credit": "the policy learns which action pays later",
        "continuous": "and learns a continuous action",
        "conventions": "the stub's defaults",
    },
    mistakes=[Mistake(name, text, sign=name) for name, text in SIGNS.items()],
    probe=LoopProbe,
    continuous=False,
    chapter="loop",
    lesson="part 3",
    trains=True,
    is_open_book=True,
)
