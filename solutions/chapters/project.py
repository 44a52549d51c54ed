# ---
# jupyter:
#   jupytext:
#     text_representation:
#       extension: .py
#       format_name: percent
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
#   trpo_lab:
#     version: 1
# ---

# %% [markdown]
# # A project of your own
#
# Your six functions will train more than CartPole. This notebook is a template for a small study: an environment and a network of your own, an ablation, a way to explore, and a critic with memory. Nothing in it is graded, and it runs in about a minute.
#
# **What it stands on.** {{stands_on}}

# %% nbgrader={"grade_id": "setup", "locked": true} jupyter={"source_hidden": true}
# {{setup}}

# %% nbgrader={"grade_id": "imports", "locked": true}
from dataclasses import replace

import gymnasium as gym
import numpy as np
import torch
from IPython.display import display
from torch import nn

from trpo_lab import compare, load_functions, run
from trpo_lab.figures.training import learning_curves
from trpo_lab.lesson import display as show

torch.set_num_threads(1)
fns = load_functions()

# %% [markdown]
# ## 1. An environment
#
# A boat drifts along a canal, and must come to rest at the dock, at 0. An environment needs two spaces, `reset` and `step`. `render` is optional: without it, a video shows the observations.
#
# Running out of time is `truncated`, not `terminated`: the boat would go on earning, so the critic must go on counting. Every number in `info` is logged, as its mean over the steps that gave it. So a number that is given only at the end, like `docked`, is a mean over episodes.


# %%
class Docking(gym.Env):
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))  # position, speed
    action_space = gym.spaces.Box(-1, 1, (1,))  # thrust

    def __init__(self, drag=0.5):
        self.drag = drag

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # seeds self.np_random
        self.x, self.v, self.t = self.np_random.uniform(-2, 2), 0.0, 0
        return np.float32([self.x, self.v]), {}

    def step(self, action):
        self.v += 0.1 * (2 * float(action[0]) - self.drag * self.v)
        self.x += 0.1 * self.v
        self.t += 1
        truncated = self.t == 50
        info = {"docked": abs(self.x) < 0.1} if truncated else {}
        return np.float32([self.x, self.v]), -abs(self.x), False, truncated, info

    def render(self):
        picture = np.full((30, 60, 3), (200, 225, 245), np.uint8)
        picture[20:, 29:31] = 90, 60, 30
        middle = round(30 + 10 * np.clip(self.x, -2.7, 2.7))
        picture[15:19, middle - 3 : middle + 3] = 213, 94, 0
        return picture


# %% [markdown]
# Give `run` the class, and its arguments as `env_kwargs`. A callback sees the trainer after each batch, and what it puts in the row is logged too. With `out="runs/docking"`, all of it would be saved, and `resume` could carry it on.


# %%
def note_size(trainer, row):
    row["weights"] = trainer.policy.theta().norm()


docking = run(Docking, fns, env_kwargs={"drag": 0.2}, steps=50_000, callbacks=[note_size])
display(learning_curves({"your TRPO": [docking.history]}, "Docking"))
show.result(docking)

# %% [markdown]
# ## 2. A network
#
# `network` is a function from the observation's shape and the number of outputs to a torch module. The outputs are a Gaussian's mean, or logits. Here is the smallest there is, a linear controller. Convolutions and attention work in the same way: see [the page on projects](../docs/projects.md).


# %%
def linear(shape, n_outputs):
    layer = nn.Linear(shape[0], n_outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


controller = run(Docking, fns, env_kwargs={"drag": 0.2}, steps=50_000, network=linear)
print(controller.describe())
print("thrust = {:.1f} position {:+.1f} speed".format(*controller.policy.net.weight[0].tolist()))

# %% [markdown]
# ## 3. An ablation
#
# Two single runs say little: the seed alone could make the difference. `compare` runs each variant on the same seeds, and resamples the seeds to put an interval on each mean. A variant may change any argument of `run`, your functions included. A function that differs on purpose would fail its check, so say `check=False`.
#
# **Predict.** Which of these changes will matter: the linear network, the KL taken the other way round, or a tenth of the KL limit?

# %%
reverse = replace(fns, compute_kl=lambda old, new: fns.compute_kl(new, old))
variants = {
    "usual": {},
    "linear": {"network": linear},
    "reversed KL": {"functions": reverse, "check": False},
    "small steps": {"max_kl": 0.002},
}
ablation = compare(Docking, fns, variants, seeds=range(5), steps=25_000)
print(ablation)
ablation.plot("return", "docked")

# %% [markdown]
# <details><summary>The answer</summary>
#
# Read the last column, the difference from the first variant: where its interval holds 0, these seeds have shown no effect. Reversing the KL changes very little, as both directions have the same Fisher matrix, and only the line search can tell them apart. Small steps learn more slowly.
#
# The table scores the last policy's most likely actions, and the curves its sampled ones, so they can rank the variants differently. An interval from five seeds is too narrow more often than one time in twenty. For a report, use ten or more, and not the seeds that you tuned on.
#
# </details>
#
# ## 4. Exploration: gSDE
#
# In MountainCarContinuous a weak car must rock back and forth to reach a flag, which pays 100. Every push costs a little. Noise that is drawn afresh at each step cancels itself out, so the car may never get there, and then it learns to save its fuel.
#
# gSDE draws noise for the *weights* of the last layer, and keeps it for some steps: $a = \mu(s) + h(s)\,Z$, where $h(s)$ is what that layer reads. The pushes then last, and depend on the state. Each single action is still Gaussian, so your functions need no change.

# %%
variants = {"fresh noise": {}, "gSDE": {"use_sde": True}}
cars = compare("MountainCarContinuous-v0", fns, variants, seeds=range(3), eval_episodes=10)
for label, scores in cars.scores().items():
    print(label, scores.round(1))
cars.plot("return", "std")

# %% [markdown]
# Seeds tend to end either above 90 or near 0, so count them: a mean describes neither kind. The first points flatter, as the only episodes that have ended by then are those that reached the flag. On the right, a policy that does not find it learns to make less noise, and so stops looking. To take the noise down on a schedule in place of learning it, set `final_log_std`.
#
# ## 5. A critic with memory
#
# Hide CartPole's two velocities. A pole that leans a little may now be falling or recovering, and one observation cannot tell which. `critic="lstm"` reads the episode so far, and starts afresh with each new one.
#
# **Predict.** Will the critic explain more? Will the return rise?


# %%
def blind_cartpole():
    env = gym.make("CartPole-v1")
    space = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gym.wrappers.TransformObservation(env, lambda obs: obs[::2], space)


# A function has no preset unless you name one. Here we want none.
variants = {"MLP": {}, "LSTM": {"critic": "lstm", "critic_hidden": (32,)}}
critics = compare(blind_cartpole, fns, variants, seeds=range(3), preset="none", steps=33_000)
print(critics.table("explained_variance"))
critics.plot("explained_variance", "return")

# %% [markdown]
# <details><summary>The answer</summary>
#
# The critic explains clearly more, as it can infer the velocities. The return hardly moves: the *policy* still sees one observation, and a better baseline cannot give it what it does not see. To give it a past too, wrap the environment in `gym.wrappers.FrameStackObservation(env, 2)`.
#
# </details>
#
# ## When it outgrows a notebook
#
# Put `Docking` in `boat.py`, and `trpo-lab train boat:Docking` or `trpo-lab sweep` will find it. If a step takes a millisecond or more, add `workers=2`; if a batch outgrows one machine, start it with `torchrun`. [The page on projects](../docs/projects.md) has both.
