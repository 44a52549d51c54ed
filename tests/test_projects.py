"""A student's own project: environments, networks and callbacks of their own, right and wrong."""

import io
import json
import sys
from dataclasses import replace

import gymnasium as gym
import nbformat
import numpy as np
import pytest
import scipy.stats
import torch
from gymnasium import spaces
from helpers import COURSE, grade, notebook, read_csv, write
from nbclient import NotebookClient
from PIL import Image
from stand_ins import Probe
from torch import nn

from autograder.course.release import handout_files
from benchmarks.methods import blind_cartpole
from trpo_lab import LabError, compare, evaluate, load_policy, record, resume, run
from trpo_lab.cli import main
from trpo_lab.figures.animation import fitted
from trpo_lab.figures.training import learning_curves
from trpo_lab.lesson import display, experiments
from trpo_lab.rl.observations import Encoder
from trpo_lab.runs import checkpoint
from trpo_lab.runs.comparison import bootstrap
from trpo_lab.runs.log import read_history

SMALL = {"n_envs": 2, "horizon": 16, "steps": 64, "eval_episodes": 1, "progress": False}
QUICK = ["--solutions", "--eval-episodes=1"]
BOX = spaces.Box(-1, 1, (1,))
ZERO = np.zeros(1, "f")
START, END = (ZERO, {}), (ZERO, 0.0, True, False, {})


def env_with(reset=START, step=END, **attributes):
    methods = {"reset": lambda self, seed=None, options=None: reset, "step": lambda self, a: step}
    both = {"action_space": BOX, "observation_space": BOX}
    return type("Mine", (gym.Env,), both | methods | attributes)


class OldReset(Probe):
    def reset(self):
        return ZERO


class Before(nn.Linear):
    def __init__(self, function, n_outputs):
        super().__init__(1, n_outputs)
        self.function = function

    def forward(self, obs):
        return super().forward(self.function(obs))


ONE = Probe()
WRONG = {
    "first observation that is NaN": {"env": env_with(reset=(ZERO * np.nan, {}))},
    "an observation that is NaN": {"env": env_with(step=(ZERO + np.inf, 0, True, False, {}))},
    "not take seed.*old Gym API": {"env": OldReset},
    r"not return \(observation, info\).*old Gym API": {"env": env_with(reset=ZERO)},
    "4 values.*old Gym API": {"env": env_with(step=(ZERO, 0.0, True, {}))},
    r"reset has shape \(2,\).*\(1,\)": {"env": env_with(reset=(np.zeros(2), {}))},
    r"step has shape \(\).*\(1,\)": {"env": env_with(step=(None, 0.0, True, False, {}))},
    r"\['a'\] from reset is missing": {"env": env_with(observation_space=spaces.Dict(a=BOX))},
    "reset is -1,": {"env": env_with((-1, {}), observation_space=spaces.Discrete(3))},
    "holds float": {"env": env_with(observation_space=spaces.Box(0, 9, (1,), np.uint8))},
    "one number as the reward": {"env": env_with(step=(ZERO, np.ones(2), True, False, {}))},
    "the reward, not None": {"env": env_with(step=(ZERO, None, True, False, {}))},
    "one number as truncated": {"env": env_with(step=(ZERO, 0, True, {}, {}))},
    "a dict as info": {"env": env_with(step=(ZERO, 0, True, False, 7))},
    "action_space must be set": {"env": env_with(action_space=2)},
    "function or class": {"env": ONE},
    "same environment each time": {"env": lambda: ONE},
    "it returned None": {"env": lambda: None},
    "not a vector": {"env": lambda: gym.make_vec("CartPole-v1")},
    "see its arguments": {"env": Probe, "env_kwargs": {"lenght": 3}},
    "unexpected keyword argument 'gg'": {"env": "Pendulum-v1", "env_kwargs": {"gg": 3}},
    "env_kwargs must be a dict": {"env_kwargs": [1]},
    "Cannot import 'absent'": {"env": "absent:Thing-v0"},
    "no preset 'Pendulm'": {"preset": "Pendulm"},
    "network must be a function": {"network": nn.Linear(1, 2)},
    r"function \(obs_shape, n_outputs\)": {"network": lambda shape: nn.Linear(1, 2)},
    "a function .* that builds": {"network": "cnn"},
    "network must build.*returned None": {"network": lambda shape, n: None},
    "it gave a tuple": {"network": lambda shape, n: nn.GRU(1, n)},
    "no parameter to train": {"network": lambda shape, n: nn.Linear(1, n).requires_grad_(False)},
    "twice.*finite_diff.*\n.*hardsigmoid": {
        "network": lambda _, n: nn.Sequential(nn.Linear(1, n), nn.Hardsigmoid())
    },
    r"given the shape \(1,\) it raised: TypeError": {"network": nn.Linear},
    "in float64": {"fvp": "finite_diff", "network": lambda _, n: Before(torch.Tensor.float, n)},
    "callbacks must be a list": {"callbacks": print},
    r"function of \(trainer, row\), not 3": {"callbacks": [3]},
    "callback must be a function": {"callbacks": [lambda row: None]},
}


