"""The mean KL divergence."""

from collections.abc import Iterator
from dataclasses import replace

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import POLICY_PAIRS, policy_pair
from trpo_lab.homework.checks.probes import KlProbe
from trpo_lab.homework.exercise import Case

FLAT = (
    "At the old policy your KL has no second derivative, so the Fisher matrix would be zero. "
    "A clamp or an absolute value at 0 does that."
)


def cases(rng: Rng) -> Iterator[Case]:
    for title, part, family, shape, gap, dtype in POLICY_PAIRS:
        # The tolerance allows for a 1e-8 inside a logarithm, beside a probability of 1e-4.
        inputs = policy_pair(rng, family, shape, min(gap, 2.5))
        yield Case(title, part, inputs, 1e-4, dtype, edge=shape[0] == 1)
    inputs = policy_pair(rng, "Normal", (5, 3), 3)
    yield Case("5 states, Gaussians very far apart", "families", inputs, 1e-4, edge=True)
    inputs = policy_pair(rng, "Normal", (3, 2), 0) | {"examine": True}
    case = Case("the curvature at the old policy", "gradient", inputs, 1e-4, signs={"curved": FLAT})
    yield replace(case, shown={"examine": {}}, rests_on=[title for title, *_ in POLICY_PAIRS])


KL = "torch.distributions.kl_divergence(old_dists, new_dists)"
BACKWARDS = "torch.distributions.kl_divergence(new_dists, old_dists)"
SIDES = "p, q = (getattr(d, 'base_dist', d) for d in (old_dists, new_dists))"


def _by_hand(gaussian: str = "", categorical: str = "", reduce: str = "sum") -> dict[str, str]:
    """An edit that puts a formula for each entry in place of torch's, for one family or two."""
    lines = [SIDES, "each = torch.distributions.kl_divergence(p, q)"]
    if gaussian:
        lines.append("if hasattr(p, 'loc'): s, t, d = p.scale, q.scale, p.loc - q.loc")
        lines.append(f"if hasattr(p, 'loc'): each = {gaussian}")
    if categorical:
        lines.append(f"if isinstance(p, torch.distributions.Categorical): each = {categorical}")
    lines.append(f"return each.reshape(len(each), -1).{reduce}(1).mean()")
    return {f"return {KL}.mean()": "\n    ".join(lines)}


TERMS = "p.probs * (p.logits - q.logits)"

MISTAKES = [
    Mistake(
        "reversed_direction",
        "This is KL(new || old). It has the same curvature at the old policy, so it still makes a "
        "working TRPO, and well-known libraries use it. This lab follows the paper: which policy "
        "does the paper's expectation run over?",
        {KL: BACKWARDS},
    ),
    Mistake(
        "summed",
        "Your KL grows with the number of states, so a bigger batch would shrink the trust region.",
        {".mean()": ".sum()"},
    ),
    Mistake(
        "not_reduced",
        "You return one KL for each state. The constraint is on one number for the whole batch.",
        {".mean()": ""},
    ),
    Mistake(
        "averaged_over_actions",
        "You average over actions or action dimensions as well as over states. Within one state, "
        "the terms of a KL add up. (If you use `F.kl_div`, that is its default.)",
        _by_hand(reduce="mean"),
        _by_hand(categorical=TERMS, reduce="mean"),
        _by_hand(categorical=f"({TERMS}).mean(-1)"),
    ),
    Mistake(
        "weighted_by_log_probs",
        "The terms are weighted by log-probabilities. An expectation weights by probabilities.",
        _by_hand(categorical="p.logits * (p.logits - q.logits)"),
    ),
    Mistake(
        "sampled",
        "You estimate the KL from sampled actions. Both distributions are known in full, so it can "
        "be exact; and the Fisher matrix is built from its second derivative.",
        sign="sampled",
    ),
    Mistake(
        "gaussian_slip",
        "",  # the experiments say which term it is
        *(
            _by_hand(gaussian=formula)
            for formula in (
                "(t / s).log() + (s + d**2) / (2 * t) - 0.5",
                "0.5 * ((t / s).log() + (s + d**2) / t - 1)",
                "(t / s).log() + (s**2 + d**2) / (2 * t) - 0.5",
                "(s / t).log() + (s**2 + d**2) / (2 * t**2) - 0.5",
                "(t / s).log() + (s**2 - d**2) / (2 * t**2) - 0.5",
                "(t / s).log() + (s**2 + d**2) / (2 * t**2) + 0.5",
                "(t / s).log() + (s**2 + d**2) / (2 * t**2)",
                "(t / s).log() + (s**2 + d**2) / t**2 - 0.5",
                "(t / s).log() + (s**2 + d**2) / 2 * t**2 - 0.5",
                "(t / s).log() + s**2 + d**2 / (2 * t**2) - 0.5",
                "(t / s).log() + (s**2 + d**2) / (2 * s**2) - 0.5",
            )
        ),
    ),
    Mistake(
        "graph_cut",
        "The number is right, but autograd cannot follow it back to the new policy, so the Fisher "
        "matrix would be zero. Only the old policy is a constant.",
        {".mean()": ".mean().detach()"},
    ),
    Mistake(
        "symmetric",
        "You combine both directions of the KL. The constraint uses one.",
        {KL: f"({KL} + {BACKWARDS})"},
        {KL: f"0.5 * ({KL} + {BACKWARDS})"},
    ),
    Mistake(
        "cross_entropy",
        "This is the cross-entropy. Unlike a KL, it is not 0 when the two policies are equal.",
        {KL: f"({KL} + old_dists.entropy())"},
    ),
    Mistake(
        "means_only",
        "For Gaussians you compare the means alone. The standard deviation is trained too.",
        *(_by_hand(gaussian=f"(d / {std}) ** 2 / 2") for std in "st"),
    ),
    Mistake(
        "largest_state",
        "You return the largest KL of any state. That is the paper's theory; its algorithm, and "
        "this lab, use an easier summary.",
        {".mean()": ".max()"},
    ),
]

TASK = Task(
    "compute_kl",
    cases,
    points={"core": 5, "families": 2, "gradient": 6, "conventions": 2},
    about={
        "core": "categorical and Gaussian policies",
        "families": "the other families, one action dimension, a batch of one",
    },
    mistakes=MISTAKES,
    probe=KlProbe,
    experiments="trpo_lab.homework.experiments.kl:EXPERIMENTS",
    lesson="part 3",
)
