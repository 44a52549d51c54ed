"""Take the README's pictures of a diagnosis and of the class report, in Chromium."""

import shutil
import tempfile
from pathlib import Path

from nbclient import NotebookClient
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import sync_playwright

from benchmarks.written_class import read_class, write_class
from trpo_lab import kit
from trpo_lab.cli import main as trpo_lab

# Steepest descent. Only the check's output is shown.
WRONG_CG = """
import torch
from trpo_lab import test_once

def cg(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r = torch.zeros_like(b), b
    for _ in range(cg_iters):
        if r @ r <= residual_tol:
            break
        Ar = f_Ax(r)
        alpha = r @ r / (r @ Ar)
        x, r = x + alpha * r, r - alpha * Ar
    return x

test_once(cg)
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as driver:
        root, book = Path(name), new_notebook(cells=[new_code_cell(WRONG_CG)])
        NotebookClient(book, allow_errors=True).execute(cwd=str(kit.ROOT))
        exporter = HTMLExporter(exclude_input=True, exclude_output_prompt=True)
        (root / "check.html").write_text(exporter.from_notebook_node(book)[0], encoding="utf-8")
        write_class([x for x in read_class() if "copy_of" not in x][:40], root / "class")
        (root / "class" / "sent_a_pdf.pdf").write_bytes(b"%PDF-1.7")
        trpo_lab(["grade", str(root / "class"), "--out", str(root / "grades")])

        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        pictures = {"diagnosis": ("check.html", 630), "report": ("grades/report.html", 900)}
        for picture, (file, height) in pictures.items():
            page = browser.new_page(viewport={"width": 860, "height": height})
            page.route("http*://**", lambda route: route.abort())
            page.goto((root / file).as_uri())
            page.screenshot(path=kit.ROOT / "docs" / f"{picture}.png")


if __name__ == "__main__":
    main()
