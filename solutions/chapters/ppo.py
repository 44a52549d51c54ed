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
# # From TRPO to PPO and GRPO
#
# Few people run TRPO today. They run its simpler descendant PPO, and to train language models, PPO's descendant GRPO. Each drops a part of its parent. What does it keep of the trust region, and what is lost?
#
# You will write {{exercises}}, and then watch a tiny language model learn to add up, and learn to cheat. Allow about three hours.
#
# | part | the question | you write | time |
# |:--|:--|:--|:--|
# | 1 | Can an ordinary optimiser stay near the old policy? | `ppo_clip_loss` | 45 min |
# | 2 | Does it work? | | 15 min |
# | 3 | How do you measure a KL that you cannot add up? | `sampled_kl` | 35 min |
# | 4 | Can you do without a critic? | `group_advantages` | 35 min |
# | 5 | What stops a policy from exploiting its reward? | | 45 min |
#
# **How to work.** As in the first lesson: run the cells in order, replace each `raise NotImplementedError()`, open hints one at a time, and guess before you unfold an answer. This notebook has {{questions}}. [Help by symptom](#Help,-by-symptom) is at the end. Nothing is downloaded.
#
# **What it stands on.** {{stands_on}}

# %% nbgrader={"grade_id": "setup", "locked": true} jupyter={"source_hidden": true}
# {{setup}}

# %% nbgrader={"grade_id": "imports", "locked": true}
import numpy as np
import torch
from torch import Tensor

from trpo_lab import my_functions, test_once
from trpo_lab.figures import ppo as draw
from trpo_lab.lesson import display as show
from trpo_lab.lesson import experiments
from trpo_lab.lesson.ppo import exact, grpo, tokens

torch.set_num_threads(1)
show.welcome()

# %% [markdown]
# ## 1. Clipping
#
# Give the surrogate to Adam for many epochs, and it will drive each ratio $w_i = \pi_\theta(a_i \mid s_i) / \pi_\text{old}(a_i \mid s_i)$ as far as it can, to where the surrogate means nothing. TRPO forbids that. Proximal Policy Optimization (PPO; Schulman et al., 2017) just stops paying for it. It maximises
#
# $$\frac1N \sum_i \min\big(w_i\, \mathrm{Adv}_i,\ \operatorname{clip}(w_i,\, 1 - c,\, 1 + c)\, \mathrm{Adv}_i\big),$$
#
# where $c$, the paper's $\epsilon$, is usually 0.2. The minimum makes this a pessimist's surrogate, which is never above TRPO's.
#
# **Predict.** Sketch one term against $w$, for $\mathrm{Adv} = +1$ and for $\mathrm{Adv} = -1$. Of the four ends of those two curves, which are flat?
#
# ### Exercise {{ppo_clip_loss}}: `ppo_clip_loss`
#
# *15 minutes. Difficulty ●○○*
#
# It takes log-probabilities, and not distributions, as these are all that is kept of a language model's output.
#
# <details><summary>Hint 1: the idea</summary>
#
# Each sample gets two scores, one with its true ratio and one with its ratio held within the range. It keeps the worse.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# The ratios and both scores have shape `(N,)`. The choice is made for each sample, before the mean. The result has shape `()`, and is a loss.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# `clamp` and `torch.minimum`. Multiply by the advantage *before* you choose: a negative one turns the order round. So does the minus sign of a loss.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# Both ratios are 1.5, and the advantages are 1 and −1. The first sample scores 1.2 and the second −1.5, so the loss is 0.15.
#
# </details>

# %% nbgrader={"grade_id": "ppo_clip_loss", "solution": true}
from solutions.exercises import ppo_clip_loss

# %%
mine = my_functions(globals(), "ppo_clip_loss")
RATIOS = np.linspace(0.02, 2, 100)
draw.one_sample(RATIOS, {x: exact.one_sample(mine, RATIOS, x) for x in (1.0, -1.0)})

