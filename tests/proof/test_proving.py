from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequant.analysis.proof import read_claims, selector_fault, split_selector
from sequant.engine.phases import briefs
from sequant.skills import default_skills
from sequant.stacks.runners import known_runners, unknown_dialect
from sequant.util.text import fenced
from tests.proof import projects
from tests.proof.projects import claims, judge, proofs, python_project, work, writes
from tests.support.sandbox import FIX, REJECT

SHELL_TEST = {"tests/add.sh": '. ./calc.sh\ntest "$(add 2 3)" = 5\n'}
MENDED = f"{FIX}\n{work(SHELL_TEST)}"


def test_an_invented_test_is_sent_back_and_claims_persist_across_rounds(box, github, agent):
    box.configure(proof=["sh", "{test}"])
    agent.script(
        {"qa.1": REJECT, "loop.1": claims("tests/add.sh"), "loop.2": "echo '# more' >> calc.sh; commit"},
        exec=f'{MENDED}\n{claims("tests/no.sh")}\necho "AC-2: PROOF $PWD/tests/add.sh"',
    )

    record = box.run(12).issue

    assert agent.calls == ["spec", "exec", "loop", "qa", "loop", "qa"]
    assert (record["status"], proofs(record)) == ("ready", ["proven", "proven"])
    assert "AC-1, tests/no.sh, " in agent.prompt("loop") and "AC-1: proven" in agent.prompt("qa")
    assert "✅ `tests/add.sh` fails without the change" in github.pull["body"]
    assert len(box.git("worktree", "list").splitlines()) == 2


@pytest.mark.heavy
def test_a_test_that_serves_several_criteria_is_shown_once_and_a_case_stands_alone(box, agent):
    python_project(box).commit({"bug.md": "".join(f"- [ ] AC-{n}: sum {n}\n" for n in range(1, 6))})
    table = (
        "import pytest\nfrom calc import add\n\n\n"
        "@pytest.mark.parametrize('b, total', [(3, 5), (0, 2)], ids=['a/b: 3', 'zero'])\n"
        "def test_add(b, total):\n    assert add(2, b) == total\n"
    )
    test = "tests/test_table.py::test_add"
    named = (test, f"./{test}", test, f"{test}[a/b: 3]", f"{test}[zero]")

    record = judge(box, work({"calc.py": projects.FIXED, "tests/test_table.py": table}, *named))

    assert proofs(record) == ["proven"] * 4 + ["holds"]
    shared = [criterion["sharedWith"] for criterion in record["criteria"]]
    assert shared == [["AC-2", "AC-3"], ["AC-1", "AC-3"], ["AC-1", "AC-2"], [], []]
    report = Path(record["report"]).read_text()
    assert "For 4 of 5 criteria (2 tests), the named test fails without the change" in report
    assert (
        "1 of 5 criteria (1 test), the named test does not show the change: it passes with or without it"
        in report
    )
    assert (report.count(f"`{test}`"), report.count("the same test as AC-1")) == (1, 2)
    assert "proven" not in report and "AC-3: the same test as AC-1" in agent.prompt("qa")


def test_a_name_that_the_base_lacks_makes_a_test_new_unless_that_is_the_bug(box):
    base = "import math\n\n\ndef root(a):\n    return math.squareroot(a)\n"
    head = base.replace("squareroot", "sqrt") + "\n\ndef half(a):\n    return a / 2\n"
    tests = "import more\n\n\ndef test_half():\n    assert more.half(4) == 2\n"
    tests += "\n\ndef test_root():\n    assert more.root(4) == 2\n"
    python_project(box).commit({"more.py": base})
    named = ("tests/test_more.py::test_half", "tests/test_more.py::test_root")

    record = judge(box, work({"more.py": head, "tests/test_more.py": tests}, *named))

    assert proofs(record) == ["new", "proven"]


def test_a_withdrawn_claim_is_reported(box, agent):
    box.configure(proof=["sh", "{test}"])
    agent.script(exec=f"{MENDED}\n{claims('tests/no.sh')}", loop=claims("none"))

    record = box.run("bug.md").issue

    assert (record["status"], proofs(record)) == ("ready", ["none", "none"])
    assert "withdrew tests/no.sh" in Path(record["report"]).read_text()


def test_a_selector_is_one_argument_and_no_shell_reads_it(box):
    box.configure(proof=["sh", "-c", 'echo "$#:$1" >> "$SANDBOX/ran"', "sh", "{test}"])
    selector = "a b; touch $SANDBOX/hacked $(id)"

    record = judge(box, f"{MENDED}\n{claims(selector, '--help')}")

    assert proofs(record) == ["holds", "failing"]
    assert (box.folder / "ran").read_text().splitlines() == [f"1:{selector}"] * 2


@pytest.mark.parametrize("proof", [["pytest"], ["sh", "-c", "pytest {test}"]])
def test_a_runner_without_a_safe_place_for_the_selector_is_refused(box, agent, proof):
    box.configure(proof=proof)

    result = box.run("bug.md")

    assert (result.code, agent.calls) == (2, []) and "run.proof" in result.err


def test_without_a_runner_no_proof_is_asked_for_or_tried(box, agent):
    box.configure(setup='echo >> "$SANDBOX/set-ups"')

    record = judge(box, f"{MENDED}\n{claims('tests/add.sh')}")

    assert (record["status"], proofs(record)) == ("ready", ["none", "none"])
    assert "PROOF" not in agent.prompt("exec") and (box.folder / "set-ups").read_text() == "\n"


