"""What Sequant itself costs. Usage: python -m benchmarks.overhead [MEASURE...]. See docs/performance.md."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pexpect
import psutil

from sequant.store import Store
from tests.drivers.peers import APPROVAL, Peer
from tests.support.sandbox import BODY, CHECK, SEQUANT, Sandbox

HERE = Path(__file__).parent
AGENT = str(HERE / "agent.sh")
ROUNDS = 5


@contextlib.contextmanager
def project(issues):
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder))
        github = box.on_github()
        box.configure(command={"argv": [AGENT]})
        box.numbers = [str(number) for number in range(1, issues + 1)]
        for number in box.numbers:
            github.add_issue(int(number), "Work", BODY)
        try:
            yield box
        finally:
            box.close()


def seconds(box, *command, stdin=None):
    started = time.perf_counter()
    done = subprocess.run(command, cwd=box.root, env=box.env, input=stdin, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return time.perf_counter() - started


def batch(issues, bare=False):
    with project(issues) as box:
        if bare:
            took = seconds(
                box, "xargs", "-P3", "-n1", HERE / "bare.sh", AGENT, CHECK, stdin=" ".join(box.numbers)
            )
        else:
            took = seconds(box, SEQUANT, "run", *box.numbers)
        assert len(box.github.pulls) == issues
        return took


def in_turn(first, second, rounds=ROUNDS):
    """The ratio of the medians, with the two measured alternately."""
    pairs = [(first(), second()) for _ in range(rounds)]
    above, below = (statistics.median(times) for times in zip(*pairs, strict=True))
    return f"{above / below:.2f}x ({above * 1000:,.0f} ms over {below * 1000:,.0f} ms)"


def overhead():
    # A machine's speed drifts by more than the margin here, so each is held against its neighbour.
    ratios = [batch(20) / batch(20, bare=True) for _ in range(21)]
    low, middle, high = statistics.quantiles(ratios)
    yield "20 issues, over the bare script", f"{middle:.2f}x (half of the pairs gave {low:.2f} to {high:.2f})"


def scaling():
    yield (
        "Time for each of 200 issues, over that at 20",
        in_turn(lambda: batch(200) / 200, lambda: batch(20) / 20, 1),
    )


def sandbox():
    def one_issue(flag):
        with project(1) as box:
            return seconds(box, SEQUANT, "run", "1", flag)

    pairs = [(one_issue("--sandbox"), one_issue("--no-sandbox")) for _ in range(21)]
    ratio = statistics.median(inside / outside for inside, outside in pairs)
    added = statistics.median(inside - outside for inside, outside in pairs)
    yield "An issue of three calls and one check, sandboxed over not", f"{ratio:.2f}x ({added:.2f} s more)"


def first_call():
    def wait(issues):
        with project(issues) as box:
            os.mkfifo(called := box.folder / "called")
            started = time.perf_counter()
            box.start("run", *box.numbers, env={"BENCH_FIRST": f"echo > {called}; sleep 60"})
            called.read_text()
            return time.perf_counter() - started

    yield "Time to the first agent call, 50 issues over 1", in_turn(lambda: wait(50), lambda: wait(1))


def instructions():
    with project(0) as box:
        box.configure(command=box.agent.options)
        seconds(box, SEQUANT, "run", "bug.md")
        size = sum(len(box.agent.prompt(phase).encode()) for phase in ("spec", "exec", "qa"))
    yield "Whole prompts of spec, exec and qa for a small issue", f"{size:,} bytes"


def status():
    with project(1) as box:
        seconds(box, SEQUANT, "run", "1")
        store = Store(box.root / ".git")
        run = store.latest("1")
        for stored in (1, 2000):
            names = (str(number) for number in range(2, stored + 1))
            store.save_runs(replace(run, id=n, issue=n, record=replace(run.record, issue=n)) for n in names)
            ratio = in_turn(
                lambda: seconds(box, SEQUANT, "status", "--json"),
                lambda: seconds(box, sys.executable, "-S", "-c", "import json, sqlite3, argparse"),
                21,
            )
            yield f"status --json with {stored:,} stored, over a bare Python", ratio


def memory():
    def peak(box, **env):
        _, code, usage = os.wait4(box.start("run", "1", env=env).pid, 0)
        assert code == 0
        return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)

    with project(1) as box:
        plain = peak(
            box, BENCH_FIRST='[ "$SEQUANT_PHASE" != qa ] || yes "a line of chatter" | head -c 200000000'
        )
    yield "Peak memory with 200 MB of agent output", f"{plain:.0f} MB"
    with project(1) as box:
        peer = Peer(box.folder / "peer")
        peer.script(qa=f"[say('a line of chatter\\n' * 55) for _ in range(202_021)]; say({APPROVAL!r})")
        box.configure(agent="acp", acp=peer.options)
        streamed = peak(box)
    yield "The same through ACP, in pieces of 1 kB, over that", f"{streamed / plain:.2f}x ({streamed:.0f} MB)"


def idle():
    def watch(terminal, span):
        terminal.expect(pexpect.TIMEOUT, timeout=span)
        return sum(psutil.Process(terminal.pid).cpu_times()[:2]), time.perf_counter()

    with project(10) as box:
        env = box.env | {"TERM": "xterm-256color", "BENCH_FIRST": "sleep 600"}
        terminal = pexpect.spawn(SEQUANT, ["run", *box.numbers, "--concurrency", "10"], cwd=box.root, env=env)
        (cpu_before, before), (cpu_after, after) = watch(terminal, 5), watch(terminal, 20)
    yield (
        "CPU while 10 agents sleep, board on",
        f"{(cpu_after - cpu_before) / (after - before):.1%} of a core",
    )


MEASURES = (overhead, scaling, sandbox, first_call, instructions, status, memory, idle)

if __name__ == "__main__":
    for measure in (measure for measure in MEASURES if measure.__name__ in sys.argv[1:] or not sys.argv[1:]):
        for name, figure in measure():
            print(f"{name:<58} {figure}", flush=True)