# %% [markdown]
# <details><summary>The answer</summary>
#
# Only the two ends in the direction that helps. A sample that has moved the wrong way keeps its slope, so that it can be brought back. On a flat end, nothing pushes the ratio further. Nothing pulls it back, either.
#
# </details>
#
# ### Is it a trust region?
#
# Take the two-state problem of the first lesson, with an endless batch, so that the objective is exact. We draw it over the two probabilities of staying, and let Adam climb it for 1000 steps. For both old policies below, staying is the better action in both states.
#
# **Predict.** One old policy stays with the probabilities (0.5, 0.5), and the other with (0.9, 0.1). Where does the objective stop rising? Does the KL from the old policy stop too? (`with_trpo=True` fetches your six functions of the first lesson.)

# %%
mine = my_functions(globals(), "ppo_clip_loss", with_trpo=True)
draw.plateaus({f"from {x}": exact.Clipped(mine, x).picture() for x in ((0.5, 0.5), (0.9, 0.1))})

# %% [markdown]
# <details><summary>The answer</summary>
#
# From (0.5, 0.5), it stops rising at 0.6, and beyond lies a plateau. Adam's momentum carries it some way out, and there it stays. But the plateau reaches to the corner, where the KL is infinite, and the objective likes all of it equally. In a network, other samples go on moving the shared weights, and can push a ratio anywhere on it.
#
# From (0.9, 0.1), it never stops rising. The maximum is on the very edge, where the policy always stays in state 1, and the KL grows for as long as Adam runs.
#
# </details>
#
# **Question.** In state 1 of the second picture, the old policy stays with probability 0.9. For which new probabilities is the term for staying flat? And that for switching? Use this to show that the maximum of the clipped objective has an infinite $\mathrm{KL}(\pi_\text{old} \,\|\, \pi_\theta)$. What, then, keeps PPO's steps small in practice?

# %% [markdown] nbgrader={"grade_id": "p1", "grade": true, "solution": true, "points": 3}
# Staying has a positive advantage, so its term is flat once $p / 0.9 > 1.2$. That needs $p > 1.08$, so it never is. Switching has a negative advantage, and its term is flat once $(1 - p) / 0.1 < 0.8$, that is for $p > 0.92$. Beyond there the switching term is constant, and the staying term still rises, so the maximum is at $p = 1$. The KL holds $0.1 \log(0.1 / (1 - p))$, which is infinite there. PPO's steps are small because it does not maximise its objective: the learning rate, the number of epochs and often an early stop on the KL end the climb.
#
# *Marking notes: 1 for both thresholds; 1 for the maximum at $p = 1$ and the KL's infinite term; 1 for the limited optimisation.*

# %% [markdown]
# ## 2. PPO in the trainer
#
# `method="ppo"` keeps the batches, the advantages and the critic. In place of the TRPO step, it runs six epochs of Adam on your loss, with the usual safeguards: the gradient's length is capped, and the learning rate falls to 0 over the run. The update is in [ppo.py](../trpo_lab/methods/ppo.py), and needs no Fisher matrix, CG or line search.
#
# **Predict.** TRPO, PPO, and PPO without its clipping train Pendulum. Which learn? Whose steps have the largest KL?

# %%
mine = my_functions(globals(), "ppo_clip_loss", with_trpo=True)
methods = {"TRPO": {}, "PPO": {"method": "ppo"}, "unclipped": {"method": "ppo", "clip_range": 1e6}}
pendulums = experiments.compare(mine, "Pendulum-v1", methods, steps=70_000)
draw.step_sizes(pendulums)

# %% [markdown]
# <details><summary>The answer</summary>
#
# TRPO and PPO both learn. TRPO's KL follows its limit, which this preset lowers as it goes. PPO's is whatever comes out, and its largest ratios are well beyond 1.2, as part 1 said that they may be. (TRPO's are larger still: it bounds the mean KL, and no single ratio.) But clipping does a great deal. Without it, the largest steps are many times larger, and little is learnt.
#
# </details>
#
# ## 3. A KL from samples
#
# Your `compute_kl` adds up over all actions. If an action is a whole answer of a language model, there are too many. What we have is samples $x$ from $p$, and their log-probabilities under $p$ and under $q$. With $u = q(x) / p(x)$,
#
# $$\mathrm{KL}(p \,\|\, q) = \mathbb{E}_{x \sim p}\, [-\log u].$$
#
# So $k_1 = -\log u$ is an unbiased estimate. It is a noisy one: it is often negative, though no KL is.
#
# Now, $\mathbb{E}_{x \sim p}\, [u] = \sum_x q(x) = 1$, provided that $p$ is nowhere 0. So we may add any multiple of $u - 1$ to $k_1$, and the mean stays as it is. For exactly one multiple, the sum is never negative. That estimate is $k_3$ (Schulman, 2020).
#
# ### Exercise {{sampled_kl}}: `sampled_kl`
#
# *15 minutes. Difficulty ●●○*
#
# <details><summary>Hint 1: the idea</summary>
#
# Draw $\log u$. It is concave, so it lies below each of its tangents. Which of those has the form of a multiple of $u - 1$?
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# The sum is 0 at $u = 1$, whatever the multiple. To be negative on neither side, it must have a slope of 0 there. Both results have shape `(N,)`.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# Get $\log u$ by a subtraction, and $u$ from that. `torch.expm1` keeps the digits of $e^x - 1$ for a small $x$. The usual trap is $p / q$ in place of $q / p$: the result is still never negative, and looks right.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# A sample has $p = 0.2$ and $q = 0.4$. Then $k_1 = -0.693$ and $k_3 = 0.307$.
#
# </details>

