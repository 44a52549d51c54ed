"""Every setting of a training run, with its meaning and its allowed values."""

import difflib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

from trpo_lab.errors import LabError
from trpo_lab.functions import TRPO_NEEDS


class Method(NamedTuple):
    meaning: str
    also_needs: tuple[str, ...] = ()  # exercises, besides TRPO's six
    has_own_step: bool = True  # the class `Update` in methods/<name>.py; else it is `trpo_step`
    uses_fisher: bool = False
    is_constrained: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        return (*TRPO_NEEDS, *self.also_needs)


_TRPO = Method("is the paper's", has_own_step=False, uses_fisher=True)
METHODS = {
    "trpo": _TRPO,
    "natural": _TRPO._replace(meaning="omits the line search"),
    "gradient": Method("is one plain step"),
    "first_order": Method("is epochs of Adam"),
    "ppo": Method("clips in them", ("ppo_clip_loss",)),
    "lagrangian": _TRPO._replace(
        meaning="learns a price for the cost", also_needs=("lagrange_update",), is_constrained=True
    ),
    "cpo": Method("limits it in each step", ("cpo_step",), uses_fisher=True, is_constrained=True),
}


class Rule(NamedTuple):
    wording: str
    holds: Callable[[Any], bool]


POSITIVE = Rule("above 0", lambda x: x > 0)
NOT_NEGATIVE = Rule("0 or more", lambda x: x >= 0)
UNIT = Rule("from 0 to 1", lambda x: 0 <= x <= 1)
FRACTION = Rule("above 0, at most 1", lambda x: 0 < x <= 1)
OPEN_UNIT = Rule("between 0 and 1", lambda x: 0 < x < 1)
SWITCH = Rule("true or false", lambda x: True)
LOG_STD = Rule("from -20 to 5", lambda x: -20 <= x <= 5)
WIDTHS = Rule("layer widths", lambda xs: all(isinstance(x, int) and x > 0 for x in xs))


def one_of(*choices: str) -> Rule:
    return Rule("one of " + ", ".join(choices), lambda x: x in choices)


