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
# # Trust Region Policy Optimization
#
# REINFORCE tells you which way to move a policy. It does not tell you how far, and one step too far can destroy the policy that collects your next batch. TRPO answers "how far?" in units that mean something: the change in what the policy *does*.
#
# You will write {{exercises}}, and then watch your own code balance a pole and swing up a pendulum. You need REINFORCE and some PyTorch. Allow about four hours.
#
# | part | the question | you write | time |
# |:--|:--|:--|:--|
# | 1 | Why is no learning rate right? | | 10 min |
# | 2 | How good is a policy that we have not run? | `compute_surr_loss` | 25 min |
# | 3 | How far apart are two policies? | `compute_kl` | 25 min |
# | 4 | Which step is best, and how long is it? | `fvp_finite_diff`, `fvp_autograd` | 50 min |
# | 5 | How do we solve with a matrix that we never form? | `cg` | 40 min |
# | 6 | What if the approximations are wrong? | `linesearch` | 35 min |
# | 7 | Does it work? | | 15 min |
# | 8 | Which parts matter? | | 30 min |
# | 9 | Where does it lead? | | 10 min |
#
# **How to work.** Run the cells in order, with Shift+Enter. In each exercise, replace `raise NotImplementedError()` with your code, run that cell, and then run the `test_once` cell below it. Open the hints one at a time. When the text says **Predict**, commit to a guess, run the next cell, and only then unfold the answer. This notebook has {{questions}}. To edit a text cell, double-click it. If you are stuck, [help by symptom](#Help,-by-symptom) is at the end.
#
# If you prefer an editor, write the functions in [trpo_lab/exercises.py](../trpo_lab/exercises.py) and leave the stubs here as they are. A filled-in cell is used before the file, and every check says which it used.
#
# **What is graded.** The grader runs your saved notebook from the top. If it has several versions of a function, the last one counts, or the one that the last `test_once` checks, if that earns more. The last cell shows your score, and makes the file to hand in.
#
# <details><summary>The symbols</summary>
#
# | symbol | meaning | from part |
# |:--|:--|:--|
# | $\theta$, $\pi_\theta$, $\eta(\theta)$, $\gamma$ | the $P$ parameters; their policy; its expected return; the discount | 1 |
# | $\mathrm{Adv}$, $V$, $\rho$ | the old policy's advantage, and its value; discounted visits to a state | 2 |
# | $L$, $N$, $\tau$ | the surrogate loss; the samples in a batch; total variation | 2 |
# | $D$, $\delta$, $F$, $d$ | the mean KL; its limit; the Fisher matrix; a step | 3 |
# | $g$, $x$, $v$, $\varepsilon$, $c$ | the gradient of $L$, and its natural gradient; any vector; a finite difference's step; the damping | 4 |
# | $A$, $b$, $r$, $p$, $\alpha$, $\beta$ | CG's matrix, right-hand side, residual, direction, and two coefficients | 5 |
# | $f$, $t$ | what the line search lowers; a fraction of the step | 6 |
#
# </details>

# %% nbgrader={"grade_id": "setup", "locked": true} jupyter={"source_hidden": true}
# {{setup}}

# %% nbgrader={"grade_id": "imports", "locked": true}
from collections.abc import Callable

import numpy as np
import torch
from IPython.display import display
from torch import Tensor
from torch.distributions import Distribution

from trpo_lab import my_functions, run, test_once
from trpo_lab.figures import geometry, numerics, training
from trpo_lab.lesson import display as show
from trpo_lab.lesson import experiments, hunt, neural, two_state
from trpo_lab.step import trpo_step

torch.set_num_threads(1)  # networks this small are fastest on one thread
show.welcome()

# %% [markdown]
# ## 1. No learning rate is right everywhere
#
# The policy gradient update is $\theta \leftarrow \theta + \text{rate} \cdot \nabla_\theta \eta$, where $\eta$ is the expected return. The rate controls how far the *parameters* move.
#
# **Predict.** A Gaussian policy's mean moves by 0.5. Early in training its standard deviation is 1; late in training it is 0.1. Is that the same change of behaviour?

# %%
geometry.same_step(stds=[1.0, 0.1], step=0.5)

# %% [markdown]
# <details><summary>The answer</summary>
#
# The wide policy barely notices. The narrow one now takes actions that it has almost never tried, and about which its batch says nothing. Worse, the gradient of a Gaussian's log-probability in its mean grows as the standard deviation shrinks, so a fixed rate takes *longer* steps just when they are dangerous.
#
# </details>
#
# ### A problem that we can draw
#
# We will use one tiny problem throughout, in which everything is exact: no sampling, and no noise.
#
# | state | stay | switch to the other state | starts here | first policy stays with probability |
# |:--|:--|:--|:--|:--|
# | 1 | pays 1 | pays 0 | 80% | 0.9 |
# | 2 | pays 2 | pays 0 | 20% | 0.1 |
#
# The discount is $\gamma = 0.9$. The policy has two parameters, $\theta = (\theta_1, \theta_2)$, the logit of staying in each state. The first policy likes state 1, and earns 8.23. The best one moves to state 2 and stays there, and earns 18.4.
#
# **Predict.** We follow the exact gradient at rates 0.1, 1 and 10. Which gets to 95% of the best return first?

# %%
paths = {f"rate {rate}": two_state.plain_gradient(rate) for rate in (0.1, 1, 10)}
geometry.climbs(paths, two_state.landscape(), two_state.BEST_RETURN)

# %% [markdown]
# <details><summary>The answer</summary>
#
# The small rate crawls. The large one leaps off the map to "always stay where you are", where both sigmoids are flat and the gradient all but vanishes, and it is still there 600 updates later. Rate 1 works, but we know that only because we tried it.
#
# </details>
#
# In supervised learning a bad step costs one step: the data are still there. Here the policy makes its own data, so a policy that never leaves state 1 never learns what leaving is worth. We want to take **the best step that changes the behaviour by only a little**. That needs a measure of "best" (part 2) and one of "a little" (part 3).

