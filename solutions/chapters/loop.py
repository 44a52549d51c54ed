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
# # The whole loop: TRPO from a blank page
#
# In the first lesson you wrote six pieces, and our trainer joined them. Could you now write TRPO with no trainer at all? This chapter has what was left out: the advantages, the step and the loop. It also has the skill that they need most. Wrong RL code seldom crashes: it learns a little worse, and you must know how to make it confess.
#
# You will write four functions, and train CartPole with nothing but your own code. Allow about three hours, or four if torch's modules are new to you.
#
# | part | the question | you write | time |
# |:--|:--|:--|:--|
# | 1 | How much better than usual was that action? | `gae` | 45 min |
# | 2 | How do six pieces make one step? | `natural_step` | 20 min |
# | 3 | How do you know that a loop is right? | `my_trpo` | 80 min |
# | 4 | Does it learn? | | 10 min |
# | 5 | Why does this one *almost* learn? | `repaired_loop` | 25 min |
#
# **This chapter is open-book.** The lab's own trainer needs the same things, and you may read it: [advantages.py](../trpo_lab/rl/advantages.py), [step.py](../trpo_lab/step.py) and [train.py](../trpo_lab/train.py). Try first, and look when you are stuck. Its functions have other arguments than yours, and a `my_trpo` that calls the trainer earns nothing.
#
# **How to work.** As in the first lesson: run the cells in order, replace each `raise NotImplementedError()`, open hints one at a time, and guess before you unfold an answer. This notebook has {{questions}}. [Help by symptom](#Help,-by-symptom) is at the end.
#
# **What it stands on.** {{stands_on}}

# %% nbgrader={"grade_id": "setup", "locked": true} jupyter={"source_hidden": true}
# {{setup}}

# %% nbgrader={"grade_id": "imports", "locked": true}
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution

from trpo_lab import my_functions, test_once
from trpo_lab.figures import geometry, training
from trpo_lab.figures import loop as draw
from trpo_lab.lesson import display as show
from trpo_lab.lesson import experiments, two_state
from trpo_lab.lesson.loop import cartpole, exact, market

torch.set_num_threads(1)
show.welcome()

# %% [markdown]
# ## 1. Advantages
#
# The surrogate needs each action's advantage: how much more return follows it than follows its state on average. A *critic* $V$ estimates that average. One step then gives a first estimate of the advantage, the *TD error*:
#
# $$e_t = r_t + \gamma V(s_{t+1}) - V(s_t).$$
#
# It trusts the critic for all that follows $s_{t+1}$. To trust it less, look further. In $e_t + \gamma e_{t+1}$, the two terms with $V(s_{t+1})$ cancel, and a real reward takes their place. Go on to the end of the episode, and only the discounted rewards are left, less $V(s_t)$. *Generalised advantage estimation* (GAE) blends all these lengths, with one dial $\lambda$ from 0 to 1:
#
# $$\mathrm{Adv}_t = e_t + \gamma \lambda\, e_{t+1} + (\gamma \lambda)^2\, e_{t+2} + \dots$$
#
# A batch holds several episodes in a row, and there are three ways for this sum to end.
#
# | the end | what it means | is there a future? |
# |:--|:--|:--|
# | `terminated` | the task is over: the pole has fallen | no |
# | `truncated` | a time limit stopped us, which the policy cannot see | yes, but we did not watch it |
# | the batch's last row | we stopped collecting | yes, and it is in the next batch |
#
# For each, ask two things. Does $V(s_{t+1})$ count in $e_t$? Does $e_{t+1}$ count in $\mathrm{Adv}_t$?
#
# ### Exercise {{gae}}: `gae`
#
# *20 minutes. Difficulty ●●○*
#
# <details><summary>Hint 1: the idea</summary>
#
# The sum for step $t$ is its own TD error, and then a multiple of the sum for step $t + 1$. So begin at the end.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# All the TD errors come from one expression, with the shape of `rewards`. Then $\mathrm{Adv}_t = e_t + \gamma \lambda\, \mathrm{Adv}_{t+1}$, a row at a time. Each of the two questions above needs a mask, and the masks differ.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# `~`, `|` and `*` work on tensors of bools, and `1 - mask` does not. `if terminated[t]:` fails when a row has several environments. The usual trap is a single `done` for both masks. Another is `values[t + 1]`, which after an end belongs to the next episode.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# Two steps, with $\gamma = \lambda = 0.5$. The rewards are (1, 1), the values (2, 2) and the next values (4, 4). If step 0 is truncated, the advantages are (1, 1). If it terminates, they are (−1, 1).
#
# </details>

