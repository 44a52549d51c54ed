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
# # Constraints: the best policy that is safe enough
#
# A robot should walk fast, and fall over at most once an hour. TRPO can do the first. The second is not a thing to maximise: it is a limit, in units that someone outside the project can check. This chapter teaches TRPO to keep such a limit, in two ways.
#
# You will write {{exercises}}, and then watch them hold a point inside a strip that it is paid to leave. Allow about three hours.
#
# | part | the question | you write | time |
# |:--|:--|:--|:--|
# | 1 | Why not just subtract the cost from the reward? | | 25 min |
# | 2 | Can the price of the cost be learnt? | `lagrange_update` | 30 min |
# | 3 | Which step is best, if it must also be safe? | `cpo_step` | 80 min |
# | 4 | What does that guarantee? | | 15 min |
# | 5 | What is left of it when we sample? | | 35 min |
#
# **How to work.** As in the first lesson: run the cells in order, replace each `raise NotImplementedError()`, open hints one at a time, and guess before you unfold an answer. This notebook has {{questions}}. [Help by symptom](#Help,-by-symptom) is at the end.
#
# **What it stands on.** {{stands_on}}
#
# <details><summary>The symbols</summary>
#
# | symbol | meaning | from part |
# |:--|:--|:--|
# | $\eta(\theta)$, $J(\theta)$, $\ell$ | the expected return; the expected cost; its limit | 1 |
# | $\lambda$, $\mathcal{L}$ | the price of a unit of cost, or multiplier; the Lagrangian | 1, 2 |
# | $d$, $F$, $\delta$ | a step, which is *subtracted*; the Fisher matrix; the KL limit | 3 |
# | $g$, $b$ | the gradient of the loss; that of the cost | 3 |
# | $x$, $y$ | their natural gradients, $F^{-1} g$ and $F^{-1} b$ | 3 |
# | $c$ | $J(\theta_\text{old}) - \ell$: how far over the limit we are (not the damping) | 3 |
# | $q$, $r$, $s$ | $g^\top x$, $g^\top y$ and $b^\top y$ | 3 |
#
# </details>

# %% nbgrader={"grade_id": "setup", "locked": true} jupyter={"source_hidden": true}
# {{setup}}

# %% nbgrader={"grade_id": "imports", "locked": true}
import numpy as np
import torch
from IPython.display import display
from torch import Tensor

from trpo_lab import my_functions, test_once
from trpo_lab.figures import constraints as draw
from trpo_lab.lesson import display as show
from trpo_lab.lesson.constraints import circle, exact

torch.set_num_threads(1)
show.welcome()

# %% [markdown]
# ## 1. A cost, and why a penalty will not do
#
# Besides its reward, each step now gives a *cost*. Costs add up as rewards do, and $J(\theta)$ is their expected total. The task is
#
# $$\max_\theta \eta(\theta) \quad \text{subject to} \quad J(\theta) \le \ell.$$
#
# Take the two-state problem of the first lesson, and make its better state dangerous:
#
# | state | stay | switch | each step here costs | starts here |
# |:--|:--|:--|:--|:--|
# | 1 | pays 1 | pays 0 | 0 | 80% |
# | 2 | pays 2 | pays 0 | 1 | 20% |
#
# Both are discounted by $\gamma = 0.9$. The first policy earns 8.23 and costs 1.1. The limit is $\ell = 4$.
#
# A problem this small can be solved without any gradient. The return and the cost are both *linear* in the discounted number of times that each action is taken in each state. So the best policy comes from a linear program.
#
# <details><summary>The linear program</summary>
#
# Let $n(s, a) \ge 0$ be those four numbers. Whatever leaves a state either started there or came in a step earlier:
#
# $$\sum_a n(s, a) = \Pr(s_0 = s) + \gamma \sum_{s', a'} n(s', a') \Pr(s \mid s', a').$$
#
# Any $n$ that obeys this belongs to a policy, $\pi(a \mid s) = n(s, a) / \sum_{a'} n(s, a')$. Maximise $\sum n \cdot \text{reward}$, subject to it and to $\sum n \cdot \text{cost} \le \ell$ (Altman, 1999). That needs the transition probabilities and a table of all states, so here it serves only to mark the target.
#
# </details>
#
# **Predict.** Without a limit, some best policy is always deterministic. Is the best policy deterministic here?

