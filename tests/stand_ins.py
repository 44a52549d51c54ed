"""Environments for tests. A worker process imports this file, so it imports little."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Probe(gym.Env):
    """Observes [step number], and remembers the actions that it is given."""

    def __init__(self, act_space=None, obs_space=None, length=3, ends="terminated", reward=None):
        self.action_space = act_space or spaces.Discrete(2)
        self.observation_space = obs_space or spaces.Box(-np.inf, np.inf, (1,))
        self.counts = obs_space is None
        self.length, self.ends, self.reward, self.actions = length, ends, reward, []

    def look(self):
        self.last = np.float32([self.t]) if self.counts else self.observation_space.sample()
        return self.last

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.t = 0
        return self.look(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.actions.append(action)
        reward = self.reward(self.last, action) if self.reward else 1.0
        self.t += 1
        over = self.t >= self.length
        ends = over and self.ends == "terminated", over and self.ends == "truncated"
        return self.look(), float(reward), *ends, {}


class Chatty(Probe):
    def step(self, action):
        print("a line that must not get into the pipe")
        return *super().step(action)[:4], {"rare": 1.5} if action else {}