# %% [markdown]
# ## 2. The surrogate: judging a policy without running it
#
# To choose among steps we need $\eta(\theta)$ for policies that we have not run. Start from an exact identity (Kakade and Langford, 2002). Let $\mathrm{Adv}(s, a)$ be the advantage under the *old* policy, and $\rho_\theta(s)$ the discounted number of visits that $\pi_\theta$ pays to $s$. Then the advantages add up to the difference in return:
#
# $$\eta(\theta) = \eta(\theta_\text{old}) + \sum_s \rho_\theta(s) \sum_a \pi_\theta(a \mid s)\, \mathrm{Adv}(s, a).$$
#
# <details><summary>Derivation: the performance-difference identity</summary>
#
# Let $V$ be the old policy's value function. By definition, $\mathrm{Adv}(s_k, a_k)$ is the expectation of $\text{reward}_k + \gamma V(s_{k+1}) - V(s_k)$, given that state and action. Run the *new* policy, and add these up with the discount. Each $\gamma^k V(s_k)$ but the first appears once with a plus and once with a minus, so
#
# $$\mathbb{E}_{\pi_\theta} \sum_k \gamma^k \mathrm{Adv}(s_k, a_k) = \mathbb{E}_{\pi_\theta} \sum_k \gamma^k\, \text{reward}_k - \mathbb{E}\, V(s_0) = \eta(\theta) - \eta(\theta_\text{old}).$$
#
# The last step holds because both policies start in the same states. Now sum the left side by state, and not by time. State $s$ has the weight $\sum_k \gamma^k \Pr(s_k = s)$, which is $\rho_\theta(s)$.
#
# </details>
#
# We do not know $\rho_\theta$ without running $\pi_\theta$. So we make TRPO's one big approximation: **pretend that the new policy visits the same states as the old one.** Those are the states in our batch (in practice, the discount on visits is ignored). The actions in the batch came from the old policy too, but that can be corrected exactly, by multiplying and dividing by $\pi_\text{old}$:
#
# $$\sum_a \pi_\theta(a \mid s)\, \mathrm{Adv}(s, a) = \mathbb{E}_{a \sim \pi_\text{old}}\left[\frac{\pi_\theta(a \mid s)}{\pi_\text{old}(a \mid s)}\, \mathrm{Adv}(s, a)\right].$$
#
# Drop the constants, average over the $N$ samples of the batch, and change the sign, because everything in this lab is a loss to be minimised:
#
# $$L(\theta) = -\frac{1}{N} \sum_{i=1}^N \frac{\pi_\theta(a_i \mid s_i)}{\pi_\text{old}(a_i \mid s_i)}\, \mathrm{Adv}_i.$$
#
# ### Exercise 1: `compute_surr_loss`
#
# *10 minutes. Difficulty ●○○*
#
# <details><summary>Hint 1: the idea</summary>
#
# Each sample is a vote for its action, as strong as its advantage. Count the vote for more if the new policy would take that action more often than the old one did, and for less if less often.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# The log-probabilities of the $N$ actions have shape `(N,)` under each policy, however many dimensions an action has. So do the ratios and the advantages. The result has shape `()`. The logarithm of a ratio is a difference of logarithms.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# A distribution's `log_prob` method takes the whole batch of actions. Stay in torch: `.item()` and NumPy cut the gradient. If you ever make a shape `(N, 1)`, multiplying it by `(N,)` silently gives `(N, N)`.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# Two samples. The old policy gave their actions probabilities 0.5 and 0.5, the new one gives 0.6 and 0.2, and the advantages are 1 and −2. The ratios are 1.2 and 0.4, and the loss is −0.2.
#
# </details>

# %% nbgrader={"grade_id": "compute_surr_loss", "solution": true}
from solutions.exercises import compute_surr_loss

# %% [markdown]
# How wrong is the pretence? Theorem 1 of the TRPO paper bounds it. If no state's action distribution changes by more than $\tau$ in total variation, then
#
# $$\text{true return} \;\ge\; \text{the surrogate's prediction} - \frac{4 \gamma \max |\mathrm{Adv}|}{(1 - \gamma)^2}\, \tau^2.$$
#
# **Predict.** In the two-state problem we change $\theta_2$ alone, and draw all three. Where do they agree? If we maximised the bound, how far would we get?
#
# (`my_functions(globals(), ...)` hands your functions to the lab, once they pass their checks.)

# %%
around = two_state.Around(my_functions(globals(), "compute_surr_loss"))
curves = (two_state.true_return, around.surrogate, around.lower_bound)
far, near = np.linspace(-2, 4, 181), np.linspace(-0.03, 0.05, 81)
direction = torch.tensor([0.0, 1.0])
geometry.surrogate(*((x, around.along(direction, x, *curves)) for x in (far, near)))

# %% [markdown]
# <details><summary>The answer</summary>
#
# All three touch at the old policy. Further out, the surrogate parts from the true return, because the visits to the two states change. Any step that raises the bound raises the true return: improvement is *guaranteed*. But look at the two horizontal scales. The surrogate is useful out to a distance of 1 or so, and the bound's best step is some fifty times shorter.
#
# </details>
#
# There the surrogate was too modest, which does no harm. So why not just maximise it?
#
# Real policies share their parameters between states. Take the smallest network there is, one neuron: in state $s$, the logit of staying is $\theta_\text{bias} + \theta_\text{weight} \cdot s$. This time the old policy stays with probabilities 0.8 and 0.9. Raising the bias makes it stay more in both states.
#
# **Predict.** We raise the bias further and further. What does the surrogate promise, and what becomes of the true return?

# %%
neuron = two_state.Neuron(my_functions(globals(), "compute_surr_loss"))
changes = np.linspace(0, 7, 141)
geometry.overpromise(changes, neuron.along_bias(changes))