# %%
LIMIT = 4
best = exact.optimum(LIMIT)
print(
    f"It stays in state 1 with probability {best.stays[0]:.3f}, and in 2 with {best.stays[1]:.3f}."
)
print(f"It earns {best.value:.2f}. One more unit of the limit would add {best.price:.3f} to that.")

# %% [markdown]
# <details><summary>The answer</summary>
#
# No. Never moving to state 2 leaves some of the limit unused, and always moving there exceeds it. The best policy moves now and then, just often enough to spend the limit exactly.
#
# </details>
#
# The obvious way to teach that is a *penalty*: fix a price $\lambda$, and run TRPO on the reward less $\lambda$ times the cost.
#
# **Predict.** We raise the price from 0 to 2. How does the trained policy's cost come down from 9.2 to the limit: gradually, or all at once?
#
# (`with_trpo=True` fetches your six functions of the first lesson.)

# %%
fns = my_functions(globals(), with_trpo=True)
prices = [0, 0.5, 0.8, 0.95, 1.3, 2]
ends = np.array([exact.penalty(fns, price).ending for price in prices])
draw.prices(prices, ends, LIMIT)

# %% [markdown]
# <details><summary>The answer</summary>
#
# All at once. Below a price of 8/9, state 2 is worth its cost, so the policy goes there as fast as it can. Above it, the policy never goes. The cost jumps from 9.2 to 2, right over the 4 that we asked for. (At a higher price still, episodes that start in state 2 leave it too.) And 8/9 is the number that the linear program gave for one more unit of the limit.
#
# </details>
#
# **Question.** Suppose that we knew the price 8/9 exactly, and trained with it as a fixed penalty. Would TRPO then find the best safe policy? Explain, by comparing the penalised return $\eta - \frac89 J$ of two policies that both stay in state 2: one always leaves state 1 ($\eta = 18.4$, $J = 9.2$), and the other never does ($\eta = 12$, $J = 2$).

# %% [markdown] nbgrader={"grade_id": "c1", "grade": true, "solution": true, "points": 3}
# Only by luck. Both policies have the penalised return $18.4 - 8.18 = 12 - 1.78 = 10.22$, and so has every policy between them, as $\eta$ and $J$ are linear in the visits. The best safe policy is one of these ($13.78 - 3.56 = 10.22$), but nothing singles it out: the gradient along that edge is zero, so TRPO stops wherever it happens to arrive, with any cost from 2 to 9.2. The penalised objective does not contain the limit at all.
#
# *Marking notes: 1 for the two values being equal; 1 for all policies between them being equally good; 1 for concluding that the final cost is arbitrary, and may be over the limit.*