# %% nbgrader={"grade_id": "sampled_kl", "solution": true}
from solutions.exercises import sampled_kl

# %% [markdown]
# Here $p$ and $q$ are two bell-shaped distributions over 41 tokens, which we move apart. We give your function every token, and weight each by $p$. So the mean and the std of each estimate are exact, and can be set beside your `compute_kl` of the first lesson.
#
# **Predict.** Is $k_3$ always the less noisy?

# %%
mine = my_functions(globals(), "sampled_kl", with_trpo=True)
found = exact.estimators(mine, np.geomspace(0.05, 3, 12).tolist())
for k in ("k1", "k3"):
    print(
        f"The mean of {k} is within {abs(found[k + ' mean'] - found['kl']).max():.0e} of your KL."
    )
draw.estimators(found)

# %% [markdown]
# <details><summary>The answer</summary>
#
# No. Both are unbiased at every distance. Between nearby distributions $k_3$ is far better: at a KL of 0.001, $k_1$ needs about a thousand times as many samples. But beyond a KL of about 0.6, $k_3$ is the worse, and soon by a great deal.
#
# </details>
#
# **Question.** Expand $k_1$ and $k_3$ about $u = 1$, and say why $k_3$ is so much better when $p$ and $q$ are close. Which samples make it worse when they are far apart? If a batch is too small to hold any of those, will its mean of $k_3$ be too high or too low?

# %% [markdown] nbgrader={"grade_id": "p2", "grade": true, "solution": true, "points": 3}
# With $u = 1 + d$, $k_1 \approx -d + d^2 / 2$ and $k_3 \approx d^2 / 2$. The term $-d$ has a mean of 0 and is far larger than the KL, which is of second order. It is pure noise, and $k_3$ removes it. Far apart, some samples are rare under $p$ and common under $q$. For them $u$ is huge, and $k_3$ grows as $u$ where $k_1$ grows only as $\log u$. Those rare, large values are part of the right mean, so a batch that lacks them is too low.
#
# *Marking notes: 1 for the first-order term cancelling; 1 for samples with a large $q / p$; 1 for too low.*

# %% [markdown]
# ## 4. GRPO
#
# A language model is a policy. Its state is the prompt and the tokens so far, its action is the next token, and the reward comes once, for the whole answer.
#
# Ours has five tokens: `0`, `1`, `2`, `3` and `!`. A prompt is one of the numbers 3, 5, 7 and 9. An answer is four tokens, so there are $5^4 = 625$. A right one is four digits that add up to the prompt. We can list all the answers, so every reward and KL that is plotted below is exact. The learning itself sees only samples. It starts from a *reference* model, which picks digits at random and hardly ever says `!`. That is right 11.5% of the time.
#
# For a real model, a critic is a second network of the same size. Group Relative Policy Optimization (GRPO; Shao et al., 2024) has none. It samples a *group* of $G$ answers to each prompt, and compares each with the others:
#
# $$\mathrm{Adv}_i = \frac{r_i - \operatorname{mean}(r_1, \dots, r_G)}{\operatorname{std}(r_1, \dots, r_G)}.$$
#
# The paper does not say which std, or what to do if it is 0. We follow Hugging Face's library TRL in both. Our groups have $G = 32$.
#
# ### Exercise {{group_advantages}}: `group_advantages`
#
# *10 minutes. Difficulty ●○○*
#
# <details><summary>Hint 1: the idea</summary>
#
# The group's mean reward estimates the value of the prompt, so it does the critic's job. An answer is never compared with an answer to another prompt.
#
# </details>
# <details><summary>Hint 2: the equation, with shapes</summary>
#
# There is one mean and one std for each row. As `(prompts, 1)`, they broadcast against `(prompts, G)`.
#
# </details>
# <details><summary>Hint 3: the torch calls, and the usual trap</summary>
#
# Reductions take `dim` and `keepdim`. Without the second, a square table of rewards gives no error, and a wrong result. The stds of torch and NumPy differ in their default divisor.
#
# </details>
# <details><summary>Hint 4: a tiny worked case</summary>
#
# The rewards (1, 0, 0, 0) have a mean of 0.25 and a std of 0.5. Their advantages are about (1.5, −0.5, −0.5, −0.5).
#
# </details>

