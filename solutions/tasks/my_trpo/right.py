"""Right answers to my_trpo, each written in a different way."""

import copy
import math

import gymnasium as gym
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical, Independent, Normal, kl_divergence
from torch.nn.utils import parameters_to_vector, vector_to_parameters


def _sizes(obs_space, act_space):
    discrete = isinstance(act_space, gym.spaces.Discrete)
    return obs_space.shape[0], int(act_space.n) if discrete else act_space.shape[0], discrete


def _floats(x):
    return torch.tensor(np.array(x), dtype=torch.float32)


def _mlp(sizes, activation):
    layers = []
    for n_in, n_out in zip(sizes, sizes[1:]):
        layers += [nn.Linear(n_in, n_out), activation()]
    return nn.Sequential(*layers[:-1])


class _Actor(nn.Module):
    def __init__(self, sizes, activation, discrete):
        super().__init__()
        self.net = _mlp(sizes, activation)
        self.log_std = None if discrete else nn.Parameter(torch.zeros(sizes[-1]))

    def forward(self, obs):
        out = self.net(obs)
        if self.log_std is None:
            return Categorical(logits=out)
        return Independent(Normal(out, self.log_std.exp()), 1)


class _Critic(nn.Module):
    def __init__(self, sizes, activation):
        super().__init__()
        self.net = _mlp([*sizes, 1], activation)

    def forward(self, obs):
        return self.net(obs).squeeze(-1)


def _call_with(module, theta, obs):
    named = dict(module.named_parameters())
    pieces = theta.split([p.numel() for p in named.values()])
    params = {name: piece.view_as(p) for (name, p), piece in zip(named.items(), pieces)}
    return torch.func.functional_call(module, params, (obs,))


def _play(env, policy, obs):
    with torch.no_grad():
        act = policy(_floats(obs)[None]).sample()[0]
    next_obs, reward, term, trunc, _ = env.step(act.numpy().copy() if act.ndim else act.item())
    return act, float(reward), np.array(next_obs), bool(term), bool(trunc)


def _rollout(env, policy, obs, steps):
    rows = []
    for _ in range(steps):
        act, reward, next_obs, term, trunc = _play(env, policy, obs)
        rows.append((obs, act, reward, next_obs, term, trunc))
        obs = np.array(env.reset()[0]) if term or trunc else next_obs
    seen, acts, rewards, nexts, terms, truncs = zip(*rows)
    batch = _floats(seen), torch.stack(acts), _floats(rewards), _floats(nexts)
    return (*batch, torch.tensor(terms), torch.tensor(truncs)), obs


def _fit_lbfgs(critic, obs, targets, steps):
    opt = torch.optim.LBFGS(critic.parameters(), max_iter=steps, line_search_fn="strong_wolfe")

    def closure():
        opt.zero_grad()
        loss = F.mse_loss(critic(obs), targets)
        loss.backward()
        return loss

    opt.step(closure)


