"""A program written against release 0.1.0. It prints what it finds, as JSON."""

import dataclasses
import json
import sys
from pathlib import Path

import torch

import trpo_lab
from trpo_lab import Functions, LabError, Settings, load_functions, my_functions, test_once
from trpo_lab.figures import geometry, numerics, training
from trpo_lab.lesson import display, experiments, hunt, real, two_state
from trpo_lab.lesson.real import Batch
from trpo_lab.presets import PRESETS, settings_for
from trpo_lab.settings import DEFAULTS, require_setting
from trpo_lab.step import Measure, Problem, Step, Trial, fisher_product, loss_and_kl, move_to
from trpo_lab.step import trpo_step, unusable, value_and_grad
from trpo_lab.train import Callback, Trainer

found, out = {}, Path(sys.argv[1])
reference = load_functions(solutions=True)
found["fields"] = [field.name for field in dataclasses.fields(Functions)]
found["vars"] = list(vars(reference))
fns = Functions(*vars(reference).values())
found["by keyword"] = Functions(**vars(reference)) == fns
test_once(fns.cg)
test_once(lambda p, q: fns.compute_kl(p, q), exercise="compute_kl")
found["bare"] = vars(my_functions(dict(vars(fns)))) == vars(fns)
found["some"] = my_functions({"cg": fns.cg}, "cg").cg is fns.cg
for name, call in {
    "five": lambda: my_functions({k: f for k, f in vars(fns).items() if k != "cg"}),
    "wrong": lambda: trpo_lab.run("CartPole-v1", dataclasses.replace(fns, cg=lambda f, b, **k: b)),
    "setting": lambda: require_setting("gama"),
}.items():
    try:
        call()
    except LabError:
        found[name] = "refused"

problem = two_state.Around(fns).problem
problem = Problem(problem.dists, problem.theta_old, problem.obs, problem.acts, problem.advs)
settings = Settings(max_kl=0.5, damping=1e-3, fisher_fraction=1)
step = trpo_step(fns, problem, settings)
found["step"] = {
    name: value.tolist() if isinstance(value, torch.Tensor) else value
    for name, value in dataclasses.asdict(step).items()
    if name != "cg_residual"
}
found["types"] = [isinstance(step, Step), isinstance(step.trials[0], Trial), step.cg_residual < 1e-6]
natural = trpo_step(fns, problem, dataclasses.replace(settings, method="natural"))
found["natural step"] = [natural.theta.tolist(), natural.kl, natural.trials]
measure = loss_and_kl(fns, problem, settings)
loss, g = value_and_grad(lambda theta: measure(theta)[0], problem.theta_old)
curvatures = []
found["product"] = fisher_product(fns, problem, settings, curvatures)(g).tolist() + curvatures
found["moved"] = move_to(problem.theta_old - g, Step(problem.theta_old), measure, loss, g).kl
found["unusable"] = [unusable(g), unusable(0 * g)]

for method in ("trpo", "natural", "gradient", "first_order"):
    trainer = Trainer("CartPole-v1", fns, settings_for(None, n_envs=4, horizon=16, steps=192, method=method))
    row = trainer.iterate()
    batch = trainer.estimate(trainer.collector.collect(8))
    update = trainer.update(fns, batch[0], trainer.settings)
    history = trainer.train([lambda trainer, row: row["iteration"] == 2])
    found[method] = [row["outcome"], update.outcome, len(batch), len(history)]
found["columns"] = sorted(set(row) & {"kl", "return", "backtracks", "refusals", "cg_curvatures"})
found["presets"] = ["Pendulum" in PRESETS, DEFAULTS["seed"], Batch is real.Batch]

done = trpo_lab.run("Pendulum-v1", fns, out=out, progress=False, steps=512, n_envs=4, horizon=64, eval_episodes=2)
more = trpo_lab.resume(out, fns, steps=768, progress=False)
returns = trpo_lab.evaluate(trpo_lab.load_policy(out), "Pendulum-v1", episodes=2)
found["run"] = [len(done.history), len(more.history), list(more.summary["answers"]), len(returns)]
print(json.dumps(found))