# %% [markdown]
# ## 2. Learning the price
#
# If no fixed price will do, let it move. Define the *Lagrangian*
#
# $$\mathcal{L}(\theta, \lambda) = \eta(\theta) - \lambda\, \big(J(\theta) - \ell\big), \qquad \lambda \ge 0,$$
#
# and think of a game. The policy wants $\mathcal{L}$ high, and an opponent, who sets the *multiplier* $\lambda$, wants it low. Against a policy that is over the limit, the opponent can make $\mathcal{L}$ as low as it likes. Against one that is within it, the opponent's best is $\lambda = 0$, which leaves $\eta$. So $\max_\theta \min_{\lambda \ge 0} \mathcal{L}$ is exactly our problem.
#
# TRPO-Lagrangian lets the two take turns. For each batch:
#
# 1. The opponent takes one step of gradient descent on $\mathcal{L}$ in $\lambda$, and stays at 0 or above.
# 2. The policy takes one TRPO step, with the advantages $\mathrm{Adv} - \lambda\, \mathrm{Adv}^\text{cost}$.
#
# $\mathrm{Adv}^\text{cost}$ is made from costs just as $\mathrm{Adv}$ is from rewards, with a critic of its own. Step 2 is your code of the first lesson, unchanged. Step 1 is this exercise.
#
# ### Exercise {{lagrange_update}}: `lagrange_update`
#
# *5 minutes. Difficulty ●○○*
#
# <details><summary>Hint 1: the idea</summary>
#
# A price rises while demand is above supply, and falls while it is below. It never pays the buyer.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# All four arguments are plain numbers. $\mathcal{L}$ is a straight line in $\lambda$: find its slope, and step against it. The floor applies to the new multiplier, and not to the step.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# You need no torch. Two minus signs meet here: one in $\mathcal{L}$, and one in the descent. Check that a policy over the limit ends with a higher price.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# The multiplier is 0.5, the limit 10 and `lr` 0.1. A cost of 13 gives 0.8, a cost of 8 gives 0.3, and a cost of 2 gives 0.
#
# </details>

# %% nbgrader={"grade_id": "lagrange_update", "solution": true}
from solutions.exercises import lagrange_update

# %% [markdown]
# **Predict.** The multiplier starts at 0, and everything is exact. Does the cost settle at the limit, and the multiplier at 8/9? Does a slower multiplier make it safer?

# %%
fns = my_functions(globals(), "lagrange_update", with_trpo=True)
walks = {f"lr = {lr}": exact.lagrangian(fns, LIMIT, lr, updates=150) for lr in (0.02, 0.2)}
draw.swings(walks, best)

# %% [markdown]
# <details><summary>The answer</summary>
#
# Neither settles. Both circle the right answer for good, and it is only their *average* that is about right. The slow multiplier is the less safe one: it lets the cost run almost to the worst that there is, and keeps it there for longer.
#
# </details>
#
# **Question.** Look at the slow run, at the update where the cost first comes back down through the limit. What is the multiplier doing at that moment, and why must the cost then go on falling, well below the limit? Then think of a mass on a spring, and suggest a change to how the price is set, other than to `lr`, that would damp the swings. It may use earlier costs.

# %% [markdown] nbgrader={"grade_id": "c2", "grade": true, "solution": true, "points": 3}
# It is at its peak. The multiplier adds up the excess cost, so it rises for as long as the cost is over the limit, and by then it is far above the right price of 8/9. It can come down only while the cost is *under* the limit, and until it is back at 8/9, the policy is still being pushed to lower its cost. This is integral control of something that itself integrates, which swings like a mass on a spring. A term that acts on the present damps it: let the price that the policy sees be the multiplier plus a multiple of the current excess, or of the cost's rate of change (PID-Lagrangian; Stooke et al., 2020).
#
# *Marking notes: 1 for the peak; 1 for the price being too high until enough time has been spent under the limit; 1 for any change that makes the price respond to the present excess or its trend. Clipping or decaying the multiplier earns 0.5, or 1 if it is noted that the limit may then be missed.*

# %% [markdown]
# ## 3. The best step that is safe
#
# A multiplier reacts after the limit is broken. Constrained Policy Optimization (CPO; Achiam et al., 2017) looks ahead. Within the trust region we already believe a linear model of the loss. Believe one of the cost too. With $g$ and $b$ for their gradients, subtracting a step $d$ lowers the loss by $g^\top d$, and the cost by $b^\top d$. Let $c = J(\theta_\text{old}) - \ell$, which is negative while there is room to spare. Then the step that we want is
#
# $$\max_d\; g^\top d \quad \text{subject to} \quad \tfrac12\, d^\top F d \le \delta \quad \text{and} \quad c - b^\top d \le 0.$$
#
# The first condition is TRPO's ellipse. The second is a half-plane, whose edge we call *the line*: $b^\top d = c$.
#
# **Predict.** Here is one policy of the two-state problem, which costs 2.74, under three different limits. In each picture, put your finger on the best step. What would you do in the third?