# %% nbgrader={"grade_id": "gae", "solution": true}
from solutions.exercises import gae

# %% [markdown]
# The critic is fitted to $V(s_t) + \mathrm{Adv}_t$, so a mistake in the advantages becomes a mistake in the values.
#
# **Predict.** A world has one state, and each step pays 1, for ever. With $\gamma = 0.9$, it is worth 10. We cut it into episodes with a time limit, and report each cut as `terminated`. What does the critic learn, if the limit is 10 steps? (Here $\lambda = 0.95$.)

# %%
mine = my_functions(globals(), "gae")
LIMITS = [1, 2, 5, 10, 20, 50, 100]
learnt = {flag: exact.learnt_values(mine, LIMITS, flag) for flag in ("truncated", "terminated")}
draw.time_limits(LIMITS, learnt, true=10)

# %% [markdown]
# <details><summary>The answer</summary>
#
# About 4.3. It cannot see the clock, so it learns about the mean of what is left of an episode, over its ten steps. Even with a limit of 100, ten times the discount's horizon, it is 9% short. With `truncated`, it is right at every limit.
#
# </details>
#
# ### Bias against variance
#
# In the two-state problem of the first lesson, we know the true advantages. Here a policy stays in state 1 with probability 0.7, and in state 2 with 0.9. We list every way in which ten steps can go, give them all to your `gae`, and weight each by its probability. So the *bias* (how far the mean estimate is from the truth) and the *variance* are exact. An error that both actions of a state share is not counted, as it is only a baseline.
#
# **Predict.** One critic is perfect, one gives every state 0, and one has the two states' values swapped. For each, which $\lambda$ makes the mean of three samples most accurate?

# %%
LAMS = np.linspace(0, 1, 21)
critics = {"perfect": exact.VALUES, "always 0": 0 * exact.VALUES, "swapped": exact.VALUES.flip(0)}
mine = my_functions(globals(), "gae")
trade = {name: exact.bias_and_variance(mine, x, LAMS) for name, x in critics.items()}
draw.trade_off(LAMS, trade, samples=3)

# %% [markdown]
# <details><summary>The answer</summary>
#
# With a perfect critic, $\lambda = 0$: there is no bias at any $\lambda$, and looking further only adds the noise of later actions. With a wrong one, the bias falls as $\lambda$ grows and the variance rises, so the best is in between. The worse the critic, the nearer that is to 1.
#
# A wrong critic need not add variance. These two understate the gap between the states, and so the effect of later actions, which is what the noise is. And the bias at $\lambda = 1$ is not quite 0, as the critic still comes in after the tenth step. By then the first action hardly matters.
#
# </details>
#
# **Question.** Explain why there is no bias at $\lambda = 1$, however wrong the critic is, if the episode runs to its termination. Then change `samples` to 1000 and to 1. Which way does the best $\lambda$ move, and why?

# %% [markdown] nbgrader={"grade_id": "l1", "grade": true, "solution": true, "points": 3}
# At $\lambda = 1$ the sum telescopes: each $\gamma V(s_{t+1})$ cancels the next error's $-V(s_{t+1})$. That leaves the discounted rewards, less $V(s_t)$. The rewards are real, and $V(s_t)$ does not depend on the action, so it is a baseline, which changes no expected gradient. With more samples the best $\lambda$ moves towards 1, and with fewer towards 0: averaging divides the variance by their number, and does nothing to the bias. (With the perfect critic it stays at 0.)
#
# *Marking notes: 1 for the telescoping; 1 for $V(s_t)$ being only a baseline; 1 for the direction, with the reason that variance averages out and bias does not.*

# %% [markdown]
# **Predict.** Now with samples, and a critic that starts from nothing. The lab's trainer runs Pendulum with three values of $\lambda$. Which is the worst? The curves begin when the first whole episodes end. (`with_trpo=True` fetches your six functions of the first lesson.)

# %%
mine = my_functions(globals(), with_trpo=True)
dials = {f"λ = {x}": {"gae_lambda": x} for x in (0, 0.8, 1)}
pendulums = experiments.compare(mine, "Pendulum-v1", dials, steps=50_000)
training.learning_curves(pendulums, "Pendulum-v1")

