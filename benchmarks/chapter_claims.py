"""Every claim that the chapters loop and ppo make about a random result, on seeds they do not use.

Their exact claims are held by tests/test_loop.py and tests/test_ppo.py.
"""

from typing import Any

import numpy as np

from benchmarks.lesson_claims import Claims, report
from solutions.recording import edited
from solutions.tasks import TASKS
from solutions.tasks.repaired_loop import COUNTS, TOTALS
from trpo_lab import evaluate
from trpo_lab.figures.training import column
from trpo_lab.functions import record_of
from trpo_lab.homework.answers.load import load
from trpo_lab.lesson import experiments
from trpo_lab.lesson.loop import cartpole, market
from trpo_lab.lesson.ppo import grpo, tokens

FNS: Any = record_of({name: load(task.answer()) for name, task in TASKS.items()})
HUNT = TASKS["repaired_loop"]
BROKEN = load(HUNT.answer(edited(HUNT, "", TOTALS | COUNTS)))
TRUE, FLAWED = "true reward", "flawed reward"
LAST, FIRST = "KL to the last policy", "KL to the reference"


def one_seed(seed: int) -> Claims:
    history, _ = cartpole.train(FNS, seed)
    yield "loop 4: my_trpo reaches some hundreds", column(history, "return").max() > 200
    tens = range(10 * seed, 10 * seed + 10)
    broken, mended = (market.curves(x, tens)[:, -1].mean() for x in (BROKEN, FNS.repaired_loop))
    yield "loop 5: the broken loop almost learns", 3.4 < broken < 4 < mended

    for env, solved in (("CartPole-v1", 475), ("Pendulum-v1", -200)):
        score = evaluate(experiments.trained(FNS, env, method="ppo", seed=seed).policy, env).mean()
        print(f"seed {seed}: PPO on {env}: {score:.1f}", flush=True)
        yield f"ppo 2: the preset solves {env}", score > solved

    def run(reward: Any = tokens.FLAWED_REWARD, **options: Any) -> dict[str, np.ndarray]:
        rows = grpo.train(FNS, reward, seed=seed, **options)
        return {name: column(rows, name) for name in (TRUE, FLAWED, LAST, FIRST)}

    plain, careful = run(tokens.TRUE_REWARD), run(tokens.TRUE_REWARD, max_kl=0.005)
    yield "ppo 4: both learn to add up", min(plain[TRUE][-1], careful[TRUE][-1]) > 0.95
    yield "ppo 4: GRPO's steps add up to about 0.2", 0.12 < plain[LAST].sum() < 0.3
    yield "ppo 4: and end 3 or 4 from the reference", 2.5 < plain[FIRST][-1] < 4.5
    yield "ppo 4: its steps die away", plain[LAST][-20:].mean() < plain[LAST][:20].mean() / 5
    yield "ppo 4: TRPO's stay inside 0.02", careful[LAST].max() < 0.02
    for name, x in (("GRPO", run()), ("TRPO", run(max_kl=0.005))):
        yield f"ppo 5: {name}'s true reward rises and falls", x[TRUE].max() > 0.6 > 30 * x[TRUE][-1]
        yield f"ppo 5: {name}'s flawed one only rises", np.diff(x[FLAWED][::10]).min() > -0.01
        yield f"ppo 5: {name} ends about 18 from the reference", 16 < x[FIRST][-1] < 20
    weak, good, strong = (run(beta=x, penalty="reward")[TRUE][-1] for x in (0.04, 0.25, 1))
    yield "ppo 5: in the reward, 0.25 alone holds 0.8", weak < 0.1 < strong < 0.4 < 0.75 < good
    in_loss = [run(beta=x)[TRUE][-1] for x in (0.04, 0.3, 1, 3)]
    yield "ppo 5: in the loss, none keeps more than about half", max(in_loss) < 0.55


def three_seeds(seeds: range) -> Claims:
    def pendulums(variants: dict[str, Any], steps: int) -> list[Any]:
        runs = experiments.compare(FNS, "Pendulum-v1", variants, seeds, steps=steps, progress=False)
        return list(runs.values())

    def middle(runs: list[Any], name: str) -> np.ndarray:
        return np.median([column(run, name)[6:] for run in runs], 0)  # episodes have ended by then

    dials = {str(x): {"gae_lambda": x} for x in (0, 0.8, 1)}
    low, usual, high = (middle(x, "return") for x in pendulums(dials, 50_000))
    yield "loop 1: lambda = 0 is the worst by far", low[-3:].mean() < high[-3:].mean() - 200
    yield "loop 1: lambda = 1 is slower than 0.8", high.mean() < usual.mean()

    methods = {"a": {}, "b": {"method": "ppo"}, "c": {"method": "ppo", "clip_range": 1e6}}
    groups = pendulums(methods, 70_000)
    trpo, ppo, free = (middle(x, "return")[-3:].mean() for x in groups)
    yield (
        "ppo 2: TRPO and PPO learn, and unclipped learns little",
        min(trpo, ppo) > -350 > 250 + free,
    )
    trpo, ppo, _ = (np.median(middle(x, "ratio_max")) for x in groups)
    yield "ppo 2: PPO's ratios pass 1.2, and TRPO's more so", trpo > ppo > 1.4
    _, ppo, free = (middle(x, "kl").max() for x in groups)
    yield "ppo 2: unclipped steps are many times larger", free > 5 * ppo


if __name__ == "__main__":
    report(one_seed, three_seeds)