def setting(default: Any, rule: Rule, meaning: str) -> Any:
    kind = float if default is None else type(default)  # None is a number that may be left out
    return field(default=default, metadata={"rule": rule, "meaning": meaning, "kind": kind})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a run. `presets.py` changes some defaults for the tasks that it knows."""

    # The run
    seed: int = setting(0, NOT_NEGATIVE, "seeds the networks, the actions and the environments")
    steps: int = setting(100_000, POSITIVE, "the most environment steps to train for")
    n_envs: int = setting(32, POSITIVE, "environments stepped side by side")
    horizon: int = setting(64, POSITIVE, "steps of each environment in one batch")
    stagger: bool = setting(True, SWITCH, "cut first episodes short, so time limits fall apart")
    fast_envs: bool = setting(
        True, SWITCH, "use NumPy-vectorised CartPole, Pendulum and PointCircle"
    )
    workers: int = setting(
        1, POSITIVE, "processes that step the environments, unless fast_envs does"
    )
    device: str = setting("cpu", Rule("a torch device", bool), "where the networks live")
    threads: int = setting(1, POSITIVE, "torch threads; small networks are fastest on one")
    eval_episodes: int = setting(100, POSITIVE, "episodes in the evaluation after training")
    checkpoint_every: int = setting(10, POSITIVE, "iterations between checkpoints")
    keep_snapshots: bool = setting(False, SWITCH, "keep every checkpoint, not the last alone")

    # The policy
    hidden: tuple[int, ...] = setting((32, 32), WIDTHS, "the policy's hidden layers")
    init_log_std: float = setting(0.0, LOG_STD, "a Gaussian policy's first log std")
    final_log_std: float | None = setting(
        None, LOG_STD, "anneal the log std linearly to this, in place of learning it"
    )
    use_sde: bool = setting(False, SWITCH, "explore with gSDE: noise that depends on the state")
    sde_sample_freq: int = setting(
        -1,
        Rule("above 0, or -1", lambda x: x > 0 or x == -1),
        "gSDE: steps between new draws of the noise; -1 is once a batch",
    )
    images: bool = setting(True, SWITCH, "scale images' bytes, and put their channels first")
    normalize_obs: bool = setting(False, SWITCH, "scale observations by running statistics")

    # Advantages
    gamma: float = setting(0.99, UNIT, "the discount")
    gae_lambda: float = setting(0.95, UNIT, "GAE's trade of bias (0) against variance (1)")
    normalize_advs: bool = setting(True, SWITCH, "give each batch's advantages mean 0 and std 1")

    # The step
    method: str = setting(
        "trpo", one_of(*METHODS), "; ".join(f"{name} {x.meaning}" for name, x in METHODS.items())
    )
    max_kl: float = setting(0.02, POSITIVE, "delta, the size of the trust region")
    kl_decay: float = setting(
        0.0, NOT_NEGATIVE, "after k iterations, delta is max_kl / (1 + kl_decay * k)"
    )
    kl_slack: float = setting(
        1.0, Rule("1 or more", lambda x: x >= 1), "a step may reach kl_slack * max_kl"
    )
    entropy_bonus: float = setting(0.0, NOT_NEGATIVE, "weight of the entropy in the objective")
    fvp: str = setting("autograd", one_of("autograd", "finite_diff"), "the Fisher-vector product")
    fd_eps: float = setting(1e-5, POSITIVE, "the finite difference's step")
    damping: float = setting(0.01, NOT_NEGATIVE, "added to the Fisher matrix's diagonal")
    fisher_fraction: float = setting(0.25, FRACTION, "share of the batch used for the Fisher")
    cg_iters: int = setting(10, POSITIVE, "the most conjugate gradient iterations")
    cg_tol: float = setting(1e-10, POSITIVE, "the squared residual at which CG stops")
    backtrack_ratio: float = setting(0.8, OPEN_UNIT, "how much each trial shortens the step")
    max_backtracks: int = setting(15, POSITIVE, "the most trials in a line search")
    accept_ratio: float = setting(0.1, UNIT, "the share of the expected gain that is enough")

    # The methods without a trust region
    lr: float = setting(3e-3, POSITIVE, "learning rate of gradient, first_order and ppo")
    lr_decay: bool = setting(False, SWITCH, "let lr fall linearly to 0 over the run")
    epochs: int = setting(10, POSITIVE, "first_order, ppo: the most passes over a batch")
    minibatch: int = setting(256, POSITIVE, "first_order, ppo: samples in a minibatch")
    kl_penalty: float = setting(0.0, NOT_NEGATIVE, "first_order: weight of the KL in the loss")
    max_grad_norm: float = setting(0.5, POSITIVE, "first_order, ppo: gradients are clipped to this")
    clip_range: float = setting(0.2, POSITIVE, "ppo: how far from 1 a ratio still earns more")

    # The cost, which a step gives as info["cost"]
    cost_limit: float | None = setting(
        None, NOT_NEGATIVE, "lagrangian, cpo: the most that an episode may cost, on average"
    )
    cost_penalty: float = setting(
        0.0, NOT_NEGATIVE, "the price of a unit of cost, in reward; lagrangian starts from it"
    )
    multiplier_lr: float = setting(0.01, POSITIVE, "lagrangian: the learning rate of that price")
    cost_gae_lambda: float = setting(0.95, UNIT, "GAE's lambda for the cost")

    # The critic
    critic: str = setting(
        "adam", one_of("zero", "time", "linear", "adam", "lbfgs", "lstm"), "the value function"
    )
    critic_target: str = setting(
        "gae", one_of("gae", "returns"), "it learns value plus advantage, or the discounted rewards"
    )
    critic_hidden: tuple[int, ...] = setting((32, 32), WIDTHS, "adam, lbfgs, lstm: hidden layers")
    critic_epochs: int = setting(10, POSITIVE, "adam: passes over a batch; lbfgs: iterations")
    critic_minibatch: int = setting(512, POSITIVE, "adam: samples in a minibatch")
    critic_lr: float = setting(0.01, POSITIVE, "adam: learning rate")
    critic_lr_decay: bool = setting(False, SWITCH, "adam: let the rate fall linearly to 0")
    critic_l2: float = setting(0.0, NOT_NEGATIVE, "penalty on the critic's squared weights")
    lstm_iters: int = setting(15, POSITIVE, "lstm: iterations of L-BFGS on each batch")

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, rule = getattr(self, spec.name), spec.metadata["rule"]
            kind = spec.metadata["kind"]
            if value is None and spec.default is None:
                continue
            accepted, wording = _ACCEPTED[kind]
            if not isinstance(value, accepted) or (isinstance(value, bool) and kind is not bool):
                raise LabError(f"The setting {spec.name} must be {wording}, not {value!r}.")
            if (kind is float and not math.isfinite(value)) or not rule.holds(value):
                raise LabError(f"The setting {spec.name} must be {rule.wording}, not {value!r}.")
            object.__setattr__(self, spec.name, kind(value))
        if self.is_constrained and self.cost_limit is None:
            raise LabError(
                f"The method {self.method} needs cost_limit (--cost-limit): "
                "the most that an episode may cost, on average."
            )

    @property
    def is_constrained(self) -> bool:
        return METHODS[self.method].is_constrained

    @property
    def iterations(self) -> int:
        return self.steps // (self.n_envs * self.horizon)

    def at(self, done: int) -> "Settings":
        """The settings in force after `done` iterations, with each decay applied."""
        left = 1 - done / self.iterations
        return replace(
            self,
            max_kl=self.max_kl / (1 + self.kl_decay * done),
            lr=self.lr * (left if self.lr_decay else 1),
            critic_lr=self.critic_lr * (left if self.critic_lr_decay else 1),
        )

    def log_std_at(self, done: int) -> float | None:
        """The annealed log std, which the last batch is collected with at `final_log_std`."""
        if self.final_log_std is None:
            return None
        progress = min(1, done / max(1, self.iterations - 1))
        return self.init_log_std + progress * (self.final_log_std - self.init_log_std)


_ACCEPTED: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
    tuple: ((tuple, list), "a list of layer widths"),
}
KINDS = {spec.name: spec.metadata["kind"] for spec in fields(Settings)}
DEFAULTS = {spec.name: spec.default for spec in fields(Settings)}


def require_setting(name: str) -> None:
    if name not in DEFAULTS:
        close = difflib.get_close_matches(name, DEFAULTS, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise LabError(f"There is no setting called {name}.{hint}")