def test_a_test_that_needs_a_build_is_not_proven_by_its_absence(box):
    box.commit({".gitignore": "/.sequant/\nbuilt\n"})
    box.configure(checks={"build": "touch built"}, proof=["sh", "{test}"])

    record = judge(box, f"{FIX}\n{work({'tests/built.sh': 'test -e built'}, 'tests/built.sh')}")

    assert proofs(record)[0] == "none" and "not in a fresh copy" in Path(record["report"]).read_text()


@pytest.mark.parametrize(
    ("exit_code", "output", "ran"),
    [
        (0, "test result: ok. 0 passed; 0 failed", "nothing"),
        (0, "test result: ok. 0 passed; 0 failed\ntest result: ok. 1 passed; 0 failed", "passed"),
        (0, "ok  \tcalc\t0.1s [no tests to run]", "nothing"),
        (1, "ok  \tcalc\t0.1s [no tests to run]\nFAIL\tcalc/half", "failed"),
        (0, "1 skipped in 0.01s", "nothing"),
        (2, "t.sh: 1: .: cannot open ./half.sh: No such file", "unloadable"),
    ],
)
def test_a_runner_behind_a_script_is_not_taken_at_its_exit_code_alone(exit_code, output, ran):
    assert unknown_dialect().read(exit_code, output) == ran


def test_a_test_is_not_proven_by_the_lack_of_its_own_fixture(box):
    box.configure(proof=["sh", "{test}"])
    files = {"tests/sum.sh": "test -e fixtures/sums", "fixtures/sums": ""}

    assert proofs(judge(box, f"{FIX}\n{work(files, 'tests/sum.sh')}"))[0] == "holds"


def test_the_base_runs_its_own_code_when_the_checkout_is_installed(box):
    python_project(box).commit({"src/calc.py": projects.BUGGY, "calc.py": ""})
    box.git("rm", "--quiet", "calc.py")
    box.git("commit", "--quiet", "--message", "Move")
    box.write({"src/calc.py": projects.FIXED})
    box.env["PYTHONPATH"] = str(box.root / "src")
    files = {"src/calc.py": projects.FIXED, projects.OLD: projects.FIX[projects.OLD]}

    assert proofs(judge(box, work(files, projects.SELECTOR)))[0] == "proven"


def test_no_flow_gets_a_failing_proof_or_a_weakened_test_past_delivery(box, github, agent):
    flow = """\
from sequant import flow

@flow
async def hasty(run, env):
    await env.run_phase("exec")
    await env.run_checks()
    await env.review()
    await env.open_pr()
"""
    box.write({".sequant/flows/hasty.py": flow})
    box.configure(proof=["sh", "{test}"])
    agent.script(exec=f"{writes({'.github/workflows/ci.yml': ''})}\n{MENDED}\n{claims('tests/no.sh')}")

    record = box.run(12, "--flow", "hasty").issue

    assert (record["status"], github.pull["draft"], len(record["doubts"])) == ("needs_review", True, 2)
    assert all(doubt in github.pull["body"] for doubt in record["doubts"])
    assert "ci.yml is changed" in agent.prompt("qa")


@pytest.mark.parametrize(
    ("line", "selector"),
    [
        ("AC-1: PROOF t.py::test_a[x y]", "t.py::test_a[x y]"),
        ("- **AC-1**: PROOF `t.py::test_a` (new)", "t.py::test_a"),
        ("`AC-1: PROOF t.py::test_a`", "t.py::test_a"),
        ("AC-1: PROOF none - it is prose", ""),
        ("AC-1: PROOF <selector>", None),
        ("AC-9: PROOF t.py", None),
        ("> AC-1: PROOF t.py", None),
        ("```\nAC-1: PROOF t.py\n```", None),
    ],
)
def test_claims_are_read_as_agents_write_them(line, selector):
    assert read_claims(f"Done.\n\n{line}\n", ["AC-1"]).get("AC-1") == selector


PIECES = [
    "AC-1",
    ": ",
    "PROOF",
    " ",
    "`",
    "**",
    "-",
    "@",
    "/",
    "..",
    "t.py",
    "::",
    " > ",
    "\n",
    "```",
    "none",
    "|",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join)


@given(TEXTS)
def test_no_claim_reaches_a_runner_as_an_option_or_an_outside_path(text):
    for selector in read_claims(f"AC-1: PROOF {text}", ["AC-1"]).values():
        assert selector in text
        if selector and not selector_fault(selector):
            assert not selector.startswith(("-", "@", "+")) and "\n" not in selector
            assert Path("/repo", split_selector(selector)[0]).resolve().is_relative_to("/repo")


@given(TEXTS)
def test_a_quoted_claim_is_no_claim(text):
    assert read_claims(f"It says:\n{fenced(f'AC-1: PROOF {text}')}", ["AC-1"]) == {}


@given(
    st.sampled_from([*(runner.dialect for runner in known_runners()), unknown_dialect()]),
    st.text(max_size=30),
)
def test_no_output_makes_a_failed_test_pass(dialect, text):
    passes = "1 passed\nRan 1 test\nTests: 1 passed\n Tests 1 passed\nok 1 - a\ntest result: ok. 1 passed"

    assert dialect.read(1, f"{text}\n{passes}") != "passed"


def test_what_every_run_tells_its_agents_stays_short():
    skills = sum(default_skills()[phase].stat().st_size for phase in ("spec", "exec", "qa"))
    texts = [text for name, text in vars(briefs).items() if name.isupper() and isinstance(text, str)]

    assert 5000 < skills + len("".join(texts).encode()) < 13_000
