"""Every key of a class's quizzes, worked out again from the printed pages alone.

It uses NumPy and SciPy, and neither the checker nor the code that made the questions.
"""

import argparse
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch
from bs4 import BeautifulSoup
from scipy.optimize import brentq
from scipy.sparse.linalg import cg
from scipy.stats import entropy
from torch.distributions import Categorical

from benchmarks.written_class import read_class, write_class
from trpo_lab.cli import main as command

Rows = dict[str, Any]


def numbers(text: str) -> list[float]:
    for sign, plain in {"−": "-", "½": "0.5", "¼": "0.25", "⅛": "0.125"}.items():
        text = text.replace(sign, plain)
    return [float(x) for x in re.findall(r"-?\d+(?:\.\d+)?", text)]


def worked(title: str, n: list[float], rows: Rows, text: str) -> Any:
    """`n` are the numbers in the question's text, and `rows` those of its table."""
    F = np.diag(n[:2])
    match title:
        case "The surrogate":
            return -np.mean(rows["new probability"] / rows["old probability"] * rows["advantage"])
        case "One CG iteration":
            A, b = np.reshape(n[:4], (2, 2)), np.array(n[4:6])
            assert min(np.linalg.eigvalsh(A)) > 0
            x = cg(A, b, maxiter=1)[0]
            return [*x, *(b - A @ x)]
        case "A step's length":
            x = np.array(n[2:4])
            return x * brentq(lambda t: t * x @ F @ (t * x) / 2 - n[4], 0, 10)
        case "The line search":
            is_good = (rows["KL"] <= n[3]) & (n[0] - rows["loss"] >= n[2] * n[1] * rows["length"])
            return rows["length"][is_good][0]
        case "The natural gradient":
            return np.linalg.solve(F + n[2] * np.eye(2), n[3:5])
        case "A step's KL":
            return [d @ F @ d / 2 for d in (np.array(n[2:4]), np.array(n[2:4]) / 2)]
        case "Advantages":
            Q = rows["expected return after it"]
            return Q - np.average(Q, weights=rows["probability"])
        case "The Fisher matrix":  # as the KL's curvature
            p, slopes, h = rows["probability"], rows["slope of log π in θ"], 1e-5
            return sum(entropy(p, p * np.exp(t * slopes)) for t in (h, -h)) / h**2
        case "GAE":  # as the mean of the one-step and the two-step return
            r, later = rows["reward"], rows["next value"] * [1, "time limit" in text]
            one, two = r + later / 2, r[0] + r[1] / 2 + later[1] / 4
            return [(one[0] + two) / 2, one[1]] - rows["value"]
        case "Clipping":
            w, A = rows["probability ratio"], rows["advantage"]
            return -np.mean(A * np.where(A > 0, np.minimum(w, 1.2), np.maximum(w, 0.8)))
        case "The price of cost":
            first = np.clip(n[0] + n[1] * (n[3] - n[2]), 0, None)
            return [first, np.clip(first + n[1] * (n[4] - n[2]), 0, None)]
    raise AssertionError(title)


def is_right_answer(title: str, question: Any, answer: str) -> bool:
    cells = [[x.text for x in row.select("th, td")] for row in question.select("tr")]
    rows = {row[0]: np.array(numbers(" ".join(row[1:]))) for row in cells}
    text = question.p.text
    expected = np.ravel(worked(title, numbers(text), rows, text))
    return len(expected) == len(numbers(answer)) and np.allclose(expected, numbers(answer), 1e-4)


def trials(name: str, fn: Callable[..., Any]) -> Iterator[tuple[Any, Any]]:
    """What the function gives, and what it should."""
    rng, T = np.random.default_rng(0), torch.tensor
    M, (v, theta, advs) = rng.normal(size=(5, 5)), rng.normal(size=(3, 5))
    A, (p, q), acts = M @ M.T + np.eye(5), rng.dirichlet([1, 1, 1], (2, 5)), rng.integers(3, size=5)
    old, new, i = Categorical(T(p)), Categorical(T(q)), np.arange(5)

    def f(x: torch.Tensor) -> torch.Tensor:
        return x @ T(A) @ x / 2

    if name == "compute_surr_loss":
        yield fn(old, new, T(acts), T(advs)), -np.mean(q[i, acts] / p[i, acts] * advs)
    elif name == "compute_kl":
        yield fn(old, new), entropy(p, q, axis=1).mean()
    elif name == "fvp_finite_diff":
        yield fn(f, T(theta), T(A @ theta), T(v), damping=0.3), A @ v + 0.3 * v
    elif name == "fvp_autograd":
        yield fn(f, T(theta), T(v), damping=0.3), A @ v + 0.3 * v
    elif name == "cg":
        yield fn(lambda x: T(A) @ x, T(v), cg_iters=3), cg(A, v, maxiter=3)[0]
    else:  # a step along the gradient of |x|^2 / 2 is good enough up to 1.8 times x
        for length in (1.0, 5.0, 30.0):
            t = next(0.8**k for k in range(15) if 0.8**k * length <= 1.8)
            found = fn(lambda x: float(x @ x / 2), T(v), T(length * v), length * float(v @ v))
            yield found, (1 - t * length) * v


def works(name: str, lines: list[str], imports: str) -> bool:
    scope: dict[str, Any] = {"torch": torch}
    exec("\n".join([imports, *lines]), scope)
    return all(np.allclose(x.detach(), y, atol=1e-4) for x, y in trials(name, scope[name]))


def checked(out: Path, imports: dict[str, str]) -> Iterator[tuple[str, bool]]:
    """Each question's kind, and whether its key is right. `imports` are by student."""
    pages, keys = (
        BeautifulSoup((out / name).read_bytes(), "html.parser").select("section")
        for name in ("quiz.html", "key.html")
    )
    for page, key in zip(pages, keys, strict=True):
        assert page.select("header span")[-1].text in key.select("h2")[0].text
        answers, needs = key.select("li"), imports.get(page.select("h1")[0].text, "")
        if lines := [line.text for line in page.select("li")]:
            where, name, was = (x.text for x in answers.pop(0).select("b, code"))
            row, mended = int(numbers(where)[0]) - 1, list(lines)
            mended[row] = lines[row].removesuffix(lines[row].lstrip()) + was
            yield name, works(name, mended, needs) and not works(name, lines, needs)
        for question, answer in zip(page.select(".sums > div"), answers, strict=True):
            title = answer.text.partition(":")[0]
            yield title, is_right_answer(title, question, answer.select("b")[0].text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="keep the quizzes here")
    students, folder = read_class(), Path(tempfile.mkdtemp())
    out, start = parser.parse_args().out or folder / "quiz", perf_counter()
    command(["quiz", str(write_class(students, folder / "class")), "--out", str(out)])
    print(f"{perf_counter() - start:.0f} s")
    imports = {
        x["name"]: "\n".join(
            re.findall(r"(?m)^(?:import|from \S+ import) .*", "\n".join(x.values()))
        )
        for x in students
    }
    for (kind, is_right), count in sorted(Counter(checked(out, imports)).items()):
        print(f"{kind}: {count} {'right' if is_right else 'WRONG'}")


if __name__ == "__main__":
    main()
