"""The surrogate loss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import POLICY_PAIRS, listed, policy_pair, signed, uniform
from trpo_lab.homework.checks.probes import SurrogateProbe
from trpo_lab.homework.exercise import Behaviour, Case

# With this many dimensions, every action's density is tiny.
WIDE = ("2 states, a 30-dimensional Gaussian", "families", "Normal", (2, 30), 0.1, "float64")


def cases(rng: Rng) -> Iterator[Case]:
    for title, part, family, shape, gap, dtype in [*POLICY_PAIRS, WIDE]:
        while True:
            inputs = policy_pair(rng, family, shape, gap)
            advs = uniform(rng, 0.5, 3 + 5 * gap, shape[0]) * (-1) ** np.arange(shape[0])
            inputs |= listed(all_acts=_actions(rng, inputs), all_advs=advs)
            if _is_sound(inputs, gap):
                break
        yield Case(title, part, inputs, 1e-4, dtype, edge=shape[0] == 1 or title == WIDE[0])
    # A clamp that is meant against overflow shows here alone, so that it costs an edge.
    inputs = policy_pair(rng, "Categorical", (3, 4), 1.0)
    inputs["old"]["logits"][0][0] = -14.0
    inputs |= listed(all_acts=np.arange(3), all_advs=uniform(rng, 0.5, 3, 3))
    yield Case("3 states, an action that was very unlikely", "families", inputs, 1e-4, edge=True)


def _actions(rng: Rng, inputs: dict[str, Any]) -> np.ndarray:
    old = {name: np.array(values) for name, values in inputs["old"].items()}
    if inputs["family"] == "Normal":
        return (old["mean"] + old["std"] * signed(rng, 0.2, 1.2, *old["mean"].shape)).round(2)
    if inputs["family"] == "Bernoulli":
        return rng.integers(2, size=old["logits"].shape).astype(float)
    return rng.integers(old["logits"].shape[-1], size=old["logits"].shape[:-1])


@torch.no_grad()
def _is_sound(inputs: dict[str, Any], gap: float) -> bool:
    """The terms do not cancel, and far policies have ratios that PPO's clipping would cut."""
    old, new, acts, advs = SurrogateProbe(inputs, torch.float64, Behaviour()).args.values()
    ratios = (new.log_prob(acts) - old.log_prob(acts)).exp()
    terms = ratios * advs
    extreme = gap < 2 or (ratios.max() > 6 and 0.02 < ratios.min() < 0.1)
    return bool(terms.mean().abs() > 0.25 * terms.abs().mean() and extreme)


NEW, OLD = "new_dists.log_prob(all_acts)", "old_dists.log_prob(all_acts)"
RATIO, TERMS = f"torch.exp({NEW} - {OLD})", "(ratio * all_advs)"
CLIPPED = "torch.min(ratio * all_advs, ratio.clamp({}, {}) * all_advs)"

MISTAKES = [
    Mistake(
        "gain",
        "You return the gain, which the paper maximises. Everything here is minimised, so this "
        "would train the policy to get worse.",
        {"return -": "return "},
    ),
    Mistake(
        "unpaired",
        "Each ratio is not meeting its own advantage. Either a column (N, 1) times a row (N,) has "
        "broadcast into an N x N table, or one of the two was averaged too soon. Print the shapes.",
        {TERMS: "(ratio * all_advs.mean())"},
    ),
    Mistake(
        "ratio_always_one",
        "Your ratio is 1 even where the policies differ, as if one of them were compared with "
        "itself. The line search could then never see an improvement.",
        {OLD: f"{NEW}.detach()"},
        {OLD: NEW},
        {NEW: OLD},
        near=False,
    ),
    Mistake(
        "graph_cut",
        "The number is right, but autograd cannot follow it back to the new policy. `.item()`, "
        "`.detach()`, NumPy, `torch.no_grad()` and `torch.tensor(...)` all cut the graph.",
        {".mean()": ".mean().detach()"},
    ),
    Mistake(
        "ratio_inverted",
        "The ratio is upside down. It should grow when the action becomes more likely than it was.",
        {RATIO: f"1 / {RATIO}"},
    ),
    Mistake(
        "log_prob_times_advantage",
        "This is REINFORCE's loss, a log-probability times an advantage. It has the right "
        "gradient at the old policy only; the surrogate must hold away from it too.",
        {RATIO: NEW},
    ),
    Mistake(
        "no_exp",
        "The advantages are weighted by the logarithm of the ratio. What should the weight be "
        "when nothing has changed, and what is yours?",
        {"torch.exp": ""},
    ),
    Mistake(
        "log_probs_divided",
        "You divide one log-probability by the other. A quotient of logarithms is not a quotient "
        "of probabilities.",
        {RATIO: f"{NEW} / {OLD}"},
        {RATIO: f"torch.exp({NEW} / {OLD})"},
    ),
    Mistake(
        "summed",
        "Your loss grows with the size of the batch. It estimates an expectation.",
        {".mean()": ".sum()"},
    ),
    Mistake(
        "divided_by_entries",
        "Your loss shrinks with the number of action dimensions. An action is one sample, however "
        "many entries it has.",
        {".mean()": ".sum() / all_acts.numel()"},
    ),
    Mistake(
        "guarded_denominator",
        "You add a small number to the old probability. With many action dimensions the "
        "probability is smaller still, and the ratio is lost. Stay with logarithms for longer.",
        *({RATIO: f"{NEW}.exp() / ({OLD}.exp() + {eps})"} for eps in (1e-8, 1e-10, 1e-12)),
    ),
    Mistake(
        "not_reduced",
        "You return one number for each sample. A loss is one number for the whole batch.",
        {".mean()": ""},
    ),
    Mistake(
        "clipped",
        "The ratio is clipped, as in PPO. TRPO leaves it alone, and limits the KL instead.",
        *({TERMS: CLIPPED.format(1 - c, 1 + c)} for c in (0.1, 0.2, 0.3)),
        {TERMS: "(ratio.clamp(0.8, 1.2) * all_advs)"},
    ),
    Mistake(
        "standardised",
        "You shift or rescale the advantages. The trainer has seen to that; use them as they come.",
        *(
            {"* all_advs": f"* (all_advs - all_advs.mean()) / (all_advs.std({how}) + 1e-8)"}
            for how in ("", "correction=0")
        ),
        {"* all_advs": "* (all_advs - all_advs.mean())"},
    ),
    Mistake(
        "resampled",
        "You draw fresh actions. The advantages belong to the actions that were really taken.",
        sign="sampled",
    ),
    Mistake(
        "weights_normalised",
        "The ratios are rescaled by their own total. Each sample's weight is its ratio, whatever "
        "the other samples' are.",
        {TERMS: "(ratio / ratio.mean() * all_advs)"},
    ),
]

TASK = Task(
    "compute_surr_loss",
    cases,
    points={"core": 5, "families": 2, "gradient": 6, "conventions": 2},
    about={
        "core": "categorical and Gaussian policies",
        "families": "the other families, one action dimension, a batch of one, rare actions",
    },
    mistakes=MISTAKES,
    probe=SurrogateProbe,
    experiments="trpo_lab.homework.experiments.surrogate:EXPERIMENTS",
    lesson="part 2",
)