# %% [markdown]
# <details><summary>The answer</summary>
#
# $\lambda = 0$, by far. It believes a critic that knows nothing yet, and news of a reward travels back only one step with each fit. $\lambda = 1$ learns, but usually more slowly than 0.8.
#
# </details>
#
# ## 2. One step
#
# Your `fvp_autograd`, `cg` and `linesearch` know nothing of each other. One TRPO update joins them:
#
# 1. Take the gradient $g$ of the surrogate loss.
# 2. Solve $F x = g$, from products with $F$ alone.
# 3. Scale $x$ to the edge of the trust region, as the quadratic model of the KL sees it.
# 4. Search back along that step, on the true loss and the true KL.
#
# The update needs no RL either. It gets the loss and the KL as two functions of the parameters, and your earlier answers in a record, `fns`. The check lends stand-ins for those, so a mistake of the first lesson costs nothing here.
#
# ### Exercise {{natural_step}}: `natural_step`
#
# *20 minutes. Difficulty ●●○*
#
# <details><summary>Hint 1: the idea</summary>
#
# Most of the work is two small inner functions. `cg` wants one that multiplies by $F$. `linesearch` wants one that is the loss inside the trust region, and infinite outside it.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# $g$, $x$ and $dx$ have shape `(P,)`. Put $dx = t\, x$ into $\tfrac12\, dx^\top F\, dx = \delta$, and solve for $t$: it takes one more product with $F$. A linear model expects the loss to fall by $g^\top dx$.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# Take the gradient with `torch.autograd.grad`, at a tracked copy of `theta`. `linesearch` subtracts its `dx`, so no minus sign is needed. `fvp_autograd` adds the damping, if you pass it on. If `cg` returns zeros, stop before you divide.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# One parameter, with $\theta = 1$, $g = 6$, $F = 2$ and $\delta = 0.01$. Then $x = 3$, $dx = 0.1$, and the loss is expected to fall by 0.6. If the first trial passes, the result is 0.9.
#
# </details>

# %% nbgrader={"grade_id": "natural_step", "solution": true}
from solutions.exercises import natural_step

# %% [markdown]
# On the two-state problem, where the surrogate and the KL are exact, your step should follow the lab's.

# %%
mine = my_functions(globals(), "natural_step", with_trpo=True)
walks = {"the lab's step": two_state.trpo(mine, 0.01), "yours": exact.climb(mine, 0.01)}
geometry.climbs(walks, two_state.landscape(), two_state.BEST_RETURN)

# %% [markdown]
# ## 3. A blank page
#
# Now all of it: about 80 lines, from an environment to a policy and a value function. If such a loop learns CartPole badly, the curve will not say why. If it learns CartPole well, it may still be wrong. So test it on *probe environments*, each so small that it depends on just one new thing.
#
# | probe | the environment | what it needs |
# |:--|:--|:--|
# | a value | one step, from either of two states, with a reward for each | the critic's target and its fitting |
# | a discount | three steps, and only the last pays | $\gamma$, and the next state's value |
# | a time limit | endless, and cut off after two steps | the observation and the flags at a cut |
# | the trust region | one step, and one update | that update's KL is nearly $\delta$ |
# | an action's credit | the best action pays one step later | each action gets its own advantage |
# | a continuous action | one step, with a best action in the plane | a Gaussian policy, with a learnt std |
#
# The check trains your function on each, for a few batches of 64 steps, and compares the result with the truth. It takes a few seconds. The probes are in [environments.py](../trpo_lab/homework/checks/loop/environments.py), and are worth keeping for your own projects.
#
# **Work in the order of the table,** and run the check as you go. The first three probes pass with a policy that never changes, so write its step last. You may put helper functions and classes above `my_trpo`, in its cell. Call your earlier answers through the argument `fns`, as in `fns.gae(...)` and `fns.natural_step(fns, ...)`. The check lends crude stand-ins there, and in part 4 you get your own.
#
# ### Exercise {{my_trpo}}: `my_trpo`
#
# *75 minutes. Difficulty ●●●*
#
# <details><summary>Hint 1: the idea</summary>
#
# Build two small networks. Then, in each iteration:
#
# 1. Take `batch_size` steps with sampled actions, and reset after each end. For every step keep the observation, the action, the reward, the observation that came back, and both flags.
# 2. Compute the advantages, without gradients. The critic's targets are the values plus these.
# 3. Subtract the advantages' mean, and take one step of the policy.
# 4. Fit the critic to the targets.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# The observations are `(N, D)`, and the actions `(N,)` or `(N, K)`. Rewards, flags, values, advantages, targets and log-probabilities are all `(N,)`. A network with one output gives `(N, 1)`, so squeeze it.
#
# The step needs the policy as a pure function, from a flat `theta` and observations to a distribution. For a Box, `theta` also holds $K$ logarithms of the std. Compute the old distribution once, outside `f_loss` and `f_kl`, from a `theta` that does not require grad.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# One hidden layer of 32 tanh units is enough for each network. For the critic, so are 20 to 40 steps of Adam at 0.01, on the whole batch.
#
# `parameters_to_vector` (in `torch.nn.utils`) flattens a module. But `vector_to_parameters` cuts the graph, so it is no use inside `f_loss`. Split `theta` into pieces of the parameters' shapes, and give those to `torch.func.functional_call`; or write the two layers out with `@`.
#
# `gym.spaces.Discrete` has `.n`, and takes an int. A Box takes a NumPy array, and needs `Independent(Normal(mean, std), 1)`. `env.reset()` returns `(obs, info)`, and `env.step(action)` returns `(obs, reward, terminated, truncated, info)`. The usual trap is to keep the observation from `reset` as the last step's next one.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# With $\gamma = 0.5$, a step from A pays 2 and leads to B. A step from B pays −1 and stays there, and then the time limit comes. A batch has the rows (A, 2, B, no flag), (B, −1, B, truncated), (A, 2, B, no flag), and so on. The critic should end with $V(B) = -2$ and $V(A) = 1$.
#
# </details>

