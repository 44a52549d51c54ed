"""Workers that step environments, ranks that share a batch, and sweeps; and each of them killed."""

import json
import os
import sys
import threading
import time

import gymnasium as gym
import numpy as np
import psutil
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, python, read_csv, untimed, write
from stand_ins import Chatty, Probe

from trpo_lab import LabError, load_policy, resume, run
from trpo_lab.cli import main
from trpo_lab.runs import checkpoint

SMALL = {"n_envs": 5, "horizon": 24, "steps": 360, "eval_episodes": 1, "progress": False}
QUICK = ["--solutions", "--n-envs=5", "--horizon=24", "--eval-episodes=1"]
TORCHRUN = ["-m", "torch.distributed.run", "--nnodes=1", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
HERE = {"PYTHONPATH": str(ROOT)}
MINE = """
import os, pathlib, time
import gymnasium as gym

class Fragile(gym.Wrapper):
    def __init__(self, fate):
        super().__init__(gym.make("CartPole-v1"))
        self.fate = fate

    def step(self, action):
        if self.fate == "hangs":
            pathlib.Path(f"{os.getpid()}.pid").touch()
            time.sleep(600)
        if self.np_random_seed == int(self.fate):
            os._exit(9)
        return super().step(action)

def lose_a_rank(trainer, row):
    if trainer.share.rank == 1 and row["iteration"] == 2:
        os._exit(9)
"""


def workers():
    children = psutil.Process().children()
    return [p for p in children if p.status() != "zombie" and "import serve" in str(p.cmdline())]


@pytest.mark.parametrize("kind", ["an id", "an id registered here", "a function"])
def test_workers_give_the_result_of_one_process(fns, tmp_path, monkeypatch, kind):
    def nested():
        space = spaces.Dict(a=spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 1, (2,))]))
        return Chatty(obs_space=space, reward=lambda obs, act: act == obs["a"][0])

    spec = gym.envs.registration.EnvSpec("Here-v0", nested, max_episode_steps=2)
    monkeypatch.setitem(gym.registry, "Here-v0", spec)
    env = {"an id": "MountainCarContinuous-v0", "a function": nested}.get(kind, "Here-v0")
    runs = []
    for count in (1, 2):
        run(env, fns, workers=count, out=tmp_path / str(count), **SMALL)
        runs.append(resume(tmp_path / str(count), fns, env=env, steps=480, progress=False))
    assert torch.equal(runs[0].policy.theta(), runs[1].policy.theta())
    assert repr(untimed(runs[0].history)) == repr(untimed(runs[1].history)) and not workers()


def test_a_dead_worker_is_a_clear_error_and_the_run_resumes(fns, tmp_path):
    def kill(trainer, row):
        assert len(workers()) == 2
        workers()[1].kill()

    with pytest.raises(LabError, match="worker that steps the environments has died"):
        run("Acrobot-v1", fns, workers=2, callbacks=[kill], out=tmp_path, **SMALL)
    assert not workers() and len(resume(tmp_path, fns, progress=False).history) == 3


def test_what_goes_wrong_in_a_worker_is_told(fns):
    lock = threading.Lock()
    for env, reason in [
        (lambda: Probe(reward=lambda obs, act: 1 / 0), "(?s)failed in a worker.*ZeroDivision"),
        (lambda: 3, "must make a gymnasium.Env"),
        (lambda: lock and Probe(), "cannot be sent to the workers"),
    ]:
        with pytest.raises(LabError, match=reason):
            run(env, fns, workers=2, **SMALL)
        assert not workers()


