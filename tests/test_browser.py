"""The lesson's slider and links, in a real browser."""

import nbformat
import pytest
from browser import chromium, command, jupyter_lab, kernel
from helpers import COURSE, notebook, write
from nbconvert import HTMLExporter

from autograder.course.release import handout_files


def slide(page, key):
    """Press a key on the slider. Returns the label and the picture that are then on show."""
    page.locator("input[type=range]").press(key)
    frame = page.locator(".frame:visible")
    return frame.inner_text().strip(), frame.locator("img").get_attribute("src")


@pytest.mark.slow
def test_the_slider_works_after_a_reload_without_a_kernel_and_in_an_export(tmp_path):
    book = notebook()
    wanted = {"setup", "imports", "compute_surr_loss", "compute_kl"}
    book["cells"] = [c for c in book["cells"] if c["id"] in wanted or "show.slider" in c["source"]]
    book["cells"] += [c for c in notebook()["cells"] if "(../trpo_lab/step.py)" in c["source"]]
    home = write(tmp_path / "handout", handout_files(COURSE) | {"lab/trpo.ipynb": book})
    with jupyter_lab(home, tmp_path / "jupyter") as address, chromium() as page:
        page.goto(address)
        kernel(page, "session.kernel.info")
        command(page, "notebook:run-all-cells")
        first, last = slide(page, "Home"), slide(page, "End")
        assert (first[0], last[0]) == ("δ = 0.001", "δ = 0.1") and first[1] != last[1]
        command(page, "docmanager:save")

        page.reload()
        kernel(page, "shutdown()")
        assert (slide(page, "Home"), slide(page, "End")) == (first, last)
        page.get_by_role("link", name="trpo_lab/step.py").click()
        page.get_by_text("One TRPO update").wait_for()

        export = HTMLExporter().from_notebook_node(nbformat.read(home / "lab/trpo.ipynb", 4))[0]
        page.route("http*://**", lambda route: route.abort())
        page.goto((write(tmp_path, {"export.html": export}) / "export.html").as_uri())
        assert (slide(page, "Home"), slide(page, "End")) == (first, last)