# %% nbgrader={"grade_id": "my_trpo", "solution": true}
from solutions.exercises import my_trpo

# %% [markdown]
# **Question.** A colleague's loop passes all six probes. Name a real bug that it could still have, and design a seventh probe for it: give the environment, the right result, and what the buggy loop would give.

# %% [markdown] nbgrader={"grade_id": "l2", "grade": true, "solution": true, "points": 3}
# Many answers are right. The loop might reset the environment at the start of each batch, and so never see the late part of a long episode: let an episode have 100 steps, with a batch of 64, and pay only at the last. The value of the late states should be near that reward, and would stay near 0. Or a Gaussian policy's mean might ignore the observation, which the continuous probe cannot see, as it has one state: give it two states with opposite best actions, and the buggy mean stays between them.
#
# *Marking notes: 1 for a bug that the six probes do miss; 1 for an environment that isolates it; 1 for stating both outcomes.*

# %% [markdown]
# ## 4. CartPole
#
# Here `fns` holds your own eight functions, and none of the lab's trainer takes part. Each run has 20 iterations of 600 steps, with `max_kl=0.02`, and takes some seconds.
#
# **Predict.** A random policy lasts about 20 steps. How far do you get with 12,000 steps of experience?

# %%
mine = my_functions(globals(), "gae", "natural_step", "my_trpo", with_trpo=True)
training.learning_curves({"my_trpo": cartpole.runs(mine, seeds=(0, 1, 2))}, "CartPole-v1")

# %% [markdown]
# <details><summary>The answer</summary>
#
# A right loop reaches some hundreds, and often the limit of 500. The curves are rough, as a late batch holds only an episode or two. If yours stay under 100, look at the critic: the values here reach 100, and those of the probes were under 2.
#
# The lab's trainer takes eight times as many steps in about a second. Nearly all of that difference is the rollout: it steps 64 environments at once, in NumPy, where you call torch for each single step.
#
# </details>
#
# ## 5. A loop that almost learns
#
# A trader passes five stalls, and at each sells one of three wares. The takings are noisy. Everything is a table, so this loop needs no network. For a softmax table, the natural gradient is simply the table of advantages, so it needs no CG either.
#
# The loop runs, and it learns. It also has a bug. What it *should* do is in the docstring of the exercise below.


# %%
def broken_loop(collect, n_states, n_actions, iterations, gamma=0.9, lr=1.0):
    logits, values = np.zeros((n_states, n_actions)), np.zeros(n_states)
    for _ in range(iterations):
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probs = odds / odds.sum(axis=1, keepdims=True)
        states, acts, rewards, next_states, terminated = collect(probs)

        later = np.where(terminated, 0, values[next_states])
        surprises = rewards + gamma * later - values[states]
        totals, counts = np.zeros_like(logits), np.zeros_like(logits)
        totals[states, acts] += surprises
        counts[states, acts] += 1
        estimates = totals / np.maximum(counts, 1)

        values = values + (probs * estimates).sum(axis=1)
        logits = logits + lr * estimates
    return logits, values