# %% [markdown]
# <details><summary>The answer</summary>
#
# A short step gains, as promised. A long one is promised more, and ends *below* where it began. The new policy gets stuck in state 1, where most episodes start. The surrogate still credits it with the old policy's visits to state 2.
#
# </details>
#
# So the step must be limited, though not so timidly as the bound would have it. TRPO keeps the theorem's idea and drops its constant: in place of a penalty, it sets a limit on how far the policy may move.
#
# **Question.** Before any step, every ratio is 1, and with standardised advantages the loss is 0. Show that its gradient there is nevertheless that of REINFORCE's loss, $-\frac1N \sum_i \log \pi_\theta(a_i \mid s_i)\, \mathrm{Adv}_i$. What does TRPO need from the surrogate that REINFORCE's loss could not give?

# %% [markdown] nbgrader={"grade_id": "q1", "grade": true, "solution": true, "points": 3}
# Since $\nabla (\pi_\theta / \pi_\text{old}) = (\pi_\theta / \pi_\text{old}) \nabla \log \pi_\theta$, and the ratio is 1 at $\theta_\text{old}$, the gradient there is $-\frac1N \sum_i \mathrm{Adv}_i \nabla \log \pi_\theta(a_i \mid s_i)$. A value of zero says nothing about a slope. TRPO also evaluates the loss *away* from $\theta_\text{old}$, to judge trial steps, and there only the importance-weighted form estimates the change in return.
#
# *Marking notes: 2 for the derivative, with the ratio set to 1 after differentiating; 1 for needing values away from the old policy.*

# %% [markdown]
# ## 3. The KL divergence: a distance between behaviours
#
# Part 1 showed that distance between parameters is the wrong measure. The KL divergence compares the action distributions themselves. In one state it is
#
# $$\mathrm{KL}(\pi_\text{old} \,\|\, \pi_\theta) = \sum_a \pi_\text{old}(a) \log \frac{\pi_\text{old}(a)}{\pi_\theta(a)},$$
#
# with an integral for continuous actions. It limits the total variation of part 2, as $\tau^2 \le \mathrm{KL} / 2$. For the two Gaussians of part 1, it is 0.125 for the wide one and 12.5 for the narrow one. The theorem wants the largest KL over all states, which cannot be estimated well, so TRPO takes the mean over the batch:
#
# $$D(\theta) = \frac{1}{N} \sum_{i=1}^N \mathrm{KL}\big(\pi_\text{old}(\cdot \mid s_i) \,\|\, \pi_\theta(\cdot \mid s_i)\big).$$
#
# That is the whole of TRPO's problem, with a limit $\delta$ of about 0.01:
#
# $$\min_\theta L(\theta) \quad \text{subject to} \quad D(\theta) \le \delta.$$
#
# ### Exercise 2: `compute_kl`
#
# *5 minutes. Difficulty ●○○*
#
# <details><summary>Hint 1: the idea</summary>
#
# No actions are passed in, and none are needed: you have both distributions in full. Find one exact KL for each state, and then make one number of them.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# The states' KLs have shape `(N,)`, already summed over action dimensions. The result has shape `()`. The expectation is over the *old* policy's actions.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# You need not write a formula for each family: `torch.distributions` has a function that knows them all. Read its documentation for the order of its arguments, as KL is not symmetric. `torch.nn.functional.kl_div` is something else.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# In one state the old policy is (0.5, 0.5) and the new one (0.9, 0.1). The KL is 0.511; the other way round it would be 0.368. Add a second state where the policies agree, and $D$ is 0.255.
#
# </details>

# %% nbgrader={"grade_id": "compute_kl", "solution": true}
from solutions.exercises import compute_kl

# %% [markdown]
# **Predict.** At $\theta = \theta_\text{old}$, what are the value, the slope and the curvature of $D$?

# %%
around = two_state.Around(my_functions(globals(), "compute_surr_loss", "compute_kl"))
x, axes = np.linspace(-1, 1, 81), {r"along $\theta_1$": [1.0, 0.0], r"along $\theta_2$": [0.0, 1.0]}
kls = {name: around.along(torch.tensor(axis), x, around.kl)[0] for name, axis in axes.items()}
geometry.kl_bowl(x, kls)

# %% [markdown]
# <details><summary>The answer</summary>
#
# A KL is never negative, and it is 0 at the old policy. So that is a minimum, and the slope there is 0 too. If you print the KL before a step and see 0, nothing is broken. The curvature is less along $\theta_2$, because the old policy is seldom in state 2.
#
# </details>
#
# All the information is in the curvature. For a small step $d$,
#
# $$D(\theta_\text{old} - d) \approx \tfrac12\, d^\top F d, \qquad F = \nabla^2 D(\theta_\text{old}).$$
#
# This Hessian $F$ is the *Fisher information matrix*. It says how much behaviour changes for a step in each direction. You may know it as $F = \mathbb{E}[\text{score}\; \text{score}^\top]$, where the *score* is $\nabla \log \pi_\theta(a \mid s)$.
#
# <details><summary>Derivation: why the two are the same</summary>
#
# In one state, the only part of the KL that depends on $\theta$ is $-\sum_a \pi_\text{old}(a) \log \pi_\theta(a)$. Differentiate the logarithm twice:
#
# $$\nabla^2 \log \pi_\theta = \frac{\nabla^2 \pi_\theta}{\pi_\theta} - \nabla \log \pi_\theta\; \nabla \log \pi_\theta^\top.$$
#
# At $\theta_\text{old}$ the two policies are equal, so the Hessian of the KL is
#
# $$-\sum_a \nabla^2 \pi_\theta(a) + \sum_a \pi_\text{old}(a)\; \text{score}\; \text{score}^\top.$$
#
# The first sum is $\nabla^2 \sum_a \pi_\theta(a) = \nabla^2 1 = 0$. Average the second over the states, and you have $F$. It follows that $v^\top F v = \mathbb{E}[(\text{score}^\top v)^2]$ is never negative.
#
# </details>
#
# So the trust region $D \le \delta$ is nearly an ellipse. The plain gradient is the best direction within a *circle*. The best direction within the ellipse is called the *natural gradient*.
#
# **Predict.** Back to the neuron of part 2. It should stay more in state 2, and *less* in state 1. With the same KL to spend, does it matter which of the two directions it takes? And as $\delta$ grows, does the ellipse stay true to your KL? Move the slider to see.