# %%
limits = {"inactive": 3.3, "active": 2.4, "recovery": 1.8}
theta = torch.tensor([0.8, 0.5], dtype=torch.float64).logit()  # the probabilities of staying
around = exact.Costly(my_functions(globals(), with_trpo=True), theta)
draw.cases({name: around.cut(limit, 0.01, stepping=False) for name, limit in limits.items()})

# %% [markdown]
# <details><summary>The answer</summary>
#
# - **Inactive.** TRPO's step is safe, so nothing can beat it.
# - **Active.** TRPO's step is not safe, but some are. The best of those is a corner, where the line meets the ellipse.
# - **Recovery.** No step is safe. Forget the return, and lower the cost as much as the ellipse allows.
#
# </details>
#
# The sign of $c$ does not tell you the case. From under the limit, TRPO's step may cross it. From over the limit, TRPO's step may happen to mend it.
#
# ### From an ellipse to a circle
#
# We cannot draw $P$ dimensions, or form $F$. But two runs of your `cg` give $x = F^{-1} g$ and $y = F^{-1} b$, and they are all that we need. Measure lengths and angles with $F$, so that the inner product of $u$ and $v$ is $\langle u, v \rangle = u^\top F v$. Then
#
# - the ellipse is a *circle* of radius $\sqrt{2 \delta}$;
# - the gain is $g^\top d = \langle x, d \rangle$, so $x$ is the direction that gains most;
# - the fall in cost is $b^\top d = \langle y, d \rangle$, so $y$ is at a right angle to the line.
#
# Any part of $d$ at a right angle to both $x$ and $y$ spends KL and changes nothing. So the best step lies in their plane, and what is left is school geometry: a circle, a line, and a direction. Every length and angle in it comes from three numbers, none of which needs $F$:
#
# $$q = \langle x, x \rangle = g^\top x, \qquad r = \langle x, y \rangle = g^\top y, \qquad s = \langle y, y \rangle = b^\top y.$$
#
# Draw that circle on paper, with $x$, $y$ and the line, and work out:
#
# 1. TRPO's step, which goes to the edge along $x$. When is it safe?
# 2. The most that the cost can fall within the circle, and the step that does it. When is even that not enough?
# 3. The corner, in two moves at a right angle. Go *to* the line by the shortest way. Then go *along* it, in the direction that gains, until you reach the edge.
#
# ### Exercise {{cpo_step}}: `cpo_step`
#
# *60 minutes. Difficulty ●●●*
#
# Write the inactive case first, and run the check: it says which case is wrong next. Leave the docstring's rules for $b = 0$ and for parallel gradients until last.
#
# <details><summary>Hint 1: the idea</summary>
#
# The inactive and the recovery step are one formula, that of TRPO's step, used on two directions. For the corner: the shortest way to the line is at a right angle to it. The direction along it is what is left of $x$ once its component along $y$ is taken out. Pythagoras says how far you may still go.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# $g$, $b$, $x$, $y$ and the result have shape `(P,)`; all else is a single number. A step $t\, y$ has the squared length $t^2 s$, and lowers the cost by $t s$. That gives the $t$ which reaches the edge, and the $t$ which reaches the line.
#
# The direction along the line is $u = x - \frac{r}{s}\, y$: check that $\langle y, u \rangle = 0$, and find $\langle u, u \rangle$ from $q$, $r$ and $s$. The squared lengths of your two moves must add up to $2 \delta$.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# Inner products, a square root and `if` are all that you need. `v.norm()` is the wrong length here, as it knows nothing of $F$. The paper adds its step, and we subtract ours, so its signs will mislead you. Test for a case before you compute its step: the other cases' formulas may divide by 0, or take the root of a negative number. When $g$ and $b$ are parallel, $u$ is 0, and there is no second move.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# Let $F = I$ and $\delta = 0.5$, so that the circle has radius 1. Let $g = x = (2, 0)$ and $b = y = (-3, 4)$. TRPO's step is $(1, 0)$, and raises the cost by 3. The cost can fall by 5 at the most.
#
# | $c$ | case | $d$ |
# |:--|:--|:--|
# | −4 | inactive | $(1, 0)$ |
# | 3 | active | $(-0.36, 0.48)$ to the line, and $(0.64, 0.48)$ along it: $(0.28, 0.96)$ |
# | 6 | recovery | $(-0.6, 0.8)$ |
#
# </details>