@pytest.mark.parametrize("reason", WRONG)
def test_what_is_wrong_is_named(fns, reason):
    with pytest.raises(LabError, match=reason):
        run(functions=fns, **{"env": Probe} | SMALL | WRONG[reason])


@pytest.mark.parametrize(
    ("slip", "word"), [(nn.functional.dropout, "is random"), (lambda x: x.softmax(0), "mixes")]
)
def test_a_network_that_is_no_function_of_one_observation_is_pointed_out(fns, slip, word):
    with pytest.warns(UserWarning, match=word):
        run(Probe, fns, network=lambda shape, n: Before(slip, n), **SMALL)


def test_a_policy_for_another_task_is_refused(fns, tmp_path):
    done = run(Probe, fns, **SMALL)
    for call in (evaluate, lambda *args: record(*args, tmp_path / "a.gif")):
        for policy, env in ((done.policy, "CartPole-v1"), (done.policy, env_with()), (done, Probe)):
            with pytest.raises(LabError, match="policy"):
                call(policy, env)


@pytest.mark.parametrize("shape", [(6, 8), (6, 8, 1), (6, 8, 3), (6, 8, 4), (3, 6, 8), (4, 6, 8)])
def test_any_usual_picture_can_be_a_frame(shape):
    frame = fitted(np.full(shape, 0.2), 80)
    assert frame.size == (80, 60) and frame.getpixel((9, 9)) == (51, 51, 51)


@pytest.mark.parametrize("reward", [np.float32([2]), torch.tensor(2.0), np.array([[2]]), 2])
def test_any_single_number_will_do_as_a_reward(fns, reward):
    env = env_with(([0.0], {}), ([0.5], reward, np.array([True]), 0, {"text": "a", "list": [1]}))
    done = run(env, fns, **SMALL)
    assert done.history[0]["return"] == done.summary["eval_return"] == 2


@pytest.mark.parametrize(
    "options",
    [
        {"normalize_obs": True, "use_sde": True},
        {"critic": "lbfgs", "method": "first_order", "network": lambda s, n: nn.Linear(s[0], n)},
        {"critic": "lstm", "fvp": "finite_diff", "final_log_std": -1},
        {"critic": "time"},
    ],
)
def test_a_default_of_float64_does_no_harm(fns, tmp_path, options):
    torch.set_default_dtype(torch.float64)
    try:
        run("Pendulum-v1", fns, out=tmp_path, **SMALL, **options)
        done = resume(tmp_path, fns, steps=96, network=options.get("network"), progress=False)
    finally:
        torch.set_default_dtype(torch.float32)
    assert [row["outcome"] for row in done.history] == ["accepted"] * 3