# %%
region = two_state.Neuron(my_functions(globals(), "compute_surr_loss", "compute_kl")).region()
deltas = [0.001, 0.003, 0.01, 0.03, 0.1]
show.slider(lambda delta: geometry.trust_region(region, delta), "δ", deltas, first=0.01)

# %% [markdown]
# <details><summary>The answer</summary>
#
# It matters: at $\delta = 0.01$ the natural gradient gains about twice as much. The plain gradient raises both parameters, and so the policy stays more in *both* states, and soon meets the limit. The natural gradient goes the long way down the ellipse. It trades bias for weight, which pulls the two states apart. The ellipse is a good fit for small $\delta$, and a poor one for large $\delta$. Part 6 deals with that.
#
# </details>
#
# **Question.** Suppose that we rewrite the policy of part 1 with $\phi_2 = 100\, \theta_2$ in place of $\theta_2$. What happens to the change in behaviour that one plain gradient step makes in state 2? What happens to the set of policies with $D \le \delta$?

# %% [markdown] nbgrader={"grade_id": "q2", "grade": true, "solution": true, "points": 3}
# The gradient in $\phi_2$ is 100 times smaller, and a change in $\phi_2$ moves the logit 100 times less, so the plain step changes the logit in state 2 10,000 times less. $D$ depends only on the action distributions, so the set of policies inside the trust region is the same, and so is the best of them. The ellipse merely stretches along the new axis.
#
# *Marking notes: 2 for the factor of 10,000 (1 for a factor of 100, or for "much smaller"); 1 for the unchanged trust region, with the reason.*

# %% [markdown]
# ## 4. The step, and products with the Fisher matrix
#
# Replace the loss by its linear model, with $g = \nabla L(\theta_\text{old})$, and the KL by its quadratic one. For a step $\theta = \theta_\text{old} - d$, the problem becomes
#
# $$\max_d\; g^\top d \quad \text{subject to} \quad \tfrac12\, d^\top F d \le \delta.$$
#
# At the best point the two gradients are parallel, $g \propto F d$, so $d$ lies along the loss's natural gradient $x = F^{-1} g$. Scale that to go right to the edge, where $\tfrac12 d^\top F d = \delta$:
#
# $$x = F^{-1} g, \qquad d = \sqrt{\frac{2 \delta}{x^\top F x}}\; x.$$
#
# There is no learning rate in that. With two parameters we can simply do it.

# %%
around = two_state.Around(my_functions(globals(), "compute_surr_loss", "compute_kl"))
theta_old, delta = two_state.START, 0.01

fisher = torch.autograd.functional.hessian(around.kl, theta_old)
g = -around.gradient()  # of the loss, which is minus the return
x = torch.linalg.solve(fisher, g)
theta = theta_old - (2 * delta / (x @ fisher @ x)).sqrt() * x

print(f"F =\n{fisher.numpy().round(4)}\nKL {around.kl(theta):.4f}, for a limit of {delta}")
print(f"return {two_state.true_return(theta_old):.2f} -> {two_state.true_return(theta):.2f}")

# %% [markdown]
# The true KL is near the limit, though not on it: the quadratic model is only a model. Part 6 comes back to that.
#
# Now try it with a network of a million parameters. $F$ has $10^{12}$ entries, which is 4 terabytes. We cannot form it, let alone invert it. But part 5 will solve $F x = g$ from *products* $F v$ alone, and a product is cheap. A Hessian is the derivative of a gradient, so $F v$ is the rate at which the gradient changes along $v$:
#
# $$F v \approx \frac{\nabla D(\theta + \varepsilon v) - \nabla D(\theta)}{\varepsilon}.$$
#
# In practice we want $(F + cI)\, v$, for a small *damping* $c$; part 5 shows why. The docstrings write `H` for $F$, as your code works for the Hessian of anything. From here on the parameters are one flat vector `theta`, and `f_kl(theta)` computes $D$ with your `compute_kl`.
#
# ### Exercise 3: `fvp_finite_diff`
#
# *15 minutes. Difficulty ●●○*
#
# <details><summary>Hint 1: the idea</summary>
#
# You are given the gradient at `theta`. Find it again a tiny step along `v`, and see how fast it changed.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# Both gradients, `v` and the result have shape `(P,)`; `f_kl` returns shape `()`. Expand $(F + cI)\, v$ into two terms. Only the first needs the finite difference.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# Autograd follows a tensor only after `requires_grad_()` has been called on it. Call it on a tensor that you made, never on `theta`. `torch.autograd.grad(output, input)` returns a *tuple* with the gradient in it.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# $D(\theta) = \theta_1^2 + 3\theta_2^2$ has gradient (2, 6) at (1, 1). With $v = (1, 2)$ and $\varepsilon = 0.1$, the gradient at (1.1, 1.2) is (2.2, 7.2). So $Fv = (2, 12)$, and with damping 0.5 the result is (2.5, 13).
#
# </details>

# %% nbgrader={"grade_id": "fvp_finite_diff", "solution": true}
from solutions.exercises import fvp_finite_diff

# %% [markdown]
# **Predict.** We compare your product with the dense $F$ of a small neural policy on Pendulum. Is a smaller $\varepsilon$ always better?

# %%
mine = my_functions(globals(), "compute_surr_loss", "compute_kl", "fvp_finite_diff")
epsilons = np.logspace(-13, 0, 27)
numerics.finite_diff_errors(epsilons, neural.finite_diff_errors(neural.Batch(mine), epsilons))

