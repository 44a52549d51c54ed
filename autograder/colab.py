"""On Colab, the notebook on the screen lives in Google Drive, and is none of the kernel's files."""

import json
import os
import sys
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic

COPY = "from_colab.ipynb"
NOT_SEEN = (
    "On Colab, a command cannot see the notebook on your screen, only the hand-out's own copy. "
    "Use the notebook's last cell."
)


def in_notebook() -> bool:
    return "google.colab" in sys.modules


def in_command() -> bool:
    """In Colab's terminal, or after a `!`."""
    return "COLAB_RELEASE_TAG" in os.environ and not in_notebook()


def fetch_notebook(folder: Path) -> Path:
    """Ask the browser for the notebook as it is now, saved or not, and keep a copy in `folder`."""
    try:
        from google.colab import _message

        book = _message.blocking_request("get_ipynb", timeout_sec=120)["ipynb"]
    except Exception as error:  # Colab does not document this request, so anything may come of it
        raise LabError(
            "Colab did not hand over this notebook, so nothing was graded. Choose File > Download "
            "> Download .ipynb, and hand in that file, with any file of your own that it uses."
        ) from error
    write_atomic(folder / COPY, json.dumps(book))
    return folder / COPY


def download(path: Path) -> None:
    """Colab wipes its files when the session ends."""
    from google.colab import files

    print(f"Your browser now downloads {path.name}. If it does not, use the Files panel.")
    files.download(str(path))
