"""The commands train, evaluate, plot and sweep."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from trpo_lab.cli import options
from trpo_lab.cli.options import add_command, import_object
from trpo_lab.errors import LabError
from trpo_lab.files import unused

NETWORK_HELP = "a function (obs_shape, n_outputs) that builds the policy's torch module"


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train)
    parser.add_argument("env", metavar="ENV", help="a Gymnasium id, such as CartPole-v1")
    options.add_answers(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument("--resume", action="store_true", help="carry on the run in --out")
    parser.add_argument("--network", metavar="MODULE:NAME", help=NETWORK_HELP)
    parser.add_argument("--callback", metavar="MODULE:NAME", action="append", default=[])
    parser.add_argument("--tensorboard", action="store_true", help="log to DIR/tensorboard too")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    options.add_settings(parser)

    parser = add_command(commands, "evaluate", evaluate)
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, or a checkpoint")
    parser.add_argument("--episodes", type=options.positive, default=100, metavar="N")
    parser.add_argument("--record", type=Path, metavar="FILE.gif", help="save one episode too")
    parser.add_argument("--env", help="default: the one that it was trained on")
    parser.add_argument("--network", metavar="MODULE:NAME", help=NETWORK_HELP)

    parser = add_command(commands, "plot", plot)
    parser.add_argument("runs", type=Path, nargs="+", metavar="DIR")
    parser.add_argument("--out", type=Path, default=Path("curves.png"), metavar="FILE")

    parser = add_command(commands, "sweep", sweep)
    parser.add_argument("env", metavar="ENV")
    options.add_answers(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], metavar="N")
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

    return select(current(), args.answers, args.solutions)


def train(args: argparse.Namespace) -> None:
    """Check the six functions, then train with them."""
    from trpo_lab.homework.answers.load import functions_from
    from trpo_lab.presets import settings_for

    given = options.given_settings(args)
    settings = settings_for(args.env, **given)
    if args.resume and not args.out:
        raise LabError("--resume needs --out, the folder of the run.")
    answers = _answers(args)
    functions = functions_from(answers)
    if not args.quiet:
        for origin in dict.fromkeys(answer.origin for answer in answers.values()):
            print(f"Using {origin}: {', '.join(n for n in answers if answers[n].origin == origin)}")

    from trpo_lab.runs import checkpoint, launch

    out = args.out or unused(
        Path("runs", re.sub(r"[^\w.-]", "_", f"{args.env}-seed{settings.seed}"))
    )
    args.after_interrupt = f"To carry on, repeat the command with --out {out} --resume"
    common = {
        "network": import_object(args.network),
        "callbacks": [import_object(reference) for reference in args.callback],
        "progress": not args.quiet,
        "tensorboard": args.tensorboard,
    }
    if args.resume:
        saved = checkpoint.read(out)
        was = vars(settings_for(None, **saved["settings"])) | {"env": saved["env"] or args.env}
        for name, value in (given | {"env": args.env}).items():
            if name != "steps" and value != was[name]:
                raise LabError(f"This run has {name} = {was[name]}. Only --steps may change.")
        run = launch.resume(out, functions, steps=given.get("steps"), env=args.env, **common)
    elif (out / checkpoint.NAME).exists():
        raise LabError(f"{out} holds a run. Add --resume to carry it on, or choose a new folder.")
    else:
        run = launch.run(args.env, functions, out=out, **common, **given)
    print(f"{run.describe()} Curve: {out / 'curve.png'}")


def evaluate(args: argparse.Namespace) -> None:
    """Score a saved policy with its most likely actions, and record it if asked."""
    from trpo_lab.runs import checkpoint, evaluation

    network = import_object(args.network)
    env = checkpoint.env_of(checkpoint.read(args.run), args.env, network)
    policy = checkpoint.load_policy(args.run, env, network)
    returns = evaluation.evaluate(policy, env, args.episodes)
    print(f"{env}: return {returns.mean():.1f}, std {returns.std():.1f}, {len(returns)} episodes")
    if args.record:
        evaluation.record(policy, env, args.record)
        print(f"Recorded: {args.record}")


def plot(args: argparse.Namespace) -> None:
    """Compare runs in one figure. A folder of several runs becomes one line with a band."""
    from trpo_lab.figures.style import save_figure
    from trpo_lab.figures.training import learning_curves
    from trpo_lab.runs.log import read_history

    if args.out.suffix not in (".png", ".pdf", ".svg"):
        raise LabError("--out must end in .png, .pdf or .svg.")
    groups = {}
    for folder in args.runs:
        runs = [log.parent for log in sorted(folder.rglob("progress.csv"))] or [folder]
        groups[str(folder)] = [read_history(run) for run in runs]
    save_figure(learning_curves(groups, "Runs"), args.out)
    print(f"Saved: {args.out}")


def sweep(args: argparse.Namespace) -> int:
    """Train over several seeds and settings, on all cores."""
    from trpo_lab.runs.sweep import sweep as run_sweep

    grid = {}
    for item in args.vary:
        name, _, values = item.partition("=")
        name = name.replace("-", "_")
        grid[name] = list(dict.fromkeys(options.parse_setting(name, x) for x in values.split(",")))
    answers, settings = _answers(args), options.given_settings(args)
    if "seed" in grid or "seed" in settings:
        raise LabError("A sweep takes its seeds from --seeds.")
    rows = run_sweep(
        args.env, answers, grid, args.seeds, args.out, settings, args.jobs, args.cluster
    )
    for row in rows:
        point = ", ".join(f"{name}={row[name]}" for name in (*grid, "seed"))
        if "error" in row:
            print(f"{point}: {row['error']}", file=sys.stderr)
        else:
            print(f"{point}: return {row['eval_return']:.1f}")
    print(f"Table: {args.out / 'sweep.csv'}")
    return int(any("error" in row for row in rows))