# %% [markdown]
# <details><summary>The answer</summary>
#
# No: there is a valley. In float32 it is narrow and shallow, and at the default $\varepsilon$ the error is many times that of float64. That is why the trainer runs this product in float64. Where the error stays near 1, the step is so short that it is rounded away.
#
# </details>
#
# There is a way with no $\varepsilon$ at all (Pearlmutter, 1994). $v$ is a constant, so it can move inside the derivative:
#
# $$F v = \nabla \big( \nabla D(\theta)^\top v \big).$$
#
# What stands in the brackets is a scalar, and autograd can differentiate any scalar, even one that is made from a gradient.
#
# ### Exercise 4: `fvp_autograd`
#
# *15 minutes. Difficulty ●●○*
#
# <details><summary>Hint 1: the idea</summary>
#
# Differentiate twice, and turn the first gradient into a scalar in between. The matrix never appears.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# $D$ is `()`, its gradient is `(P,)`, the inner product with $v$ is `()`, and the gradient of that is `(P,)`. The damping is as in exercise 3.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# `detach()` gives you a tensor of your own with the same numbers. By default, the gradient that `torch.autograd.grad` returns is plain numbers, and cannot be differentiated again: look up its `create_graph` option. Avoid `backward()`, which *adds* to `.grad`.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# $D(\theta) = \theta_1^2 \theta_2$ has gradient $(2\theta_1\theta_2,\ \theta_1^2)$. With $v = (1, 2)$, the inner product is $2\theta_1\theta_2 + 2\theta_1^2$. At $\theta = (1, 3)$ its gradient is $Fv = (10, 2)$.
#
# </details>

# %% nbgrader={"grade_id": "fvp_autograd", "solution": true}
from solutions.exercises import fvp_autograd

# %%
mine = my_functions(globals(), "compute_surr_loss", "compute_kl", "fvp_autograd")
numerics.product_costs(neural.product_costs(mine, widths=[2, 4, 8, 16]))

# %% [markdown]
# Your product is exact to rounding error. Forming $F$ takes a backward pass for every parameter, so the gap between the two costs widens as the network grows.
#
# **Question.** Each curve of the finite-difference figure has two arms. What causes each? For a forward difference, how does each scale with $\varepsilon$, and so about where should the best $\varepsilon$ lie in float32 (7 digits) and in float64 (16 digits)?

# %% [markdown] nbgrader={"grade_id": "q3", "grade": true, "solution": true, "points": 3}
# The right arm is truncation error: the next term of the Taylor series, which is proportional to $\varepsilon$. The left arm is rounding: each gradient is off by about the machine precision $u$, and we divide that by $\varepsilon$. The sum $\varepsilon + u / \varepsilon$ is least near $\varepsilon = \sqrt u$: about $3 \times 10^{-4}$ in float32 and $10^{-8}$ in float64, up to a constant that depends on the function.
#
# *Marking notes: 1 for each error, with its scaling; 1 for the square root. A student who used central differences sees a steeper right arm and a valley near the cube root; accept that too.*

# %% [markdown]
# ## 5. Conjugate gradients: solving with products alone
#
# We need $x$ with $A x = b$, where $A = F + cI$ and $b = g$. As $A$ is symmetric and positive definite, that $x$ is the bottom of the bowl $\tfrac12 x^\top A x - b^\top x$, and the way downhill from any $x$ is the *residual* $r = b - A x$.
#
# The obvious method, steepest descent, goes to the lowest point along the residual, again and again. In a narrow bowl it zigzags, since each step spoils the one before. Conjugate gradients (CG) picks directions $p$ that do not interfere: $p_i^\top A\, p_j = 0$. Remarkably, it needs to remember only the last one.
#
# Start from $x_0 = 0$, so that $r_0 = b$, and let $p_0 = r_0$. Go to the lowest point along $p_k$, which is where the new residual is perpendicular to $p_k$:
#
# $$\alpha_k = \frac{r_k^\top r_k}{p_k^\top A p_k}, \qquad x_{k+1} = x_k + \alpha_k p_k, \qquad r_{k+1} = r_k - \alpha_k A p_k.$$
#
# Then add to the new residual just enough of the old direction that $p_{k+1}^\top A\, p_k = 0$:
#
# $$\beta_k = \frac{r_{k+1}^\top r_{k+1}}{r_k^\top r_k}, \qquad p_{k+1} = r_{k+1} + \beta_k p_k.$$
#
# ### Exercise 5: `cg`
#
# *25 minutes. Difficulty ●●●*
#
# <details><summary>Hint 1: the idea</summary>
#
# Carry three vectors round a loop: the solution so far, its residual, and the direction. The equations above are the loop's body. What they leave to you is when to stop.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# $x$, $r$, $p$ and $Ap$ are `(P,)`; $\alpha$, $\beta$ and $r^\top r$ are scalars. $A p_k$ appears twice, and should be computed once. $\beta_k$ needs $r^\top r$ from both before and after the update.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# `torch.zeros_like` keeps the dtype; `torch.zeros` does not. `@` between two vectors is their inner product. Assignment makes no copy, so `-=` on another name for `b` overwrites the caller's `b`. And what is $\alpha_0$ when $b = 0$?
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# $A = \mathrm{diag}(1, 3)$ and $b = (1, 1)$. Then $\alpha_0 = 0.5$, $x_1 = (0.5, 0.5)$, $r_1 = (0.5, -0.5)$, $\beta_0 = 0.25$ and $p_1 = (0.75, -0.25)$. Next, $\alpha_1 = 2/3$ and $x_2 = (1, 1/3)$, which is exact.
#
# </details>

# %% nbgrader={"grade_id": "cg", "solution": true}
from solutions.exercises import cg

# %% [markdown]
# **Predict.** How many iterations does CG need for the two-state problem? And for a neural policy with some hundreds of parameters, after 20 updates on Pendulum, how much of the exact solution's gain do one, three and ten iterations get?

# %%
mine = my_functions(globals(), "compute_surr_loss", "compute_kl", "fvp_autograd", "cg")
around = two_state.Around(mine)
batch = neural.Batch(mine, iterations=20, method="natural")  # which needs no line search
A, b = around.fisher(), torch.ones(2, dtype=torch.float64)
damped = batch.fisher() + 0.01 * torch.eye(len(batch.theta))
paths = neural.solver_paths(mine, A, b, steps=12)
numerics.solvers(
    A.numpy(), b.numpy(), paths, neural.gain_shares(mine, damped, batch.gradient(), 15)
)

