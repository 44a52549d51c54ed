"""The commands train, evaluate, plot and sweep."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from trpo_lab.cli import options
from trpo_lab.cli.options import add_command
from trpo_lab.errors import LabError
from trpo_lab.files import is_empty, unused
from trpo_lab.rl.own_modules import import_object
from trpo_lab.settings import METHODS

MAY_CHANGE = ("steps", "workers")  # when a run is resumed
ENV_HELP = "a Gymnasium id, such as CartPole-v1; or module:Id-v0, or module:function"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("env", metavar="ENV", help=ENV_HELP)
    options.add_answers(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="carry on the run in --out")
    options.add_environment(parser)
    parser.add_argument("--callback", metavar="MODULE:NAME", action="append", default=[])
    parser.add_argument("--tensorboard", action="store_true", help="log to DIR/tensorboard too")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    options.add_settings(parser)

    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or a checkpoint")
    parser.add_argument("--episodes", type=options.positive, default=100, metavar="N")
    parser.add_argument("--record", type=Path, metavar="FILE.gif", help="save one episode too")
    parser.add_argument("--env", help="default: the one that it was trained on")
    options.add_environment(parser)

    parser = add_command(commands, "plot", plot)
    parser.add_argument("runs", type=Path, nargs="+", metavar="DIR")
    parser.add_argument("--out", type=Path, default=Path("curves.png"), metavar="FILE")
    text = "a column of progress.csv; may be repeated. Default: the return, and your own columns"
    parser.add_argument("--column", action="append", default=[], metavar="NAME", help=text)

    parser = add_command(commands, "sweep", sweep)
    parser.add_argument("env", metavar="ENV", help=ENV_HELP)
    options.add_answers(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--seeds", type=int, nargs="+", action="extend", metavar="N", help="default: 0 1 2"
    )
    options.add_environment(parser)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="NAME=A,B",
        help="values of a setting to try; may be repeated. Write layers as 64x64",
    )
    options.add_workers(parser)
    options.add_settings(parser)


def _answers(args: argparse.Namespace) -> dict[str, Any]:
    from trpo_lab.homework.answers.choose import select
    from trpo_lab.homework.assignment import current

    if not (args.answers or args.solutions):
        options.require_this_copy()
    return select(current(), args.answers, args.solutions)


def train(args: argparse.Namespace) -> None:
    """Check your functions, and then train with them."""
    from trpo_lab.homework.answers.load import functions_from
    from trpo_lab.presets import settings_for

    given = options.given_settings(args)
    settings = settings_for(args.env, preset=args.preset, **given)
    if args.resume and not args.out:
        raise LabError("--resume needs --out, the folder of the run.")
    answers = _answers(args)
    functions = functions_from(answers)

    from trpo_lab.runs import checkpoint, launch

    share = launch.this_share()
    leads = share.rank == 0
    if leads and not args.quiet:
        used = {n: answers[n].origin for n in METHODS[settings.method].needs if n in answers}
        for origin in dict.fromkeys(used.values()):
            print(f"Using {origin}: {', '.join(n for n in used if used[n] == origin)}")
    out = args.out or unused(
        Path("runs", re.sub(r"[^\w.-]", "_", f"{args.env}-seed{settings.seed}"))
    )
    args.after_interrupt = f"To carry on, repeat the command with --out {out} --resume"
    common: dict[str, Any] = {
        "env": args.env,
        "env_kwargs": options.env_kwargs(args),
        "network": import_object(args.network),
        "callbacks": [import_object(reference) for reference in args.callback],
        "progress": not args.quiet,
        "tensorboard": args.tensorboard,
    }
    resumes = leads and args.resume and not is_empty(out)
    if resumes:
        _require_the_same(checkpoint.read(out), args, given)
    elif leads and (out / checkpoint.NAME).exists():
        raise LabError(f"{out} holds a run. Add --resume to carry it on, or choose a new folder.")
    elif leads and args.resume:  # it was stopped before its first checkpoint
        print(f"Nothing has been saved in {out}, so the run starts from the beginning.")
    if share.gather(resumes)[0]:
        free: dict[str, Any] = {name: given.get(name) for name in MAY_CHANGE}
        run = launch.resume(out, functions, check=args.check, **free, **common)
    else:
        common |= {"out": out, "preset": args.preset, "check": args.check is None}
        run = launch.run(functions=functions, **common, **given)
    if leads:
        print(f"{run.describe()} Curve: {out / 'curve.png'}")


def _require_the_same(
    saved: dict[str, Any], args: argparse.Namespace, given: dict[str, Any]
) -> None:
    from trpo_lab.presets import preset_for, settings_for

    was = vars(settings_for(None, **saved["settings"])) | {"env": saved["env"] or args.env}
    # A run shorter than one batch has had its batch cut down from what was asked.
    cut = vars(settings_for(args.env, preset=args.preset, **given | {"steps": was["steps"]}))
    now = given | {"env": args.env}
    if args.preset and "preset" in saved["asked"]:
        now["preset"], was["preset"] = preset_for(None, args.preset), saved["asked"]["preset"]
    for name, value in now.items():
        same = was[name] in (value, cut.get(name, value)) or saved["asked"].get(name, ...) == value
        if not same and name not in MAY_CHANGE:
            raise LabError(
                f"This run has {name} = {was[name]}. Only --steps and --workers may change."
            )


def evaluate(args: argparse.Namespace) -> None:
    """Score or record a saved policy, with its likeliest actions."""
    from trpo_lab.rl.envs import name_of
    from trpo_lab.runs import checkpoint, evaluation

    network, kwargs = import_object(args.network), options.env_kwargs(args)
    env = checkpoint.env_of(checkpoint.read(args.run), args.env, network, kwargs)
    policy = checkpoint.load_policy(args.run, env, network, kwargs)
    returns, costs = evaluation.returns_and_costs(policy, env, args.episodes)
    score = f"return {returns.mean():.1f}, std {returns.std():.1f}"
    score += "" if costs is None else f", cost {costs.mean():.3g}"
    print(f"{name_of(env)}: {score}, {len(returns)} episodes")
    if args.record:
        evaluation.record(policy, env, args.record)
        print(f"Recorded: {args.record}")


def plot(args: argparse.Namespace) -> None:
    """Compare runs in one figure.

    A folder of several runs becomes one line with a band.
    """
    from trpo_lab.figures.style import save_figure
    from trpo_lab.figures.training import learning_curves
    from trpo_lab.runs.log import read_history

    if args.out.suffix not in (".png", ".pdf", ".svg"):
        raise LabError("--out must end in .png, .pdf or .svg.")
    groups = {}
    for folder in args.runs:
        runs = [log.parent for log in sorted(folder.rglob("progress.csv"))] or [folder]
        groups[str(folder)] = [read_history(run) for run in runs]
    save_figure(learning_curves(groups, "Runs", args.column), args.out)
    print(f"Saved: {args.out}")


def sweep(args: argparse.Namespace) -> int:
    """Train over several seeds and settings, on all cores."""
    from trpo_lab.runs.sweep import sweep as run_sweep

    answers, settings = _answers(args), options.given_settings(args)
    grid: dict[str, list[Any]] = {}
    for item in args.vary:
        name, _, texts = item.partition("=")
        name = name.strip().replace("-", "_")
        values = [options.parse_setting(name, x.strip()) for x in texts.split(",") if x.strip()]
        if not values:
            raise LabError(f"--vary {item} has no values. Write it like --vary max_kl=0.01,0.1")
        if name in settings:
            raise LabError(f"{name} is both varied and set. Put all its values in --vary.")
        grid[name] = list(dict.fromkeys([*grid.get(name, ()), *values]))
    if "seed" in grid or "seed" in settings:
        raise LabError("A sweep takes its seeds from --seeds.")
    rows = run_sweep(
        args.env,
        answers,
        grid,
        args.seeds or [0, 1, 2],
        args.out,
        settings,
        workers=args.jobs,
        cluster=args.cluster,
        network=args.network,
        env_kwargs=options.env_kwargs(args),
        preset=args.preset,
        check=args.check is None,
    )
    for row in rows:
        point = ", ".join(f"{name}={row[name]}" for name in (*grid, "seed"))
        if "error" in row:
            print(f"{point}: {row['error']}", file=sys.stderr)
        else:
            cost = f", cost {row['eval_cost']:.3g}" if "eval_cost" in row else ""
            print(f"{point}: return {row['eval_return']:.1f}{cost}")
    print(f"Table: {args.out / 'sweep.csv'}")
    return int(any("error" in row for row in rows))