def test_env_kwargs_keep_the_preset_and_are_saved(fns, tmp_path, capsys):
    done = run("Pendulum-v1", fns, env_kwargs={"g": 0.0}, out=tmp_path, **SMALL)
    score, policy = done.summary["eval_return"], load_policy(tmp_path)
    assert done.summary["settings"]["gamma"] == 0.97
    assert score == evaluate(policy, lambda: gym.make("Pendulum-v1", g=0.0), 1)[0]
    assert score == evaluate(policy, "Pendulum-v1", 1, env_kwargs={"g": 0.0})[0]
    assert score != evaluate(policy, "Pendulum-v1", 1)[0]
    gravities = []
    note = [lambda trainer, row: gravities.extend(trainer.collector.envs.get_attr("g"))]
    score = resume(tmp_path, fns, steps=96, callbacks=note, progress=False).summary["eval_return"]
    assert gravities == [0, 0] and main(["evaluate", str(tmp_path), "--episodes=1"]) == 0
    assert f"return {score:.1f}" in capsys.readouterr().out


def test_env_kwargs_that_cannot_be_saved_are_asked_for(fns, tmp_path):
    kwargs = {"reward": lambda obs, act: 2}
    run(Probe, fns, env_kwargs=kwargs, out=tmp_path, **SMALL)
    with pytest.raises(LabError, match="env_kwargs were not plain data"):
        resume(tmp_path, fns, env=Probe)
    assert resume(tmp_path, fns, env=Probe, env_kwargs=kwargs).summary["eval_return"] == 6


def test_a_function_for_a_known_task_gets_its_preset_or_a_word_of_it(fns, recwarn):
    def gamma(**options):
        done = run(lambda: gym.make("Pendulum-v1"), fns, **SMALL, **options)
        return done.summary["settings"]["gamma"]

    assert [gamma(preset=x) for x in ("Pendulum", "pendulum-v1", "none")] == [0.97, 0.97, 0.99]
    assert not recwarn.list
    with pytest.warns(UserWarning, match='preset="Pendulum"'):
        assert gamma() == 0.99


def test_a_deliberate_variation_trains_and_resumes_when_it_is_declared(fns, tmp_path):
    reverse = replace(fns, compute_kl=lambda old, new: fns.compute_kl(new, old))
    with pytest.raises(LabError, match="check=False"):
        run("Pendulum-v1", reverse, **SMALL)
    run("Pendulum-v1", reverse, check=False, out=tmp_path, **SMALL)
    done = resume(tmp_path, reverse, steps=96, progress=False)
    assert done.history[-1]["outcome"] == "accepted" and done.summary["checked"] is False


def test_info_and_a_callbacks_columns_reach_the_log_and_the_plots(fns, tmp_path):
    class Telling(Probe):
        def step(self, action):
            result = super().step(action)[:4]
            end = {"won": True, "episode": {"r": np.float32([7])}} if result[2] else {}
            return *result, {"height": [0, 0.25, 0.5][self.t - 1], "kl": 9, "=x": 1, **end}

    def note(trainer, row):
        row |= {"norm": trainer.policy.theta().norm(), "when": object(), "n": np.int64(3)}
        if row["iteration"] == 2:
            row["late"] = np.float32(1.5)
            raise KeyboardInterrupt

    out, options = tmp_path / "run", SMALL | {"checkpoint_every": 1, "steps": 96}
    with pytest.raises(KeyboardInterrupt):
        run(Telling, fns, out=out, callbacks=[note], **options)
    first, second = read_csv(out / "progress.csv")
    expected = {"height": 0.25, "won": 1, "episode/r": 7, "info_kl": 9, "'=x": 1, "n": 3}
    assert {name: float(first[name]) for name in expected} == expected
    assert (first["late"], second["late"]) == ("", "1.5") and float(first["kl"]) < 1
    resume(out, fns, env=Telling, callbacks=[note], progress=False)
    assert read_csv(out / "progress.csv")[0] | {"late": ""} == first
    panels = {ax.get_ylabel() for ax in learning_curves({"a": [read_history(out)]}, "").axes}
    assert {"height", "norm", "won"} < panels and "when" not in panels
    assert Image.open(out / "curve.png").height > 900
    plot = ["plot", str(out), f"--out={tmp_path / 'a.png'}", "--column=kl"]
    assert (main([*plot, "--column=norm"]), main([*plot, "--column=nrom"])) == (0, 1)