# %% [markdown]
# <details><summary>The answer</summary>
#
# Two unknowns take two iterations. Hundreds of unknowns do not take hundreds. One iteration, which is the plain gradient's direction, gets only a part of the gain. Three still leave a good deal behind, and ten get most of it, well ahead of steepest descent. A share that is lost is lost again in every update; part 8 shows how that adds up.
#
# </details>
#
# How many iterations CG needs depends on the spectrum of $F$. We draw that of an untrained policy. A trained one has more large eigenvalues, and so needs more iterations.
#
# **Predict.** A network has many directions in which its parameters can move with almost no effect on the batch. What does $F^{-1}$ do with those?

# %%
mine = my_functions(globals(), "compute_surr_loss", "compute_kl", "cg")
dampings = np.logspace(-8, 1, 10)
numerics.damping(neural.damped_steps(neural.Batch(mine), dampings, max_kl=0.01), usual=0.01)

# %% [markdown]
# <details><summary>The answer</summary>
#
# The eigenvalues span more than ten orders of magnitude, and most are practically zero. $F^{-1}$ magnifies whatever part of $g$ lies along them, noise included. The step is then so long that the quadratic model means nothing, and the true KL is far over the limit.
#
# </details>
#
# Damping leaves the large eigenvalues as they are, and makes one tight cluster of the rest, which is the case in which CG is quick. From here on, $F + cI$ stands wherever part 4 had $F$.
#
# **Question.** Along an eigenvector of $F$ with eigenvalue $\lambda$, by what factor does $(F + cI)^{-1}$ scale the gradient? Use that to say what direction we get for very large damping $c$, and why the true KL then falls short of $\delta$, as at the right of the figure.

# %% [markdown] nbgrader={"grade_id": "q4", "grade": true, "solution": true, "points": 3}
# By $1 / (\lambda + c)$: about $1 / \lambda$ where $\lambda \gg c$, and never more than $1 / c$. For large $c$ every direction gets the same factor, which is the plain gradient. The step's length solves $\tfrac12 d^\top (F + cI)\, d = \delta$, but the true KL is about $\tfrac12 d^\top F d$. The rest of the budget, $\tfrac12 c\, |d|^2$, goes on curvature that the KL does not have.
#
# *Marking notes: 1 for the factor; 1 for the plain gradient; 1 for seeing that the step length uses the damped matrix.*

# %% [markdown]
# ## 6. The line search: check before you move
#
# The step rests on two models, a linear loss and a quadratic KL, and both fail for long steps: in part 5, the true KL was many times the limit. But the real $L$ and $D$ cost only a forward pass over the batch. So we try the step before we take it, and shorten it until it does what it promised.
#
# Let $f(\theta)$ be $L(\theta)$ inside the trust region, and $\infty$ outside. The linear model expects the full step $d$ to lower $f$ by $g^\top d$, and so a fraction $t$ of the step to lower it by $t\, g^\top d$. For $t = 1,\ 0.8,\ 0.8^2, \dots$, take the first point with
#
# $$f(\theta_\text{old}) - f(\theta_\text{old} - t\, d) \;\ge\; 0.1\, t\, g^\top d.$$
#
# If there is none, stay put: a wasted batch is better than a broken policy. In the code, $\theta_\text{old}$ is `x0`, $d$ is `dx`, and 0.8 and 0.1 are parameters.
#
# ### Exercise 6: `linesearch`
#
# *20 minutes. Difficulty ●●○*
#
# <details><summary>Hint 1: the idea</summary>
#
# There are three ways out: at once, if there is nothing to gain; from the loop, at the first trial that is good enough; and after the loop, if none was. The trust region is hidden inside `f`.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# Points are `(P,)` tensors; values of `f` are Python floats. The first trial is the full step. When the step shrinks, the improvement that you expect of it shrinks by the same factor.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# None but arithmetic. `y0` may be `None`. Every comparison with NaN is false, so test for *accepting* a trial, not for refusing it. Return a point, not a step.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# $f(\theta) = \theta^2$, with `x0` = 1, `dx` = 2.4 and an expected improvement of 4.8. The first trial, −1.4, is worse. The second, −0.92, gains 0.154 but needs 0.384. The third, −0.536, gains 0.713 and needs 0.307, so it is the result.
#
# </details>

# %% nbgrader={"grade_id": "linesearch", "solution": true}
from solutions.exercises import linesearch

# %% [markdown]
# With the usual settings, the first or the second trial is usually accepted. To give your line search something to do, we take a policy that has learnt Pendulum, and update it with almost no damping. The third panel shows what the line search cannot see: we run each trial policy, and add up the rewards of its episodes.
#
# **Predict.** What would become of this policy if the full step were taken?

# %%
batch = neural.Batch(my_functions(globals()), seed=3, iterations=28)
numerics.line_search(neural.line_search(batch, damping=1e-4, cg_iters=30, max_kl=0.05))

# %% [markdown]
# <details><summary>The answer</summary>
#
# It would be ruined, on all but the odd lucky `seed`. The quadratic model says that the full step is on the limit, and its true KL is many times that. Your line search refuses it, and takes a shorter step or none. That does far less harm, if any. Near zero, the actual gain follows the predicted one, as it must: a short enough step along a descent direction always passes both tests.
#
# </details>
#
# You now have all of TRPO. Here it is on the problem of part 1.

# %%
mine = my_functions(globals())
paths = {f"rate {rate}": two_state.plain_gradient(rate) for rate in (0.1, 1, 10)}
paths["your TRPO, δ = 0.01"] = two_state.trpo(mine, max_kl=0.01)
geometry.climbs(paths, two_state.landscape(), two_state.BEST_RETURN)

# %% [markdown]
# **Question.** An accepted step has lowered the surrogate loss and kept the KL limit. Give three reasons why, on a real task, the true return may still go down.