@pytest.mark.parametrize("command", [["train", "--workers=2"], ["sweep", "--jobs=1", "--out=s"]])
def test_a_killed_command_leaves_no_process_though_they_hang(tmp_path, command):
    write(tmp_path, {"mine.py": MINE})
    args = [sys.executable, "-m", "trpo_lab", *command, "mine:Fragile", "--env-kwargs=fate=hangs"]
    process = psutil.Popen([*args, *QUICK], cwd=tmp_path, env=os.environ | HERE)
    while process.poll() is None and not list(tmp_path.glob("*.pid")):
        time.sleep(0.05)
    children = process.children(recursive=True)
    process.kill()
    process.wait()

    def running(child):
        try:
            return child.status() != "zombie"
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 60
    while any(map(running, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert children and not any(map(running, children))


@pytest.mark.slow
def test_a_killed_sweep_worker_loses_its_own_run_alone(tmp_path):
    write(tmp_path, {"mine.py": MINE})
    doomed = np.random.default_rng(0).integers(2**31)  # the seed of run 0's first environment
    options = [f"--env-kwargs=fate={doomed}", "--seeds", 0, "--seeds", 1, "--jobs=1", "--out=s"]
    vary = ["--steps=120", "--vary=gamma=0.5", "--vary=gamma=0.6"]
    command = ["-m", "trpo_lab", "sweep", "mine:Fragile", *QUICK, *options, *vary]
    output = python(*command, cwd=tmp_path, code=1, **HERE)
    rows = read_csv(tmp_path / "s/sweep.csv")
    told = [(row["gamma"], "was killed" in row["error"], bool(row["eval_return"])) for row in rows]
    assert told == [(gamma, lost, not lost) for gamma in ("0.5", "0.6") for lost in (True, False)]
    assert "Traceback" not in output


# On a whole batch the gradient of the critic's offset is rounding alone, which Adam magnifies.
CIRCLE = {"horizon": 50, "steps": 750, "critic_minibatch": 64}
VARIANTS = [
    ("Pendulum-v1", {"normalize_obs": True, "critic_minibatch": 32}),
    ("CartPole-v1", {"fvp": "finite_diff", "critic": "linear", "entropy_bonus": 0.1}),
    ("CartPole-v1", {"fisher_fraction": 0.001, "critic_minibatch": 2, "critic_epochs": 1}),
    ("Pendulum-v1", {"use_sde": True, "critic": "lstm", "lstm_iters": 2, "workers": 2}),
    ("CartPole-v1", {"method": "first_order", "minibatch": 40, "critic": "time"}),
    ("CartPole-v1", {"method": "ppo", "minibatch": 40, "epochs": 2, "critic": "time"}),
    ("CartPole-v1", {"method": "gradient", "critic": "lbfgs"}),
    ("PointCircle-v0", {"method": "lagrangian", "cost_limit": 5} | CIRCLE),
    ("PointCircle-v0", {"method": "cpo", "cost_limit": 20} | CIRCLE),
    ("Pendulum-v1", {"damping": 1e-3, "max_kl": 5.0, "steps": 120}),
]
RANKS = """
import json, os, pathlib, sys
from trpo_lab import load_functions, run
fns, found = load_functions(solutions=True), []
for i, (env, options) in enumerate(json.loads(sys.argv[1])):
    done = run(env, fns, **options)
    found.append([done.policy.theta().tolist(), done.history])
pathlib.Path(os.environ["RANK"]).write_text(json.dumps(found))
"""


@pytest.mark.slow
def test_two_ranks_on_unequal_parts_take_the_steps_of_one_process(fns, tmp_path):
    plans = [(env, SMALL | {"fast_envs": False, "cg_iters": 3} | x) for env, x in VARIANTS]
    write(tmp_path, {"ranks.py": RANKS})
    python(*TORCHRUN, "ranks.py", json.dumps(plans), cwd=tmp_path, **HERE)
    first, second = (json.loads((tmp_path / rank).read_bytes()) for rank in "01")
    for (env, options), (theta, history), other in zip(plans, first, second, strict=True):
        alone = run(env, fns, **options | {"workers": 1})
        assert theta == other[0] == pytest.approx(alone.policy.theta().tolist(), abs=1e-3), options
        for ours, theirs in zip(untimed(history), untimed(alone.history), strict=True):
            del ours["cg_curvatures"], theirs["cg_curvatures"]
            texts = [key for key, value in theirs.items() if isinstance(value, str)]
            assert all(ours.pop(text) == theirs.pop(text) for text in texts)
            assert ours == pytest.approx(theirs, rel=0.01, abs=1e-4, nan_ok=True), options
    assert any(row["backtracks"] for row in history)


@pytest.mark.slow
def test_a_lost_rank_stops_the_run_which_resumes_with_any_number(tmp_path):
    write(tmp_path, {"mine.py": MINE})
    train = ["train", "Pendulum-v1", *QUICK, "--checkpoint-every=1", f"--out={tmp_path / 'run'}"]
    command = [*TORCHRUN, "-m", "trpo_lab", *train, "--steps=480", "--critic=lstm", "--resume"]
    python(*command, "--callback=mine:lose_a_rank", cwd=tmp_path, code=1, **HERE)
    assert len(checkpoint.read(tmp_path / "run")["history"]) in (1, 2)
    assert python(*command, cwd=tmp_path, **HERE).count("Curve:") == 1
    assert main([*train, "--resume", "--steps=600"]) == 0
    assert [row["iteration"] for row in read_csv(tmp_path / "run/progress.csv")] == list("12345")
    assert load_policy(tmp_path / "run").theta().isfinite().all()
