r"""The return from step $t$ on is $G_t = r_t + \gamma r_{t+1} + \gamma^2 r_{t+2} + \dots$"""

# The docstring above is Markdown, which students see over the exercise.
# To assign this, copy it to discounted_returns.py: a file has the name of its function.
# Files whose names begin with _ are passed over.
import torch

# Or one number, for all or nothing. Nothing is earned unless the core cases pass.
POINTS = {"core": 6, "edges": 2, "conventions": 2}


# Students get the signature and the docstring, which is the contract. The rest is your answer.
def discounted_returns(rewards: torch.Tensor, gamma: float = 0.99) -> torch.Tensor:
    """G_t for each step of one episode, with the shape (T,) and the dtype of `rewards`."""
    returns, later = torch.zeros_like(rewards), 0.0
    for t in reversed(range(len(rewards))):
        returns[t] = later = rewards[t] + gamma * later
    return returns


# Each case is a title, the arguments and, unless it is "core", its part. Put the smallest first.
# Draw the numbers from rng: the hidden cases are these, drawn again from your secret.
def cases(rng):
    for steps in (3, 8):
        rewards = torch.tensor(rng.uniform(1, 5, steps).round(1))
        yield f"{steps} steps", {"rewards": rewards, "gamma": rng.uniform(0.5, 0.9)}
    yield "the default gamma", {"rewards": rewards}, "edges"
    yield "gamma = 0", {"rewards": rewards, "gamma": 0.0}, "edges"


def undiscounted(rewards, gamma=0.99):
    """A late reward counts for as much as an early one."""
    return rewards.flip(0).cumsum(0).flip(0)


MISTAKES = [undiscounted]  # optional: whoever acts like one of these is told its docstring