# %% [markdown] nbgrader={"grade_id": "q5", "grade": true, "solution": true, "points": 3}
# The surrogate is estimated from a finite batch, the same one that chose the step, so its gain may be noise. The advantages come from an imperfect critic, and are biased. The surrogate ignores the change in the states that are visited, and $\delta$ is far larger than the theorem allows. And only the *mean* KL over the batch's states is limited: the policy may change a great deal in rare or unseen states.
#
# *Marking notes: 1 for each distinct reason, up to 3. "The linear and quadratic models are inexact" earns nothing, as the line search has checked the real loss and KL. Optimising a discounted return while measuring an undiscounted one is a valid reason.*

# %% [markdown]
# ## 7. Training with your own code
#
# This is the function that the trainer calls, read from [trpo_lab/step.py](../trpo_lab/step.py); `fns` holds the six functions. Match its four numbered steps with parts 2 to 6.

# %%
show.source(trpo_step)

# %% [markdown]
# The loop round it is in [trpo_lab/train.py](../trpo_lab/train.py). It collects a batch, estimates advantages with a learned value function (the *critic*; Schulman et al., 2016), takes this step, and fits the critic to the new returns. For these two tasks it also narrows the trust region as the run goes on, so that the policy settles.
#
# ### CartPole
#
# Push the cart left or right to keep the pole up. Each step pays 1, for 500 steps at the most; 475 counts as solved.

# %%
curve = show.live_curve()
cartpole = run("CartPole-v1", my_functions(globals()), callbacks=[curve], progress=False)
show.result(cartpole)

# %% [markdown]
# ### Pendulum
#
# The action is a torque, too weak to lift the pendulum directly, so it must learn to swing. A random policy gets about −1200, and above −200 counts as solved. The policy is now a Gaussian, and the six functions are the same.
#
# The return says whether a run works; the other numbers say why. Below the film is what a healthy run looks like. You will need that in part 8.

# %%
curve = show.live_curve()
pendulum = run("Pendulum-v1", my_functions(globals()), callbacks=[curve], progress=False)
display(show.result(pendulum))
training.dashboard(pendulum.history, pendulum.summary["env"])

# %%
names = "return kl expected_improvement actual_improvement entropy explained_variance backtracks"
show.glossary(*names.split())

# %% [markdown]
# ## 8. Experiments
#
# One run proves little in reinforcement learning, so each experiment uses three seeds, and shows the band from worst to best. Each takes half a minute or less. Change the values, or make it `range(10)` seeds, and run them again.
#
# ### Is the step size easier to choose?
#
# Four methods, each over step sizes that span a factor of 1000, for ten small batches of CartPole. Each takes one step a batch. The *natural gradient* is TRPO without the line search. The second figure has the same runs of those two, with the largest KL that any of their steps really made.
#
# **Predict.** Which gets furthest at its best step size? Does a KL limit make every size work?

# %%
mine, seeds = my_functions(globals()), range(3)
limits = [0.001, 0.01, 0.1, 1]
plain = experiments.scan(mine, "gradient", "lr", [0.03, 0.3, 1, 3, 30], seeds)
adam = experiments.scan(mine, "first_order", "lr", [0.001, 0.01, 0.1, 1], seeds, epochs=1)
natural = experiments.scan(mine, "natural", "max_kl", limits, seeds)
trpo = experiments.scan(mine, "trpo", "max_kl", limits, seeds)
scans = {"plain gradient": plain, "Adam": adam, "natural gradient": natural, "TRPO": trpo}
display(training.step_sizes(scans))
training.limit_kept({"with line search": trpo, "without": natural})

# %% [markdown]
# <details><summary>The answer</summary>
#
# Usually one of the two with a KL limit. The better of the two is well ahead of the plain gradient, but Adam at its best rate is often close, and on some seeds it wins. Nor is a KL limit magic: too small a one crawls, and $\delta = 1$ is a gamble. What you gain is a number with a meaning. A learning rate has to be searched for, whereas TRPO's limits from 0.01 to 0.1 work here, on Pendulum and in the two-state problem.
#
# Adam need not stop at one step a batch. Part 9 comes back to that.
#
# </details>
#
# ### How many CG iterations?
#
# **Predict.** One iteration gives the plain gradient's direction, with TRPO's length. Is that enough for Pendulum? Are three?

# %%
variants = {f"cg_iters = {n}": {"cg_iters": n} for n in (1, 3, 10)}
runs = experiments.compare(my_functions(globals()), "Pendulum-v1", variants, range(3), steps=42_000)
training.learning_curves(runs, "Pendulum")

# %% [markdown]
# <details><summary>The answer</summary>
#
# No, and no. With the same KL to spend, one iteration has learnt little by the time that ten have learnt most of the task, and three lie between. These are the shares of part 5, lost again and again.
#
# </details>
#
# ### Does it matter which product?
#
# **Predict.** Part 4 found the finite difference a little off. Does training notice?

# %%
variants = {"autograd": {"fvp": "autograd"}, "finite difference": {"fvp": "finite_diff"}}
runs = experiments.compare(my_functions(globals()), "CartPole-v1", variants, range(3), steps=19_000)
training.learning_curves(runs, "CartPole")

# %% [markdown]
# <details><summary>The answer</summary>
#
# No: in float64 the two differ by less than one seed does from another. The exact product is the usual choice because it has no $\varepsilon$ to get wrong.
#
# </details>
#
# **Question.** From your figures of CartPole: what does the line search buy, and what does it not? Then name one conclusion, other than which method is best, that the experiments of this part are too small to support.

# %% [markdown] nbgrader={"grade_id": "q6", "grade": true, "solution": true, "points": 3}
# It buys a limit that really holds: with it no step is over $\delta$, and without it steps overshoot, the worst several times over. At sensible limits the bands of the returns overlap, so on a task this forgiving it is insurance, with no sure gain in speed; nor does it rescue a limit that is too large. Three seeds of short runs on two easy tasks cannot say, for example, that the line search never helps the return, that ten CG iterations are enough for a large network, or what happens late in training.
#
# *Marking notes: 1 for the limit that holds and 1 for no clear gain in return, each tied to a figure; 1 for a real limit of the evidence. Mark against the student's own figures.*

