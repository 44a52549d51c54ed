"""Errors whose message is written for the user."""


class LabError(Exception):
    """Something that the user can mend. The message says what; a stack would add nothing."""

    def _render_traceback_(self) -> list[str]:
        # Jupyter shows these lines in place of the traceback.
        return str(self).splitlines()


class NotWrittenYet(LabError):
    """An exercise is still a stub."""


class CheckFailed(LabError):
    """An exercise is written, and wrong."""