def test_the_bootstrap_is_scipys():
    x = np.random.default_rng(1).exponential(size=12)
    theirs = scipy.stats.bootstrap([x], np.mean, method="percentile", random_state=0)
    assert bootstrap(x) == pytest.approx((x.mean(), *theirs.confidence_interval), rel=0.03)
    assert np.isnan(bootstrap(x[:1])[1:]).all()


def test_compare_takes_any_environment_and_network(fns, tmp_path):
    variants = {
        "short": {},
        "long/own": {"env_kwargs": {"length": 5}, "network": lambda s, n: nn.Linear(s[0], n)},
    }
    done = compare(Probe, fns, variants, [3, 4], out=tmp_path, **SMALL)
    assert done.intervals() == {"short": (3, 3, 3), "long/own": (5, 5, 5)}
    assert done.differences("episode_length") == {"long/own": (2, 2, 2)}
    assert "+2 [+2, +2]" in repr(done) and len(done.plot("kl", "entropy").axes) == 2
    assert read_csv(tmp_path / "comparison.csv")[1]["variant"] == "long/own"
    paid = compare(Probe, fns, variants, [0], env_kwargs={"reward": lambda *_: 2}, **SMALL)
    assert paid.scores()["long/own"] == [10]
    alone = run(Probe, fns, seed=4, **SMALL).history
    assert done.histories["short"][1][-1]["entropy"] == alone[-1]["entropy"]
    assert len(experiments.compare(fns, Probe, variants, [0], **SMALL)["long/own"][0]) == 2
    assert list(experiments.compare(fns, Probe, {0.5: {"seed": 7}}, [0], seed=8, **SMALL)) == [0.5]
    with pytest.raises(LabError, match="Did you mean gamma"):
        compare(OldReset, fns, {"a": {}, "b": {"gama": 1}})  # before the first run could fail


class Painted(Probe):
    def render(self):
        return np.full((8, 12, 3), 60 * self.t, np.uint8) if self.render_mode else None


PICTURE = spaces.Box(0, 255, (6, 8, 3), np.uint8)


@pytest.mark.filterwarnings("ignore:Your environment is built on")
@pytest.mark.parametrize(
    "env",
    [
        Probe,
        lambda: Painted(),
        lambda: Probe(obs_space=spaces.Dict(eye=PICTURE, n=spaces.Discrete(2))),
        lambda: Probe(obs_space=spaces.Discrete(40)),
        blind_cartpole,
        "MountainCar-v0",
    ],
)
def test_any_run_has_a_video(fns, tmp_path, monkeypatch, env):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    done = run(env, fns, **SMALL)
    record(done.policy, env, str(tmp_path / "a.gif"))
    for gif in (tmp_path / "a.gif", io.BytesIO(display.result(done).data)):
        assert Image.open(gif).n_frames > 1
    with pytest.raises(LabError, match="exists"):
        record(done.policy, env, tmp_path / "a.gif")


