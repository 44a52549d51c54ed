"""The worker's own clock. It counts in ticks, so a pause of the process costs nothing."""

import math
import os
import signal
import sys
import threading
from time import process_time, sleep
from types import FrameType

TIMED_OUT = 75  # the exit code
PATIENCE = 4  # clock time allowed, as a multiple of processor time: the machine may be busy
_TICK = 0.05


class Watchdog:
    def __init__(self, seconds: float) -> None:
        self.spent, self.limit, self.seconds = 0.0, math.inf, seconds
        threading.Thread(target=self._watch, args=[threading.get_ident()], daemon=True).start()

    def allow(self, seconds: float = math.inf) -> None:
        self.limit = self.spent + seconds

    def _watch(self, thread: int) -> None:
        before = process_time()
        while self.spent <= self.limit:
            if sys.platform != "win32":  # ends a loop in C, during which this thread cannot run
                signal.setitimer(signal.ITIMER_PROF, self.seconds + 2)
            sleep(_TICK)
            used, before = process_time() - before, process_time()
            if not _is_importing(sys._current_frames().get(thread)):
                self.spent += max(used, _TICK / PATIENCE)
        os._exit(TIMED_OUT)


def _is_importing(frame: FrameType | None) -> bool:
    """How long a library takes to import is no doing of the student's."""
    while frame and "__failures__" not in frame.f_globals:  # the mark of the student's code
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            return True
        frame = frame.f_back
    return False