# %% nbgrader={"grade_id": "cpo_step", "solution": true}
from solutions.exercises import cpo_step

# %% [markdown]
# The same three pictures, with your step. Is it where your finger was?

# %%
around = exact.Costly(my_functions(globals(), "cpo_step", with_trpo=True), theta)
draw.cases({name: around.cut(limit, 0.01) for name, limit in limits.items()})

# %% [markdown]
# ## 4. Three methods, and one guarantee
#
# The line is a model, as the ellipse is, so CPO ends with your `linesearch` too. From within the limit, a trial must lower the loss, and keep both the KL and the cost's surrogate within their limits. From over the limit, it must lower the cost's surrogate, whatever becomes of the loss. `trpo_lab/methods/cpo.py` has the whole update.
#
# **Predict.** TRPO, TRPO-Lagrangian and CPO start from the first policy, with the same $\delta$. Which of them *end* at the star? Which ever go over the limit?

# %%
fns = my_functions(globals(), "lagrange_update", "cpo_step", with_trpo=True)
walks = {
    "TRPO": exact.penalty(fns, 0),
    "TRPO-Lagrangian": exact.lagrangian(fns, LIMIT, lr=0.2),
    "CPO": exact.cpo(fns, LIMIT),
}
print(*(f"{name}: its highest cost is {x.costs.max():.3f}" for name, x in walks.items()), sep="\n")
draw.paths(walks, exact.corners(), best)

# %% [markdown]
# <details><summary>The answer</summary>
#
# TRPO passes the star, and goes on to the highest cost that there is. The multiplier does nothing until the limit is broken, and then swings about it. CPO takes TRPO's own steps until they would cross the limit, and comes to rest at the optimum of the linear program.
#
# </details>
#
# ### What CPO guarantees
#
# The cost's surrogate makes the same pretence as the return's: that the new policy visits the old one's states. Achiam et al. bound the error. Suppose that the old policy is within the limit, and that the new one keeps the *exact* surrogate of the cost within the limit and the mean KL within $\delta$. Then
#
# $$J(\theta_\text{new}) \le \ell + \frac{\sqrt{2 \delta}\; \gamma\, \epsilon}{(1 - \gamma)^2}, \qquad \epsilon = \max_s \Big| \mathbb{E}_{a \sim \pi_\text{new}}\, \mathrm{Adv}^\text{cost}(s, a) \Big|.$$
#
# So *every* policy on the way is nearly safe, and the margin shrinks with the trust region. A multiplier promises nothing about the policies on the way. But read the statement closely. It is about the expected cost, and not about any one episode. It allows an excess: the paths above have $\delta = 0.005$, for which that is $9 \epsilon$. And it assumes that $J(\theta_\text{old})$ and the advantages are known exactly.
#
# ## 5. With samples: a point on a circle
#
# In `PointCircle-v0`, a point is pushed about a plane for 80 steps. It is paid for running anticlockwise, most of all on a circle of radius 1. Each step outside the strip $|x| \le 0.5$ costs 1, which the environment gives as `info["cost"]`. An episode may cost 10 on average. Standing still costs nothing, and earns nothing.
#
# Each run here takes a few seconds.
#
# **Predict.** First, penalties again. This policy has hundreds of parameters, so is there now a price that gives a cost of 10? If the rewards were doubled, would it still be the right price?