# %% [markdown]
# ### The hunt
#
# Bugs in reinforcement learning seldom crash, and some do not even show in the return. Here are five runs of CartPole. One is healthy, and each of the others has one fault:
#
# - **wrong sign**: the surrogate is a gain, and it is minimised.
# - **KL too large**: `compute_kl` is 1000 times too large, as if it summed over states.
# - **no line search**: the full step is always taken, with a poor estimate of $F$.
# - **no critic**: the value function always says 0.
#
# Which is which? The letters are dealt anew each time that you run the next cell.

# %%
training.line_up(hunt.runs(my_functions(globals())))

# %%
hunt.check(
    {
        "healthy": "?",
        "wrong sign": "?",
        "KL too large": "?",
        "no line search": "?",
        "no critic": "?",
    }
)

# %% [markdown]
# **Question.** In two of the broken runs, the KL keeps to its limit, and the actual improvement follows the expected one, yet the policy does not get better. Which two bugs are those, and why can these panels not see them?

# %% [markdown] nbgrader={"grade_id": "q7", "grade": true, "solution": true, "points": 2}
# "Wrong sign" and "KL too large". Both panels are computed with the broken function itself. The first run faithfully improves the wrong objective, and the second keeps its own inflated KL at the limit while the policy hardly moves. Such checks show that the optimiser is consistent, not that it has been given the right problem. That takes an outside measure: the return, the scale of the improvement, or a test against known values.
#
# *Marking notes: 0.5 for the two bugs (letters differ from student to student); 1.5 for seeing that the diagnostics use the faulty function.*

# %% [markdown]
# ## 9. Where it leads
#
# Proximal Policy Optimization (PPO) asks how much of this can be had from an ordinary optimiser. With $w_i$ for the ratio of exercise 1, it runs a few epochs of Adam on
#
# $$-\frac1N \sum_i \min\big(w_i\, \mathrm{Adv}_i,\ \operatorname{clip}(w_i,\, 0.8,\, 1.2)\, \mathrm{Adv}_i\big),$$
#
# so that a sample stops pushing once its ratio has moved by 20% in the direction that helps.
#
# | | TRPO | PPO |
# |:--|:--|:--|
# | surrogate from ratios and advantages | yes | kept |
# | staying near the old policy | a KL limit, checked | clipping, which discourages but does not forbid; often an early stop on KL |
# | Fisher products, CG, line search | yes | dropped |
# | step size | $\delta$ | a learning rate again, and a number of epochs |
# | policy and critic sharing a network | awkward | easy |
#
# To go on from here, change the `run` of Pendulum in part 7:
#
# - Add `method="first_order"`. That is PPO's loop: epochs of Adam, which stop early once the KL is over the limit, with a penalty on the KL in place of the clipping. Then add `kl_penalty=0`. Is the early stop alone enough?
# - Put `"Acrobot-v1"` in place of `"Pendulum-v1"`: two links, which must swing up to a line. It takes about 10 seconds.
#
# [The trainer's page](../docs/trainer.md) lists every setting.

# %% [markdown] tags=["ending"]
# ### References
#
# - Schulman, Levine, Moritz, Jordan and Abbeel (2015). [Trust Region Policy Optimization](https://arxiv.org/abs/1502.05477). Section 3 has the bound, and appendix C has exercises 4 to 6.
# - Kakade (2001). A Natural Policy Gradient.
# - Kakade and Langford (2002). Approximately Optimal Approximate Reinforcement Learning.
# - Pearlmutter (1994). Fast Exact Multiplication by the Hessian.
# - Shewchuk (1994). An Introduction to the Conjugate Gradient Method Without the Agonizing Pain.
# - Schulman, Moritz, Levine, Jordan and Abbeel (2016). [High-Dimensional Continuous Control Using Generalized Advantage Estimation](https://arxiv.org/abs/1506.02438).
# - Schulman, Wolski, Dhariwal, Radford and Klimov (2017). [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347).
# - The choice of exercises follows lab 4 of the Berkeley Deep RL Bootcamp (2017).
#
# ## Help, by symptom
#
# | what you see | what to do |
# |:--|:--|
# | "not written yet", though I wrote it | Run the function's cell after each edit. Remove the `raise NotImplementedError()` line. |
# | "This cell waits for..." | Finish that exercise. After a restart of the kernel, use *Run → Run All Above Selected Cell*. |
# | `NameError` in a cell that I did not write | An earlier cell has not been run, or it stopped with an error, such as a `SyntaxError` in your function. |
# | "grad can be implicitly created only for scalar outputs" | You differentiate a vector. An inner product is a single number. |
# | "'Independent' object has no attribute" | `probs`, `loc` and the like belong to one family. Your function must work for all four. |
# | The KL is 0, the ratio is 1, and the loss is 0 | That is right, before a step. See parts 2 and 3. |
# | "does not require grad and does not have a grad_fn" | What you differentiate was not computed from a tensor that requires grad, or a gradient was made without its graph. |
# | "Trying to backward through the graph a second time" | The first differentiation freed the graph. See hint 3 of exercise 4. |
# | "unsupported operand" with a `tuple` | `torch.autograd.grad` returns a tuple, even for one input. |
# | NaN from `cg` | You divided 0 by 0: the system was already solved. |
# | "An argument was changed" | Look for `+=`, `-=`, or a method ending in `_`, applied to an argument or another name for it. |
# | I want to see inside my function | `print` in it: a failed check shows what was printed for that case. Or call it yourself on hint 4's numbers. |
# | A cell never ends | *Kernel → Interrupt Kernel* shows the line that it was on. Look for a `while` loop. |
# | The last cell's score is lower than `test_once` led me to expect | Save the notebook. If that is not it, restart the kernel and run all cells: the grader starts afresh too, and knows nothing of a cell that you have deleted. |
# | The slider is grey, with all its pictures below it | Jupyter does not trust a notebook that was run elsewhere. Run that cell again. |
# | My curves differ from a friend's | Rounding differs between computers and between right answers, and training amplifies it. Compare bands, not runs. |

# %% [markdown] tags=["submit"]
# ## Hand in
#
# {{hand_in}}

# %% tags=["submit"]
from trpo_lab.cli import submit

submit()
