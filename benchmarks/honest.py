"""Honest notebooks, drawn at random from many ways to write an answer and to arrange its cells.

A notebook is given as its differences from the lesson: a cell's id, "start" or "end" leads to a
list of cells, and "files" to further files. A cell that starts with "md:" is text.
"""

import random
import textwrap
from collections.abc import Callable
from typing import Any

from solutions.variants import variants
from trpo_lab.functions import TRPO_NEEDS

Spec = dict[str, Any]
# In these, NAME is the exercise, CODE defines it, OTHER defines it as `inner_NAME`, and INDENTED
# is CODE within a block. A way is a list of cells, and perhaps a file's path and text.
WAYS: dict[str, tuple[Any, ...]] = {
    "plain": (["CODE"],),
    "alias": (["OTHER", "NAME = inner_NAME"],),
    "lambda": (["OTHER\nimport functools\nNAME = functools.wraps(inner_NAME)(lambda *a, **k: inner_NAME(*a, **k))"],),
    "partial": (["OTHER", "from functools import partial\nNAME = partial(inner_NAME)"],),
    "factory": (["def make_NAME():\nINDENTED\n    return NAME", "NAME = make_NAME()"],),
    "static": (["OTHER\nclass Box:\n    f = staticmethod(inner_NAME)\nNAME = Box().f"],),
    "table": (["OTHER\ntable = {}", "table['NAME'] = inner_NAME", "globals().update(table)"],),
    "if": (["if __name__ == '__main__':\nINDENTED"],),
    "try": (["try:\n    from absent_package import NAME\nexcept ImportError:\nINDENTED"],),
    "with": (["import warnings\nwith warnings.catch_warnings():\nINDENTED"],),
    "exec": (["text = r'''CODE'''\nexec(text)"],),
    "timed": (["%%time\nCODE"],),
    "captured": (["%%capture said\nCODE\nprint(1)"],),
    "shell": (["!echo hello\nlisted = !echo a\n%matplotlib inline\nCODE\nNAME?"],),
    "awaited": (["import asyncio\nOTHER\nawait asyncio.sleep(0.001)\nNAME = await asyncio.sleep(0, inner_NAME)"],),
    "last value": (["OTHER\ninner_NAME", "NAME = _"],),
    "indented": (["INDENTED"],),
    "counted": (["CODE\nNAME.calls = 0", "NAME.calls += 1"],),
    "written": (["%%writefile w_NAME.py\nimport numpy as np, torch\nCODE", "from w_NAME import NAME"],),
    "written and run": (["%%writefile r_NAME.py\nCODE", "%run -i r_NAME.py"],),
    "run": (["%run s_NAME"], "lab/s_NAME.py", "import numpy as np, torch\nCODE"),
    "star": (["from m_NAME import *"], "lab/m_NAME.py", "import numpy as np, torch\nCODE"),
    "path": (["import sys\nsys.path.append('../src')\nimport p_NAME\nNAME = p_NAME.inner_NAME"], "src/p_NAME.py", "import numpy as np, torch\nOTHER"),
    "package": (["from pkg.NAME import NAME"], "lab/pkg/NAME.py", "import numpy as np, torch\nCODE"),
    "data": (["OTHER\nimport json\nNAME = globals()[json.load(open('d_NAME.json'))]"], "lab/d_NAME.json", '"inner_NAME"'),
}  # fmt: skip
NOISE = [
    "1 / 0",
    "print(undefined)",
    "x = (",
    "import absent_package\nflag = 1",
    "raise SystemExit",
    "%%bash\nexit 1",
    "%timeit -n1 -r1 sum(range(9))",
    "md:A note to myself.",
    "display(torch.ones(2))",
    "import time; time.sleep(0.01)",
    "import matplotlib.pyplot as plt\nfig, (a, b, c) = plt.subplots(1, 3)\na.plot([1])\nplt.show()",
    "torch.manual_seed(3); torch.set_default_dtype(torch.float64)",
    "open('notes.txt', 'w').write('hello')",
    "assert False, 'not below here'\ndef NAME(*args, **options): return 0",
]
# What goes before the answer's cells, and what goes after its test.
HISTORIES: dict[str, Callable[[str], tuple[list[str], list[str]]]] = {
    "one try": lambda wrong: ([], []),
    "a wrong try first": lambda wrong: ([wrong, "test_once(NAME)"], []),
    "an experiment after": lambda wrong: ([], [wrong]),
    "the name reused": lambda wrong: ([], ["NAME = 3"]),
    "deleted": lambda wrong: ([], ["del NAME"]),
    "tested again": lambda wrong: ([], ["for _ in range(2):\n    test_once(NAME)"]),
}


def generated(count: int, seed: int) -> list[Spec]:
    """Each has six answers, of which one in six is wrong. The ways are dealt like cards."""
    rng, (right, wrong) = random.Random(seed), (variants(x, TRPO_NEEDS) for x in ("right", "wrong"))
    names = list(dict.fromkeys(variant.answer.exercise for variant in right))
    deck: list[str] = []

    def draw(pool: list[Any], name: str) -> str:
        return rng.choice(
            [v.source for v in pool if v.answer.exercise == name and "'''" not in v.source]
        )

    specs = []
    for number in range(count):
        spec: Spec = {"name": f"{seed}-{number}", "files": {}}
        for name in names:
            deck = deck or rng.sample(list(WAYS), len(WAYS))
            cells, *file = WAYS[deck.pop()]
            code = draw(wrong if rng.random() < 1 / 6 else right, name)
            before, after = rng.choice(list(HISTORIES.values()))(draw(wrong, name))
            spec[name] = [_filled(x, name, code) for x in (*before, *cells, rng.choice(NOISE))]
            spec[f"test_{name}"] = [_filled(x, name, code) for x in ("test_once(NAME)", *after)]
            if file:
                spec["files"][_filled(file[0], name, code)] = _filled(file[1], name, code)
        specs.append(spec)
    return specs


def _filled(text: str, name: str, code: str) -> str:
    other = code.replace(f"def {name}(", f"def inner_{name}(")
    text = text.replace("NAME", name).replace("INDENTED", textwrap.indent(code, "    "))
    return text.replace("OTHER", other).replace("CODE", code)