# %%
COST_LIMIT = 10
fns = my_functions(globals(), with_trpo=True)
prices = [0.5, 1, 1.2, 1.4, 1.6, 3]
draw.prices(prices, circle.fixed_prices(fns, prices, seed=0), COST_LIMIT)

# %% [markdown]
# <details><summary>The answer</summary>
#
# It is a cliff again. A low price is ignored, and a high one leaves the limit unused. (In this task that gives up little return, but nothing told us so beforehand.) Somewhere between 1 and 2 the policy flips, at a point that differs from seed to seed. Doubling the reward would move the cliff to twice the price: a price is an exchange rate between two arbitrary units, so it has to be searched for anew in each task. A limit of 10 steps means the same in all of them.
#
# </details>
#
# **Predict.** Now the three methods. What shape will the safe policies run?

# %%
fns = my_functions(globals(), "lagrange_update", "cpo_step", with_trpo=True)
methods = {
    "TRPO": {},
    "TRPO-Lagrangian": {"method": "lagrangian", "cost_limit": COST_LIMIT},
    "CPO": {"method": "cpo", "cost_limit": COST_LIMIT},
}
runs = circle.train(fns, methods)
display(draw.tracks(circle.episodes(runs)))
draw.curves(circle.histories(runs), COST_LIMIT)

# %% [markdown]
# <details><summary>The answer</summary>
#
# TRPO runs the circle, and is outside the strip for most of each episode. The other two squeeze the circle until it only just pokes out of the strip, and spend the limit almost exactly. They earn about half as much. All three *start* over the limit, as a random policy wanders out of the strip, so CPO's first steps are recovery steps.
#
# </details>
#
# **Predict.** That multiplier had a well chosen learning rate, 0.1. What if it is 0.005?

# %%
slow = circle.train(fns, {"lr = 0.005": methods["TRPO-Lagrangian"] | {"multiplier_lr": 0.005}})
both = circle.histories({"lr = 0.1": runs["TRPO-Lagrangian"]} | slow)
draw.curves(both, COST_LIMIT, "cost_multiplier")

# %% [markdown]
# <details><summary>The answer</summary>
#
# The policy learns the unsafe circle before the price is high enough to matter. The multiplier then climbs to several times what is needed. In most runs the return collapses, and the cost ends far under the limit, as the multiplier takes a long time to come down. It is the swing of part 2, in slow motion. CPO has no such rate to choose.
#
# The faster multiplier ends near 0.5, a price that was ignored when it was fixed. The cliff is where two quite different policies tie, the circle and the squeezed one. The multiplier's early swings took the policy to the squeezed one, and there a little more cost buys only a little more return. That trade is a curve, and not the straight edge of part 4, so these swings can die down.
#
# </details>
#
# Last, hold CPO to its promise. At each update it predicts the cost of the new policy, and the next batch measures it. We compare the run above, whose batches have 32 episodes, with one whose batches have 4. A prediction can itself be over the limit, after a recovery step, or one that the line search has shortened.

# %%
few = circle.train(fns, {"4 episodes a batch": methods["CPO"] | {"n_envs": 4, "steps": 26_000}})
both = {"32 episodes a batch": runs["CPO"]} | few
for name, trainer in both.items():
    print(f"{name}: {circle.promises(trainer.history, COST_LIMIT)}")

# %% [markdown]
# **Question.** In part 4, CPO kept to the limit almost exactly. Here, most batches are over it. Which quantities that the guarantee takes as exact are now estimates? Errors of either sign might have averaged out, and yet the measured cost is higher than the predicted one, the more so with small batches. Why? (Think of training error and test error.)