def test_a_video_shows_what_the_environment_renders(fns, tmp_path):
    record(run(Painted, fns, **SMALL).policy, Painted, tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        greys = [gif.seek(t) or gif.convert("L").getpixel((0, 0)) for t in range(gif.n_frames)]
    assert greys == [0, 60, 120, 180]


@pytest.mark.parametrize("shape", [(6, 8, 3), (3, 6, 8), (6, 8, 1), (4, 84, 84)])
def test_images_are_prepared_as_sb3_prepares_them(shape):
    sb3 = pytest.importorskip("stable_baselines3.common.preprocessing")
    space = spaces.Box(0, 255, shape, np.uint8, seed=0)
    batch = np.array([space.sample(), space.sample()])
    first = batch if sb3.is_image_space_channels_first(space) else batch.transpose(0, 3, 1, 2)
    np.testing.assert_allclose(
        Encoder(space)(batch), sb3.preprocess_obs(torch.tensor(first), space)
    )
    np.testing.assert_array_equal(Encoder(space, images=False)(batch), batch)


class Eyes(nn.Module):
    def __init__(self, shapes, n_outputs):
        super().__init__()
        assert shapes == {"eye": (3, 6, 8), "side": (2,)}
        self.conv, self.last = nn.Conv2d(3, 2, 3), nn.LazyLinear(n_outputs)

    def forward(self, obs):
        assert obs["eye"].max() <= 1 and obs["side"].shape[1:] == (2,)
        return self.last(torch.cat([self.conv(obs["eye"]).mean((2, 3)), obs["side"]], dim=1))


def test_an_image_in_a_dict_keeps_its_shape_unless_the_network_wants_it_flat(fns, tmp_path):
    def env():
        space = spaces.Dict(eye=PICTURE, side=spaces.Discrete(2))
        return Probe(obs_space=space, length=10, reward=lambda obs, act: act == obs["side"])

    options = SMALL | {"steps": 640, "n_envs": 8, "gamma": 0, "max_kl": 0.1}
    assert run(env, fns, network=Eyes, out=tmp_path, **options).summary["eval_return"] == 10
    assert evaluate(load_policy(tmp_path, env, Eyes), env, 2).tolist() == [10, 10]
    with pytest.warns(UserWarning, match=r"gets \(146,\).*images=False"):
        run(env, fns, network=lambda shape, n: nn.Linear(shape[0], n), **SMALL)


def test_a_checkpoint_of_version_1_sees_images_as_it_was_trained_on_them(fns, tmp_path):
    def env():
        return Probe(obs_space=PICTURE)

    done = run(env, fns, images=False, out=tmp_path, **SMALL)
    arrays = dict(np.load(tmp_path / checkpoint.NAME))
    state = json.loads(arrays["state"].tobytes()) | {"version": 1}
    del state["settings"]["images"], state["asked"], state["env_kwargs"]
    arrays["state"] = np.frombuffer(json.dumps(state).encode(), "B")
    np.savez(tmp_path / checkpoint.NAME, **arrays)
    batch = np.random.default_rng(0).integers(256, size=(50, *PICTURE.shape))
    np.testing.assert_array_equal(load_policy(tmp_path, env).act(batch), done.policy.act(batch))


def transformer(shape, n_outputs):
    layer = nn.TransformerEncoderLayer(shape[1], 2, 8, batch_first=True)
    return nn.Sequential(layer, nn.Flatten(), nn.LazyLinear(n_outputs))


class Recurrent(nn.Module):
    def __init__(self, shape, n_outputs):
        super().__init__()
        self.lstm, self.last = nn.LSTM(shape[1], 4, batch_first=True), nn.Linear(4, n_outputs)

    def forward(self, obs):
        return self.last(self.lstm(obs)[0][:, -1])


@pytest.mark.parametrize("network", [transformer, Recurrent])
def test_both_products_agree_through_attention_and_recurrence(fns, network):
    def env():
        return Probe(BOX, spaces.Box(-1, 1, (3, 4)), reward=lambda obs, act: act[0] * obs[0, 0])

    exact, rough = (
        run(env, fns, network=network, fvp=fvp, cg_iters=2, **SMALL | {"steps": 32})
        for fvp in ("autograd", "finite_diff")
    )
    assert exact.history[0]["outcome"] == "accepted" and torch.backends.cuda.flash_sdp_enabled()
    torch.testing.assert_close(exact.policy.theta(), rough.policy.theta(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["beside:Beside-v0", "beside.py:Beside-v0", "beside:Probe"])
def test_an_environment_beside_the_command_is_found(tmp_path, monkeypatch, capsys, name):
    source = "import gymnasium\nfrom stand_ins import Probe\ngymnasium.register('Beside-v0', Probe)"
    monkeypatch.chdir(write(tmp_path, {"beside.py": source}))
    monkeypatch.setattr(sys, "path", sys.path.copy())
    assert main(["train", name, *QUICK, "--steps=64", "--env-kwargs=length=7", "--out=a"]) == 0
    assert main(["evaluate", "a", f"--env={name}", "--record=a.gif"]) == 0
    assert capsys.readouterr().out.count("return 7.0") == 2


def test_a_command_can_always_be_repeated_with_resume(tmp_path, capsys):
    command = ["train", "Pendulum-v1", *QUICK, f"--out={tmp_path}", "--resume", "--horizon=64"]
    command += ["--n-envs=8", "--hidden=4x4", '--env-kwargs={"g": 3}', "--preset=cartpole"]
    write(tmp_path, {".0123.partial": "killed as it saved for the first time"})
    assert [main([*command, f"--steps={steps}"]) for steps in (40, 40, 120, 120)] == [0] * 4
    assert len(read_csv(tmp_path / "progress.csv")) == 3
    for change in ("--horizon=63", "--preset=none", "--env-kwargs=max_episode_steps=9"):
        assert main([*command, change]) == 1 and "This run has" in capsys.readouterr().err


def test_a_log_file_gets_a_few_lines_and_no_bar(tmp_path, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    sizes = ["--n-envs=2", "--horizon=8", "--steps=400"]
    assert main(["train", "CartPole-v1", *QUICK, *sizes, f"--out={tmp_path}"]) == 0
    log = capsys.readouterr().err
    assert "\r" not in log and log.count("\n") == 10 and "batch 25 of 25" in log


@pytest.mark.parametrize(
    ("words", "reason"),
    [(["--vary=hidden"], "no values"), (["--vary=gamma=0.5", "--gamma=1"], "varied and set")],
)
def test_a_sweep_drops_no_value_in_silence(tmp_path, capsys, words, reason):
    assert main(["sweep", "CartPole-v1", *QUICK, *words, f"--out={tmp_path}"]) == 1
    assert reason in capsys.readouterr().err


@pytest.fixture
def with_project(tmp_path):
    """A course that has opted in, and its hand-out with the lesson done."""
    course = write(tmp_path / "c", {"course.toml": 'version = 1\nchapters = ["trpo", "project"]'})
    assert main(["release", str(tmp_path / "class/ann"), f"--course={course}"]) == 0
    (tmp_path / "class/ann.zip").unlink()
    return course, write(tmp_path / "class/ann", {"lab/trpo.ipynb": notebook()})


def test_work_on_a_project_costs_no_points(with_project, tmp_path):
    course, home = with_project
    text = (home / "lab/project.ipynb").read_text(encoding="utf-8")
    write(home, {"lab/project.ipynb": text.replace("50_000", "50_000_000")})
    row = grade(tmp_path / "class", tmp_path / "grades", f"--course={course}")["ann"]
    assert (row["total"], row["note"]) == ("100", "")
    assert "lab/project.ipynb" not in handout_files(COURSE)


@pytest.mark.slow
def test_the_project_notebook_runs_on_the_answers_in_the_lesson(with_project):
    home = with_project[1]
    book = nbformat.read(home / "lab/project.ipynb", 4)
    NotebookClient(book).execute(cwd=str(home / "lab"))
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    kinds = [kind for output in outputs for kind in output.get("data", {})]
    assert (kinds.count("image/png"), kinds.count("image/gif")) == (4, 1)
    assert not [output for output in outputs if output.get("name") == "stderr"]
