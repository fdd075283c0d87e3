"""Times commands against each other on a machine whose speed wanders.

On a shared host one command's time can vary by half from run to run, which hides a cost of 5%. So
the commands run at once but take turns, each stopped while another goes, and all meet the same
slow and fast moments. A command's time is the sum of its turns, with its start and finish.
"""

import os
import re
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TURN_SECONDS = 0.05


@dataclass
class Run:
    seconds: float
    cpu_seconds: float  # of all its threads, in user and kernel mode
    own_peak_megabytes: float  # without its children, and as of the last turn that it outlived
    messages: str


class Runner:
    """A command and its children, which are stopped together: a recorder gets no free time."""

    def __init__(self, command: list[str]) -> None:
        self.command = command
        self.messages = tempfile.TemporaryFile("w+")
        self.process: subprocess.Popen[bytes] | None = None
        self.seconds = 0.0
        self.own_peak_megabytes = 0.0
        self.result: Run | None = None

    def take_turn(self, turn_seconds: float = TURN_SECONDS) -> None:
        start = time.perf_counter()
        if self.process is None:
            self.process = subprocess.Popen(
                self.command, stdout=subprocess.DEVNULL, stderr=self.messages, process_group=0
            )
        pid = self.process.pid
        os.killpg(pid, signal.SIGCONT)
        with open(os.pidfd_open(pid)) as ending:
            has_ended = bool(select.select([ending], [], [], turn_seconds)[0])
        os.killpg(pid, signal.SIGSTOP)
        self.seconds += time.perf_counter() - start
        if has_ended:
            self.finish(pid)
        elif peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            self.own_peak_megabytes = int(peak[1]) * 1024 / 1e6

    def finish(self, pid: int) -> None:
        _, status, usage = os.wait4(pid, 0)
        self.messages.seek(0)
        text = self.messages.read()
        if status != 0:
            sys.exit(f"failed: {' '.join(self.command)}\n{text}")
        self.result = Run(self.seconds, usage.ru_utime + usage.ru_stime, self.own_peak_megabytes, text)


def pinned(program: list[str]) -> list[str]:
    """The CPUs of a guest are slowed apart from each other, so a program of one thread keeps to one."""
    return ["taskset", "-c", str(max(os.sched_getaffinity(0))), *program]


def run_in_turns(commands: list[list[str]], rounds: int, turn_seconds: float = TURN_SECONDS) -> list[list[Run]]:
    """The runs of each command. Each round is led by another."""
    runs: list[list[Run]] = [[] for _ in commands]
    for first in range(rounds):
        runners = [Runner(command) for command in commands]
        order = runners[first % len(runners) :] + runners[: first % len(runners)]
        while unfinished := [runner for runner in order if runner.result is None]:
            for runner in unfinished:
                runner.take_turn(turn_seconds)
        for its_runs, runner in zip(runs, runners):
            its_runs += [runner.result] if runner.result else []
    return runs


def ratios(values: list[float], plain: list[float]) -> tuple[float, float, float]:
    """The lower quartile, median and upper quartile of the rounds."""
    each = [value / base for value, base in zip(values, plain)]
    low, median, high = statistics.quantiles(each, method="inclusive")
    return low, median, high
