"""Whole runs: their files, checkpoints, resuming, and the commands round them."""

import json
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT, read_csv, untimed
from PIL import Image
from stand_ins import Probe
from torch import nn

from trpo_lab import LabError, evaluate, load_policy, resume, run
from trpo_lab.cli import main
from trpo_lab.parts import make_critic
from trpo_lab.rl.metrics import GLOSSARY
from trpo_lab.runs import checkpoint
from trpo_lab.settings import Settings

SMALL = {"n_envs": 4, "horizon": 64, "eval_episodes": 1, "progress": False}
QUICK = ["--solutions", "--n-envs", "4", "--horizon", "32", "--eval-episodes", "1"]


@pytest.mark.parametrize("fvp", ["autograd", "finite_diff"])
@pytest.mark.parametrize(("env", "goal"), [("CartPole-v1", 475), ("Pendulum-v1", -200)])
def test_the_defaults_solve_both_tasks(fns, env, goal, fvp):
    summary = run(env, fns, fvp=fvp, progress=False).summary
    assert summary["eval_return"] >= goal and summary["env_steps"] <= 100_000


def test_training_refuses_a_wrong_function(fns):
    with pytest.raises(LabError, match=r"(?s)did not start.*Exercise 5"):
        run("CartPole-v1", replace(fns, cg=lambda f_Ax, b, **options: b))


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        ("CartPole-v1", {}),
        ("Pendulum-v1", {}),
        ("Pendulum-v1", {"method": "first_order", "critic": "lbfgs"}),
        ("CartPole-v1", {"critic": "time", "fvp": "finite_diff"}),
        ("Pendulum-v1", {"use_sde": True, "sde_sample_freq": 5, "critic_target": "returns"}),
        ("CartPole-v1", {"critic": "lstm", "lstm_iters": 2}),
    ],
)
def test_two_and_two_iterations_equal_four(fns, tmp_path, env, changes):
    whole = run(env, fns, steps=1024, **SMALL, **changes)
    run(env, fns, steps=512, out=tmp_path, **SMALL, **changes)
    halves = resume(tmp_path, fns, steps=1024, progress=False)
    assert torch.equal(halves.policy.theta(), whole.policy.theta())
    assert repr(untimed(halves.history)) == repr(untimed(whole.history))
    assert np.array_equal(evaluate(load_policy(tmp_path), env, 2), evaluate(whole.policy, env, 2))


def test_a_run_resumes_after_ctrl_c_in_any_environment(fns, tmp_path):
    def interrupt(trainer, row):
        if row["iteration"] == 3:
            raise KeyboardInterrupt

    options = {"steps": 1280, "checkpoint_every": 2, "keep_snapshots": True, "fast_envs": False}
    with pytest.raises(KeyboardInterrupt):
        run("CartPole-v1", fns, out=tmp_path, callbacks=[interrupt], **SMALL, **options)
    assert len(checkpoint.read(tmp_path)["history"]) == 2
    resume(tmp_path, fns, progress=False)
    assert [row["iteration"] for row in read_csv(tmp_path / "progress.csv")] == list("12345")
    assert sorted(int(p.stem) for p in (tmp_path / "snapshots").iterdir()) == [0, 2, 4, 5]


def test_a_killed_run_resumes_to_the_same_end(fns, tmp_path):
    command = ["train", "Pendulum-v1", *QUICK, "--checkpoint-every", "1", "--out", str(tmp_path)]
    process = subprocess.Popen([sys.executable, "-m", "trpo_lab", *command, "--quiet"], cwd=ROOT)
    log = tmp_path / "progress.csv"
    while process.poll() is None and not (log.exists() and len(read_csv(log)) > 1):
        time.sleep(0.05)
    process.kill()
    process.wait()
    steps = 128 * (len(checkpoint.read(tmp_path)["history"]) + 2)
    assert main([*command, "--resume", "--steps", str(steps)]) == 0
    whole = run("Pendulum-v1", fns, steps=steps, **SMALL | {"horizon": 32})
    assert torch.equal(load_policy(tmp_path).theta(), whole.policy.theta())


def test_checkpoints_that_are_unsafe_damaged_or_newer_are_refused(fns, tmp_path):
    run("CartPole-v1", fns, steps=256, out=tmp_path, **SMALL)
    path = tmp_path / "checkpoint.npz"
    data, arrays = path.read_bytes(), dict(np.load(path))
    state = json.loads(arrays["state"].tobytes())
    for change, reason in [({"version": 3}, "newer"), ({"env": "os:Thing-v0"}, "Give it again")]:
        np.savez(
            path, **arrays | {"state": np.frombuffer(json.dumps(state | change).encode(), "B")}
        )
        with pytest.raises(LabError, match=reason):
            load_policy(path)
    for spoil in (
        lambda: np.savez(path, state=np.array([print])),
        lambda: path.write_bytes(data[:999]),
    ):
        spoil()
        with pytest.raises(LabError, match="damaged"):
            load_policy(path)


