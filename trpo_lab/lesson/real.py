"""The name by which notebooks of release 0.1.0 import `neural`."""

from trpo_lab.lesson.neural import *  # noqa: F403