def modules_and_adam(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    env = make_env()
    n_in, n_out, discrete = _sizes(env.observation_space, env.action_space)
    actor = _Actor([n_in, 64, 64, n_out], nn.Tanh, discrete)
    critic = _Critic([n_in, 64, 64], nn.Tanh)
    opt = torch.optim.Adam(critic.parameters(), lr=1e-2)
    current = np.array(env.reset()[0])
    for _ in range(iterations):
        (obs, acts, rewards, nexts, term, trunc), current = _rollout(
            env, actor, current, batch_size
        )
        with torch.no_grad():
            old, values = actor(obs), critic(obs)
            advs = fns.gae(rewards, values, critic(nexts), term, trunc, gamma, 0.95)
        targets = advs + values
        advs = (advs - advs.mean()) / (advs.std() + 1e-8)
        theta = fns.natural_step(
            fns,
            lambda p: fns.compute_surr_loss(old, _call_with(actor, p, obs), acts, advs),
            lambda p: fns.compute_kl(old, _call_with(actor, p, obs)),
            parameters_to_vector(actor.parameters()).detach(),
            max_kl,
        )
        vector_to_parameters(theta, actor.parameters())
        for _ in range(80):
            opt.zero_grad()
            F.mse_loss(critic(obs), targets).backward()
            opt.step()
    env.close()
    return actor, critic


def plain_tensors_env_list(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    envs = [make_env() for _ in range(4)]
    n_in, n_out, discrete = _sizes(envs[0].observation_space, envs[0].action_space)
    hidden = 16
    counts = [n_in * hidden, hidden, hidden * n_out, n_out, 0 if discrete else n_out]
    theta = torch.cat([torch.randn(counts[0]) / math.sqrt(n_in), torch.zeros(sum(counts[1:]))])
    weights = [torch.randn(n_in, 32), torch.zeros(32), torch.zeros(32), torch.zeros(())]
    opt = torch.optim.Adam([w.requires_grad_() for w in weights], lr=0.03)

    def dist(params, obs):
        w1, b1, w2, b2, log_std = params.split(counts)
        out = torch.tanh(obs @ w1.view(n_in, hidden) + b1) @ w2.view(hidden, n_out) + b2
        return Categorical(logits=out) if discrete else Independent(Normal(out, log_std.exp()), 1)

    def policy(obs):
        return dist(theta, obs)

    def value(obs):
        return torch.tanh(obs @ weights[0] + weights[1]) @ weights[2] + weights[3]

    current = [np.array(env.reset()[0]) for env in envs]
    steps = math.ceil(batch_size / len(envs))
    for _ in range(iterations):
        batches, current = zip(*(_rollout(e, policy, o, steps) for e, o in zip(envs, current)))
        obs, acts, rewards, nexts, term, trunc = (torch.stack(x, dim=1) for x in zip(*batches))

        @torch.no_grad()
        def advantages():
            return fns.gae(rewards, value(obs), value(nexts), term, trunc, gamma=gamma, lam=0.9)

        # The critic goes first, with targets that are refreshed as it learns.
        for _ in range(4):
            targets = advantages() + value(obs).detach()
            for _ in range(25):
                opt.zero_grad()
                (value(obs) - targets).square().mean().backward()
                opt.step()
        advs, states, taken = advantages().flatten(), obs.flatten(0, 1), acts.flatten(0, 1)
        old = policy(states)
        theta = fns.natural_step(
            fns,
            f_loss=lambda p: fns.compute_surr_loss(old, dist(p, states), taken, advs),
            f_kl=lambda p: fns.compute_kl(old, dist(p, states)),
            theta=theta,
            max_kl=max_kl,
        )
    for env in envs:
        env.close()
    return policy, value


def whole_episodes_monte_carlo(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    env = make_env()
    n_in, n_out, discrete = _sizes(env.observation_space, env.action_space)
    actor = _Actor([n_in, 32, n_out], nn.ReLU, discrete)
    critic = _Critic([n_in, 32], nn.ELU)
    for _ in range(iterations):
        seen, taken, returns = [], [], []
        while len(seen) < batch_size:
            state, rewards = np.array(env.reset()[0]), []
            # An episode that outlasts a whole batch is cut, as by a time limit.
            for _ in range(batch_size):
                seen.append(state)
                act, reward, state, term, trunc = _play(env, actor, state)
                taken.append(act)
                rewards.append(reward)
                if term or trunc:
                    break
            total = 0.0 if term else critic(_floats(state)[None]).item()
            backwards = []
            for reward in reversed(rewards):
                total = reward + gamma * total
                backwards.append(total)
            returns += backwards[::-1]
        obs, acts, returns = _floats(seen), torch.stack(taken), _floats(returns)
        with torch.no_grad():
            old, advs = actor(obs), returns - critic(obs)
        advs = advs - advs.mean()

        def f_loss(p):
            return fns.compute_surr_loss(old, _call_with(actor, p, obs), acts, advs)

        def f_kl(p):
            return fns.compute_kl(old, _call_with(actor, p, obs))

        def fisher(v):
            return fns.fvp_autograd(f_kl, theta, v, damping=1e-2)

        def barrier(p):
            return f_loss(p).item() if f_kl(p).item() <= max_kl else math.inf

        theta = parameters_to_vector(actor.parameters()).detach()
        g = torch.func.grad(f_loss)(theta)
        x = fns.cg(fisher, g)
        curvature = float(x @ fisher(x))
        if curvature > 0:
            dx = math.sqrt(2 * max_kl / curvature) * x
            theta = fns.linesearch(barrier, theta, dx, float(g @ dx))
            vector_to_parameters(theta, actor.parameters())
        _fit_lbfgs(critic, obs, returns, 25)
    env.close()
    return actor, critic


def vector_env_minibatches(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    envs = gym.vector.SyncVectorEnv([make_env] * 2)
    n_in, n_out, discrete = _sizes(envs.single_observation_space, envs.single_action_space)
    actor = _Actor([n_in, 32, 32, n_out], nn.Tanh, discrete)
    for layer, gain in zip(actor.net[::2], [2**0.5, 2**0.5, 0.01]):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    critic = _Critic([n_in, 64, 64], nn.ReLU)
    opt = torch.optim.AdamW(critic.parameters(), lr=3e-3)
    current = _floats(envs.reset()[0])
    ended = np.zeros(envs.num_envs, dtype=bool)
    for _ in range(iterations):
        rows, taken = [], 0
        while taken < batch_size:
            with torch.no_grad():
                act = actor(current).sample()
            after, reward, term, trunc, _ = envs.step(act.numpy().copy())
            after = _floats(after)
            # The step after an episode's end only resets, so it is left out.
            flags = [torch.tensor(x) for x in (term, trunc, ~ended)]
            rows.append((current, act, _floats(reward), after, *flags))
            taken += int((~ended).sum())
            current, ended = after, term | trunc
        obs, acts, rewards, nexts, term, trunc, real = map(torch.stack, zip(*rows))
        with torch.no_grad():
            values = critic(obs)
            advs = fns.gae(rewards, values, critic(nexts), term, trunc, gamma, lam=0.97)
            obs, acts, targets, advs = obs[real], acts[real], (advs + values)[real], advs[real]
            old = actor(obs)
        advs = (advs - advs.mean()) / (advs.std(unbiased=False) + 1e-6)
        theta = fns.natural_step(
            fns,
            lambda p: fns.compute_surr_loss(old, _call_with(actor, p, obs), acts, advs),
            lambda p: fns.compute_kl(old, _call_with(actor, p, obs)),
            parameters_to_vector(actor.parameters()).detach(),
            max_kl=max_kl,
            damping=0.1,
        )
        vector_to_parameters(theta, actor.parameters())
        for _ in range(15):
            for index in torch.randperm(len(obs)).chunk(4):
                opt.zero_grad()
                F.mse_loss(critic(obs[index]), targets[index]).backward()
                opt.step()
    envs.close()
    return actor.eval(), critic.eval()


def nothing_from_fns(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    env = make_env()
    n_in, n_out, discrete = _sizes(env.observation_space, env.action_space)
    actor = _Actor([n_in, 24, 24, n_out], nn.SiLU, discrete)
    critic = _Critic([n_in, 48], nn.Tanh)
    params = list(actor.parameters())

    def flat_grad(y, **options):
        return torch.cat([g.reshape(-1) for g in torch.autograd.grad(y, params, **options)])

    for _ in range(iterations):
        batch, _ = _rollout(env, actor, np.array(env.reset()[0]), batch_size)
        obs, acts, rewards, nexts, term, trunc = batch
        with torch.no_grad():
            values = critic(obs)
            errors = (rewards + gamma * critic(nexts) * ~term - values).tolist()
            old = copy.deepcopy(actor)(obs)
        ended = (term | trunc).tolist()
        for t in range(len(errors) - 2, -1, -1):
            if not ended[t]:
                errors[t] += gamma * 0.92 * errors[t + 1]
        advs = _floats(errors)
        _fit_lbfgs(critic, obs, values + advs, 20)
        advs = (advs - advs.mean()) / (advs.std() + 1e-8)

        def measure():
            new = actor(obs)
            ratio = (new.log_prob(acts) - old.log_prob(acts)).exp()
            return (ratio * advs).mean(), kl_divergence(old, new).mean()

        before, kl = measure()
        g = flat_grad(before, retain_graph=True)
        kl_grad = flat_grad(kl, create_graph=True)
        x, r, p = torch.zeros_like(g), g, g
        for _ in range(10):
            rr = r @ r
            if rr < 1e-10:
                break
            product = flat_grad(kl_grad @ p, retain_graph=True) + 0.05 * p
            alpha = rr / (p @ product)
            x, r = x + alpha * p, r - alpha * product
            p = r + (r @ r) / rr * p
        if not g @ x > 0:
            continue
        step = x * torch.sqrt(2 * max_kl / (g @ x))
        with torch.no_grad():
            start = parameters_to_vector(params)
            for k in range(12):
                vector_to_parameters(start + 0.7**k * step, params)
                after, kl = measure()
                if kl <= max_kl and after - before >= 0.1 * 0.7**k * (g @ step):
                    break
            else:
                vector_to_parameters(start, params)
    env.close()
    return actor, critic


class _RandomFeatureAgent:
    # The policy and the value are both linear in one set of fixed features.
    def __init__(self, n_in, n_out, discrete):
        self.projection, self.phase = torch.randn(n_in, 24), 2 * math.pi * torch.rand(24)
        self.width, self.n_out, self.discrete = n_in + 25, n_out, discrete
        self.theta = torch.zeros(self.width * n_out + (0 if discrete else n_out))
        self.coefs = torch.zeros(self.width)

    def features(self, obs):
        waves = torch.cos(obs @ self.projection + self.phase) / 24**0.5
        return torch.cat([obs, waves, torch.ones(len(obs), 1)], dim=1)

    def dist(self, theta, features):
        cut = self.width * self.n_out
        out = features @ theta[:cut].reshape(self.width, self.n_out)
        if self.discrete:
            return Categorical(logits=out)
        std = F.softplus(theta[cut:] + math.log(math.e - 1))
        return Independent(Normal(out, std.expand_as(out)), 1)

    def policy(self, obs):
        return self.dist(self.theta, self.features(obs))

    def value(self, obs):
        return self.features(obs) @ self.coefs


def least_squares_critic(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    with make_env() as env:
        agent = _RandomFeatureAgent(*_sizes(env.observation_space, env.action_space))
        current = np.array(env.reset()[0])
        for _ in range(iterations):
            batch, current = _rollout(env, agent.policy, current, batch_size)
            obs, acts, rewards, nexts, term, trunc = batch
            features = agent.features(obs)

            def advantages(lam):
                values, later = agent.value(obs), agent.value(nexts)
                return fns.gae(rewards, values, later, term, trunc, gamma, lam)

            # Ridge regression on the lambda-returns, repeated as they move.
            x = features.numpy().astype(np.float64)
            solver = np.linalg.solve(x.T @ x + 1e-3 * np.eye(agent.width), x.T)
            for _ in range(5):
                targets = advantages(0.8) + agent.value(obs)
                agent.coefs = _floats(solver @ targets.numpy())
            advs, old = advantages(0.5), agent.dist(agent.theta, features)
            old_log_probs = old.log_prob(acts)

            def f_loss(p):
                log_ratio = agent.dist(p, features).log_prob(acts) - old_log_probs
                return -(log_ratio.exp() * advs).mean()

            def f_kl(p):
                return fns.compute_kl(old, agent.dist(p, features))

            agent.theta = fns.natural_step(fns, f_loss, f_kl, agent.theta, max_kl, 1e-3)
    return agent.policy, agent.value