# %%
draw.almost({"broken_loop": market.curves(broken_loop, episodes=200)}, market.BEST_RETURN)

# %% [markdown]
# ### Exercise {{repaired_loop}}: `repaired_loop`
#
# *20 minutes. Difficulty ●●○*
#
# Copy the body of `broken_loop` here, find the bug, and mend it. Hunt by experiment: the next question asks for a measurement that shows it. `market.Collect(episodes, seed)` makes a `collect` for 5 states and 3 actions, and you can write your own. The check says whether the loop is right, and does not name the bug.
#
# <details><summary>Hint 1: where to begin</summary>
#
# Reading finds the bugs that you expect. For the others, think of something that must be true of a right loop, and measure it.
#
# </details>
# <details><summary>Hint 2: an experiment</summary>
#
# Forty iterations mix everything up. Run just one, for several seeds, and look at the logits. What should they be? What should each argument of the loop and of `Collect` do to them, and does it?
#
# </details>
# <details><summary>Hint 3: a probe</summary>
#
# Write a `collect` that returns a fixed batch of a few steps, in a world with one state. Work the iteration out on paper, print each variable, and find the first that differs.
#
# </details>

# %% nbgrader={"grade_id": "repaired_loop", "solution": true}
from solutions.exercises import repaired_loop

# %%
mine = my_functions(globals(), "repaired_loop")
loops = {"broken_loop": broken_loop, "yours": mine.repaired_loop}
draw.almost({name: market.curves(x) for name, x in loops.items()}, market.BEST_RETURN)

# %% [markdown]
# **Question.** What was the bug, and why did the loop learn in spite of it? Describe one measurement that shows that something is wrong, without a right loop to compare with.

# %% [markdown] nbgrader={"grade_id": "l3", "grade": true, "solution": true, "points": 3}
# With arrays of indices, `+=` does not accumulate: of the samples that share a state and an action, only the last is written. So each count is at most 1, and each estimate is a single TD error, and not the mean of dozens. That one sample is still an unbiased estimate, so the logits drift the right way on average. But the noise is as large as the differences between the wares, and the policy often commits to a wrong one before it knows. One measurement: the counts should add up to the size of the batch, and add up to 15. Another: the spread of the first update over seeds should fall as the root of the batch's size, and does not fall at all.
#
# *Marking notes: 1 for repeated indices being written once; 1 for the estimate being unbiased but noisy; 1 for a measurement with what it should show.*

# %% [markdown] tags=["ending"]
# ### Where it leads
#
# Your `my_trpo` runs on any environment with vectors for observations. Pendulum needs some tens of thousands of steps, so step several environments at once first. [train.py](../trpo_lab/train.py) shows what else a full trainer does.
#
# ### References
#
# - Schulman, Moritz, Levine, Jordan and Abbeel (2016). [High-Dimensional Continuous Control Using Generalized Advantage Estimation](https://arxiv.org/abs/1506.02438). It writes $\delta_t$ for our $e_t$.
# - Pardo, Tavakoli, Levdik and Kormushev (2018). [Time Limits in Reinforcement Learning](https://arxiv.org/abs/1712.00378).
# - Jones (2021). [Debugging RL, Without the Agonizing Pain](https://andyljones.com/posts/rl-debugging.html). Probe environments are his idea, and ARENA's course on RL teaches with them.
#
# ## Help, by symptom
#
# | what you see | what to do |
# |:--|:--|
# | "This cell waits for... of the first lesson" | Finish that notebook and save it, in the same folder as this notebook. |
# | "This cell waits for..." an exercise of this chapter | Write it, and run its cell. After a restart of the kernel, use *Run → Run All Above Selected Cell*. |
# | "Subtraction, the `-` operator, with a bool tensor" | Negate a mask with `~`. |
# | "does not require grad", or "not have been used in the graph" | Your `f_loss` does not compute the policy from its argument. See hint 3 of `my_trpo`. |
# | "backward through the graph a second time" | The critic's targets were computed with gradients. |
# | "must have the same dtype" | NumPy made float64 of a list. Convert it to float32. |
# | "Refused: ..." | The check has seen your function break its docstring, and says how. |
# | Several probes fail | Mend the first. The others often follow. If you call `gae` or `natural_step` without `fns.`, their mistakes count here too. |
# | The values are on their way, and do not arrive | Fit the critic for longer, or with a higher learning rate. |

# %% [markdown] tags=["submit"]
# ## Hand in
#
# {{hand_in}}

# %% tags=["submit"]
from trpo_lab.cli import submit

submit()