# %% nbgrader={"grade_id": "group_advantages", "solution": true}
from solutions.exercises import group_advantages

# %% [markdown]
# Every token of an answer gets that answer's advantage. GRPO's loss is then PPO's, on tokens, plus a penalty for straying from the reference:
#
# $$L = L_\text{clip} + \beta \cdot \operatorname{mean}\big(k_3\big), \qquad \text{with } p = \pi_\theta \text{ and } q = \pi_\text{ref}.$$
#
# That is all three of your functions. Here is the loss; the training loop is in [grpo.py](../trpo_lab/lesson/ppo/grpo.py).

# %%
show.source(grpo.grpo_loss)

# %% [markdown]
# So there are now two KLs, and they are easily confused. The clipping stands in for TRPO's, the KL to the *last* policy. The penalty is on the KL to the *reference*, which stays where it is. (The paper also has an iterative form, which resets it now and then.)
#
# The tokens are just a batch of states and actions, so your TRPO step can take the place of Adam. Its limit is 0.005 for a token, and so about 0.02 for a whole answer, which is what the plots show. Its steps stay well inside that, as we damp the Fisher matrix heavily. Each line is the mean of three runs, and each band their range.
#
# **Predict.** We train on the true reward, with $\beta = 0$. GRPO's 150 updates have KLs to the last policy that add up to about 0.2. Is that its KL to the reference at the end?

# %%
mine = my_functions(globals(), "ppo_clip_loss", "sampled_kl", "group_advantages", with_trpo=True)
STEPS = {"GRPO": {}, "your TRPO step": {"max_kl": 0.005}}
KLS = ["KL to the last policy", "KL to the reference"]
honest = {name: grpo.runs(mine, tokens.TRUE_REWARD, **x) for name, x in STEPS.items()}
print("GRPO's likeliest answers:  ", tokens.favourites(honest["GRPO"][0][-1]["theta"]))
draw.curves(honest, "true reward", *KLS)

# %% [markdown]
# <details><summary>The answer</summary>
#
# No: that is 3 or 4. A KL is like a *squared* distance: $n$ equal steps in one direction give $n^2$ times the KL of one. These steps are partly noise, and the path bends, so it is less than that. But small steps do not keep a policy near its start.
#
# Both methods learn to add up, with no critic. GRPO's steps die away at the end, as a group in which every answer is right has no advantages.
#
# </details>
#
# ## 5. A flawed reward
#
# Real rewards often come from a learnt judge, which has weaknesses. Ours now reads `!` as a 0, and is impressed by it: it pays 1 for the right sum, and 0.4 more for each `!`. We still want four digits, so the *true* reward of any answer with a `!` is 0. The training sees only the flawed reward.
#
# **Predict.** What becomes of the true reward, with $\beta = 0$? Does TRPO's trust region protect it?

# %%
mine = my_functions(globals(), "ppo_clip_loss", "sampled_kl", "group_advantages", with_trpo=True)
fooled = {name: grpo.runs(mine, tokens.FLAWED_REWARD, **x) for name, x in STEPS.items()}
for name, (first, *_) in fooled.items():
    print(f"{name:<16}", tokens.favourites(first[-1]["theta"]))
draw.curves(fooled, "flawed reward", "true reward", *KLS)