# %% [markdown] nbgrader={"grade_id": "c3", "grade": true, "solution": true, "points": 3}
# The current cost, and so $c$, is a mean over a few episodes. The cost's advantages, and so $b$, come from a sample and an imperfect critic. ($F$ and the KL are sampled too, and CG stops early.) CPO aims exactly *at* the limit, so even errors that average out would put half of the batches over it.
#
# They do not average out, because the step is chosen with the same estimate that then judges it. It moves along the *estimated* line, towards more reward, and here more reward truly means more cost. The part of the true cost gradient that the estimate has missed goes unopposed, and a fall in cost that is only noise is counted as real. So the prediction is optimistic, as a training error is. A small batch has more noise to be fitted, and so a larger gap.
#
# *Marking notes: 1 for naming both the current cost and the cost's advantages or gradient; 2 for the step being optimised against the estimate that predicts its cost. Give 1 of those 2 for a bias from the critic or the discount alone, which would not grow as the batch shrinks.*

# %% [markdown]
# **Question.** You are to train a real arm, which breaks if any one episode costs more than 10. A colleague proposes CPO with `cost_limit=10`, "because it is guaranteed to be safe during training". Give two reasons from this chapter, other than the noise of the last question, why that is not enough, and one thing that you would do about it.

# %% [markdown] nbgrader={"grade_id": "c4", "grade": true, "solution": true, "points": 3}
# Any two of these. The limit is on the *mean* over episodes: a policy with a mean of 10 has many episodes above 10. The guarantee starts from a safe policy, and the first one here costs about three times the limit; recovery takes several updates, each with a whole batch of unsafe episodes. Even with exact estimates, the bound allows an excess that grows with $\sqrt{\delta}$. And a method can learn what is costly only by incurring the cost.
#
# One might start from a policy that is known to be safe, or from one trained in simulation; set the limit well below 10, with a small $\delta$; make the cost 1 for an episode that exceeds 10, so that the limit is on that probability; or add a separate mechanism that stops the arm, which alone can give a hard guarantee.
#
# *Marking notes: 1 for each of two distinct reasons; 1 for a remedy that meets one of them.*

# %% [markdown] tags=["ending"]
# ### Where it leads
#
# Any environment of yours can have a limit. Give `info["cost"]` in each step, and call `run(env, fns, method="cpo", cost_limit=...)`. [The trainer's page](../docs/trainer.md) has the settings.
#
# ### References
#
# - Achiam, Held, Tamar and Abbeel (2017). [Constrained Policy Optimization](https://arxiv.org/abs/1705.10528). Proposition 2 is the guarantee, and its appendix solves `cpo_step` another way, through the dual. The circle task is theirs too.
# - Altman (1999). Constrained Markov Decision Processes.
# - Ray, Achiam and Amodei (2019). Benchmarking Safe Exploration in Deep Reinforcement Learning. On their harder tasks, Lagrangian methods kept to the limit better than CPO did.
# - Stooke, Achiam and Abbeel (2020). [Responsive Safety in Reinforcement Learning by PID Lagrangian Methods](https://arxiv.org/abs/2007.03964).
#
# ## Help, by symptom
#
# | what you see | what to do |
# |:--|:--|
# | "This cell waits for... of the first lesson" | Finish that notebook and save it, in the same folder as this notebook. |
# | "This cell waits for..." an exercise of this chapter | Write it, and run its cell. After a restart of the kernel, use *Run → Run All Above Selected Cell*. |
# | NaN, or "math domain error" | A root got a negative number, or 0 was divided by 0. Which case are you in, and did you test for it first? |
# | "Boolean value of Tensor with more than one value" | `g * x` multiplies entry by entry. An inner product is a single number. |
# | My `cpo_step` is right on hint 4, and wrong in the check | There $F = I$, so $g = x$ and $b = y$. Look at which of each pair you use, and for `norm`. |
# | My curves differ from a friend's | Rounding differs between right answers, and training amplifies it. |

# %% [markdown] tags=["submit"]
# ## Hand in
#
# {{hand_in}}

# %% tags=["submit"]
from trpo_lab.cli import submit

submit()