def cnn(shape, n_outputs):
    layers = nn.Conv2d(shape[0], 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.Dropout(), nn.Flatten()
    return nn.Sequential(*layers, nn.LazyLinear(n_outputs))


@pytest.mark.parametrize("fvp", ["autograd", "finite_diff"])
def test_a_small_cnn_learns_which_half_of_an_image_is_brighter(fns, tmp_path, fvp):
    def env():
        def reward(image, act):
            return act == (image[0, :2].sum() > image[0, 2:].sum())

        return Probe(obs_space=spaces.Box(0, 1, (1, 4, 4)), length=20, reward=reward)

    options = {"steps": 3072, "gamma": 0, "critic": "zero", "max_kl": 0.05, "eval_episodes": 10}
    done = run(env, fns, network=cnn, out=tmp_path, fvp=fvp, **SMALL | options)
    assert done.summary["eval_return"] > 16
    assert evaluate(load_policy(tmp_path, env, cnn), env, 10).mean() == done.summary["eval_return"]
    with pytest.raises(LabError, match="network of your own"):
        load_policy(tmp_path, env)
    with pytest.raises(LabError, match=r"to \(N, 2\)"):
        run(env, fns, network=lambda shape, n: nn.Flatten())


@pytest.mark.parametrize("critic", ["time", "linear", "adam", "lbfgs"])
def test_each_critic_fits_what_it_can_represent(critic):
    torch.manual_seed(0)
    obs, times = torch.randn(400, 2), torch.arange(400) % 100
    returns = 500 + 3.0 * times * (critic != "adam") + 50 * obs[:, 0] * (critic != "time")
    settings = Settings(critic=critic, critic_epochs=40)
    model = make_critic(2, settings, np.random.default_rng(0))
    for _ in range(8):
        model.fit(obs, times, returns, settings)
    assert (model.predict(obs, times) - returns).square().mean() < 0.02 * returns.var()


def test_a_common_offset_in_the_returns_does_not_change_the_shape_that_the_critic_learns():
    obs, times = torch.randn(400, 2, generator=torch.Generator().manual_seed(0)), torch.zeros(400)
    settings, predictions = Settings(critic_epochs=3), []
    for offset in (0, -500):
        torch.manual_seed(0)
        model = make_critic(2, settings, np.random.default_rng(0))
        model.fit(obs, times, offset + obs[:, 0], settings)
        predictions.append(model.predict(obs, times) - offset)
    assert predictions[0].std() > 0.05
    torch.testing.assert_close(*predictions, atol=0.03, rtol=0)


def test_callbacks_threads_device_and_episodes(fns):
    seen = []

    def stop(trainer, row):
        seen.append(torch.get_num_threads())
        return row["iteration"] == 2

    done = run("CartPole-v1", fns, callbacks=[stop], threads=2, **SMALL)
    assert seen == [2, 2] and torch.get_num_threads() == 1 and done.summary["eval_std"] == 0
    assert run("CartPole-v1", fns, steps=9, **SMALL | {"eval_episodes": 9}).summary["eval_std"] > 0
    with pytest.raises(LabError, match="device 'cuda:99' cannot be used"):
        run("CartPole-v1", fns, device="cuda:99")


def test_tensorboard_gets_what_the_log_has(fns, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    done = run("CartPole-v1", fns, steps=512, out=tmp_path, tensorboard=True, **SMALL)
    logged = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("kl")
    assert [event.value for event in logged] == pytest.approx([row["kl"] for row in done.history])


def test_train_evaluate_and_plot(tmp_path, capsys):
    out = tmp_path / "$run$"
    command = ["train", "CartPole-v1", *QUICK, "--steps", "384", "--out", str(out)]
    assert main(command) == 0
    summary = json.loads((out / "summary.json").read_bytes())
    assert {"eval_return", "env_steps", "train_seconds", "version"} <= set(summary)
    assert list(read_csv(out / "progress.csv")[0]) == [*GLOSSARY, "version"]
    assert Image.open(out / "curve.png").width > 500
    assert main(command) == main([*command, "--resume", "--gamma", "0.5"]) == 1
    errors = capsys.readouterr().err
    assert "holds a run" in errors and "This run has gamma = 0.99" in errors
    assert main(["evaluate", str(out), "--episodes", "1"]) == 0
    assert f"return {summary['eval_return']:.1f}" in capsys.readouterr().out
    assert main(["plot", str(out), "--out", str(tmp_path / "a.png")]) == 0
    assert Image.open(tmp_path / "a.png").width > 500


def test_a_recording_is_an_animation(fns, tmp_path, monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    run("CartPole-v1", fns, steps=256, out=tmp_path, **SMALL)
    assert (
        main(["evaluate", str(tmp_path), "--episodes", "1", "--record", str(tmp_path / "a.gif")])
        == 0
    )
    assert Image.open(tmp_path / "a.gif").n_frames > 5


def test_a_sweep_in_spawned_processes_equals_single_runs(fns, tmp_path):
    vary = ["--vary", "hidden=4,4x4", "--seeds", "0", "1", "--steps", "256", "--jobs", "1"]
    assert main(["sweep", "Pendulum-v1", *QUICK, *vary, "--out", str(tmp_path)]) == 0
    rows = read_csv(tmp_path / "sweep.csv")
    alone = run("Pendulum-v1", fns, hidden=(4, 4), seed=1, steps=256, **SMALL | {"horizon": 32})
    assert len(rows) == 4 and float(rows[3]["eval_return"]) == alone.summary["eval_return"]
    assert (tmp_path / "curves.png").exists()