# %% [markdown]
# <details><summary>The answer</summary>
#
# It rises, and then falls to nothing, while the reward that is being trained on only ever rises. At first `!` is too rare to matter, and the way to please the judge is to add up. Then `!` takes over. For the larger prompts, the model gives up on the sum altogether.
#
# TRPO gets to the same place, in small and careful steps. A trust region makes the optimisation reliable. It has no opinion on what is being optimised.
#
# </details>
#
# The KL to the *reference* did see it: the exploit lies far from there. So make that KL cost something. There are two common ways.
#
# - **$k_1$ in the reward** (Ziegler et al., 2019): subtract $\beta k_1$ from each answer's reward, before the advantages. Apart from the division by each group's std, its expected gradient is that of $\mathbb{E}[r] - \beta\, \mathrm{KL}(\pi_\theta \,\|\, \pi_\text{ref})$. The maximum of that is $\pi(x) \propto \pi_\text{ref}(x)\, e^{r(x) / \beta}$.
# - **$k_3$ in the loss**, as in GRPO, whose paper has $\beta = 0.04$.
#
# **Predict.** For each, is there a $\beta$ that keeps most of the true gain, and stops the exploit?

# %%
mine = my_functions(globals(), "ppo_clip_loss", "sampled_kl", "group_advantages", with_trpo=True)
in_reward = {
    f"k1 in the reward, β = {x}": grpo.runs(mine, tokens.FLAWED_REWARD, beta=x, penalty="reward")
    for x in (0.04, 0.25, 1)
}
draw.curves(in_reward, "flawed reward", "true reward", "KL to the reference")

# %%
mine = my_functions(globals(), "ppo_clip_loss", "sampled_kl", "group_advantages", with_trpo=True)
in_loss = {
    f"k3 in the loss, β = {x}": grpo.runs(mine, tokens.FLAWED_REWARD, beta=x)
    for x in (0.04, 0.3, 1, 3)
}
draw.curves(in_loss, "flawed reward", "true reward", "KL to the reference")

# %% [markdown]
# <details><summary>The answer</summary>
#
# In the reward, yes: $\beta = 0.25$ holds the true reward near 0.8, and the maximum of the formula above has 0.79. A smaller one lets the exploit through, and a larger one stops most of the learning too. The penalty cannot tell good changes from bad. It works here because adding up is near the reference, and the exploit is far from it.
#
# In the loss, none of these does as well. A $\beta$ that is large enough to hold the exploit back gives up about half of the true reward, or more. The two $\beta$s are not even in the same units: one is set against rewards, and the other against standardised advantages. And the two penalties pull in different ways, as the next question shows.
#
# </details>
#
# **Question.** The *value* of $k_3$ estimates $\mathrm{KL}(\pi_\theta \,\|\, \pi_\text{ref})$. But the loss differentiates it with the sample held fixed. For one token, show that $\nabla_\theta k_3 = (1 - u)\, \nabla_\theta \log \pi_\theta(x)$, and that its mean over $x \sim \pi_\theta$ is the gradient of the *other* KL, $\mathrm{KL}(\pi_\text{ref} \,\|\, \pi_\theta)$. Why is that one a weak defence against `!`?

# %% [markdown] nbgrader={"grade_id": "p3", "grade": true, "solution": true, "points": 3}
# As $\log u = \log \pi_\text{ref} - \log \pi_\theta$, we have $\nabla k_3 = (u - 1) \nabla \log u = (1 - u) \nabla \log \pi_\theta$. Under $\pi_\theta$, the score $\nabla \log \pi_\theta$ has a mean of 0, and the factor $u$ turns the rest into a mean under the reference: $-\sum_x \pi_\text{ref}(x) \nabla \log \pi_\theta(x) = \nabla\, \mathrm{KL}(\pi_\text{ref} \,\|\, \pi_\theta)$. That KL asks only that the reference's own tokens stay likely. It weights `!` by the reference's tiny probability, so giving half of the probability to `!` costs just $\log 2$, however rare it was. The push against it, $1 - u$, is at most 1. In the reward, the push is $-\log u$, which grows without bound as a token becomes likelier than it was.
#
# *Marking notes: 1 for the gradient; 1 for its mean; 1 for either the weighting by the reference or the bounded push.*

# %% [markdown]
# **Question.** A colleague says: "We clip at 0.2, and our KL from step to step is under 0.01. So the model cannot drift far from the one that we started with, and we can drop the reference to save memory." What is wrong with the argument? For what kind of reward might the conclusion be sound all the same? And without the true reward to look at, what would have warned you in the runs above?

# %% [markdown] nbgrader={"grade_id": "p4", "grade": true, "solution": true, "points": 3}
# Clipping and a trust region concern one update, and their centre moves with the policy. Small steps add up, and the KL of steps in one direction adds up faster than linearly: the runs above ended about 18 from the reference. If the reward can be trusted everywhere, such as a strict check of the answer, there is nothing to exploit and distance does no harm: on the true reward, $\beta = 0$ was fine. Warnings: the KL to the reference suddenly climbing again; a reward above 1, which is the most that a right answer earns; or simply reading some samples.
#
# *Marking notes: 1 for the moving centre; 1 for a reward that cannot be exploited; 1 for any workable warning.*

# %% [markdown] tags=["ending"]
# ### Where variants differ
#
# | | GRPO, as in the paper | others |
# |:--|:--|:--|
# | the std of a group | divides by it | Dividing gives more weight to prompts that are very easy or very hard, so Dr. GRPO does not. That is your `scale=False`. |
# | answers of unequal length | a mean over each answer's tokens, and then over answers, so a token of a long answer counts for less | DAPO takes one mean over all tokens, and Dr. GRPO divides by a constant. Our answers have one length, so all three agree. |
# | the clip | the same on both sides | DAPO allows 0.28 upwards and 0.2 downwards, so that rare tokens can grow. |
# | the reference | $k_3$ in the loss, for each token | PPO for language models has $k_1$ in the reward, token by token; we subtract its sum from the answer's reward. DAPO and Dr. GRPO have no penalty, and a reward that checks the answer. |
# | updates for a batch | one, with which every ratio is 1 and nothing is clipped | We take two. |
#
# The PPO of the paper, and of stable-baselines3, fits the critic in the same loss as the policy. Ours fits it afterwards, just as for TRPO. Try `run("CartPole-v1", mine, method="ppo").describe()`, with `from trpo_lab import run`; [the trainer's page](../docs/trainer.md) has the settings.
#
# ### References
#
# - Schulman, Wolski, Dhariwal, Radford and Klimov (2017). [Proximal Policy Optimization Algorithms](https://arxiv.org/abs/1707.06347). Equation 7 is the clipped objective.
# - Wang, He and Tan (2019). [Truly Proximal Policy Optimization](https://arxiv.org/abs/1903.07940): clipping bounds neither the ratio nor the KL.
# - Schulman (2020). [Approximating KL Divergence](http://joschu.net/blog/kl-approx.html).
# - Shao et al. (2024). [DeepSeekMath](https://arxiv.org/abs/2402.03300). Equations 3 and 4 are GRPO's objective and its $k_3$.
# - Ziegler et al. (2019). [Fine-Tuning Language Models from Human Preferences](https://arxiv.org/abs/1909.08593).
# - Gao, Schulman and Hilton (2022). [Scaling Laws for Reward Model Overoptimization](https://arxiv.org/abs/2210.10760): the rise and fall of part 5, in real models.
# - Liu et al. (2025). [Understanding R1-Zero-Like Training](https://arxiv.org/abs/2503.20783), for Dr. GRPO; and Yu et al. (2025), [DAPO](https://arxiv.org/abs/2503.14476).
#
# ## Help, by symptom
#
# | what you see | what to do |
# |:--|:--|
# | "This cell waits for... of the first lesson" | Finish that notebook and save it, in the same folder as this notebook. |
# | "This cell waits for..." an exercise of this chapter | Write it, and run its cell. After a restart of the kernel, use *Run → Run All Above Selected Cell*. |
# | "Boolean value of Tensor with more than one value" | Python's `min` compares whole things. You want a choice for each entry. |
# | NaN for very rare actions | $e^{-1000}$ is 0 in floating point. Subtract the logarithms first. |
# | "The size of tensor a must match..." | A row's mean has lost its dimension. |
# | My curves differ from a friend's | Rounding differs between right answers, and training amplifies it. |

# %% [markdown] tags=["submit"]
# ## Hand in
#
# {{hand_in}}

# %% tags=["submit"]
from trpo_lab.cli import submit

submit()
