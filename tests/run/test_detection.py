"""Set-up and checks that nobody configured."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.proof.projects import BUGGY, FIX, OLD, SELECTOR, TESTS, judge, proofs, python_project, work, writes
from tests.support.sandbox import CHECK

TEST = "from calc import add\n\ndef test_zero():\n    assert add(2, 0) == 2\n"


@pytest.fixture(autouse=True)
def unconfigured(box):
    del box.settings["run"]["checks"]
    box.configure()


def package(**scripts):
    return json.dumps({"scripts": scripts})


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        ({}, None, {}),
        ({"Makefile": "build:\n\ttrue\ntest: build\n\ttrue\n"}, None, {"test": "make test"}),
        ({"go.mod": ""}, "go mod download", {"vet": "go vet ./...", "test": "go test ./..."}),
        ({"Cargo.toml": "", "Makefile": "test:"}, "cargo fetch", {"test": "cargo test --workspace"}),
        ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, None, {}),
        (
            {"package.json": "\ufeff" + package(test="vitest", lint="eslint ."), "pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            {"lint": "pnpm run lint", "test": "pnpm run test"},
        ),
        (
            {
                "pyproject.toml": "[tool.ruff]",
                "uv.lock": 'name = "pytest"\nname = "ruff"',
                "tests/test_a.py": "",
            },
            "uv sync --frozen",
            {"lint": "uv run --no-sync ruff check .", "test": "uv run --no-sync python3 -m pytest -q"},
        ),
        (
            {"Cargo.toml": "", "package.json": package(test="jest"), "package-lock.json": ""},
            "npm ci --no-audit --no-fund && cargo fetch",
            {"node-test": "npm run test", "rust-test": "cargo test --workspace"},
        ),
    ],
)
def test_what_is_detected(box, files, setup, checks):
    box.write(files)

    plan = box.run("bug.md", "--dry-run").issue

    assert (plan["setup"], plan["checks"]) == (setup, checks)


def test_empty_settings_mean_none(box):
    box.write({"Cargo.toml": ""})
    box.configure(setup="", checks={})

    plan = box.run("bug.md", "--dry-run").issue

    assert (plan["setup"], plan["checks"]) == (None, {})


@pytest.mark.heavy
@pytest.mark.parametrize("folder", ["src", "packages/core"])
def test_checks_exercise_the_worktree_not_an_editable_install_of_the_checkout(box, agent, folder):
    module = f"{folder}/calc.py"
    box.commit(
        {"pyproject.toml": "", module: "def add(a, b):\n    return a - b\n", "tests/test_calc.py": TEST}
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.root / ".venv"], check=True)
    (site,) = box.root.glob(".venv/lib/*/site-packages")
    (site / "editable.pth").write_text(f"{box.root / folder}{os.linesep}{Path(pytest.__file__).parents[1]}")
    agent.script(exec=f"sed -i.old 's/-/*/' {module}; rm {module}.old; commit")

    error = box.run("bug.md").issue["error"]
    assert error["code"] == "checks_failed" and "tests/test_calc.py::test_zero" in error["message"]
    assert "assert 0 == 2" in agent.prompt("loop")


def test_doctor_says_when_an_empty_setup_leaves_a_detected_check_without_its_environment(box):
    box.configure(checks=None, setup="")
    box.commit({"requirements.txt": "flask\n", "tests/test_calc.py": TEST})

    assert "needs a .venv" in box.sequant("doctor").out


@pytest.mark.heavy
def test_the_tests_of_a_subfolder_catch_a_wrong_change_and_prove_a_right_one(box, agent):
    python_project(box)
    box.git("rm", "--quiet", "calc.py", OLD)
    box.commit(
        {
            "package.json": package(build="true"),
            "backend/pyproject.toml": "",
            "backend/calc.py": BUGGY,
            "backend/tests/api/test_calc.py": TESTS,
        }
    )
    right = {"backend/calc.py": FIX["calc.py"], "backend/tests/api/test_calc.py": FIX[OLD]}
    agent.script(
        exec=work({"backend/calc.py": BUGGY.replace("a - b", "a * b")}),
        loop=work(right, "backend/tests/api/test_calc.py::test_add", "tests/api/test_calc.py::test_double"),
    )

    record = box.run("bug.md", "--phases", "exec,qa").issue

    assert "assert 0 == 7" in agent.prompt("loop")
    assert (record["status"], proofs(record)) == ("ready", ["proven", "holds"])


def test_a_main_suite_that_is_not_run_rules_out_ready_until_the_user_sets_the_checks(box):
    box.commit({"package.json": package(build="true"), "Tests/CalcTests.swift": "", "Sources/Calc.swift": ""})

    result = box.run("bug.md", "--phases", "exec,qa")

    assert result.issue["status"] == "needs_review"
    assert "Tests/CalcTests.swift" in result.text
    assert "run.checks" in result.text

    box.configure(checks={"test": CHECK})

    assert box.run("bug.md", "--phases", "exec,qa").issue["status"] == "ready"


def test_a_type_check_under_another_name_catches_a_change(box):
    box.commit(
        {"package.json": json.dumps({"scripts": {"test": "sh calc.sh", "type-check": "test ! -e typo"}})}
    )

    assert judge(box, work({"typo": ""}))["error"]["code"] == "checks_failed"


def test_a_proof_in_the_commit_message_of_exec_counts(box):
    script = f"{writes(FIX)}\ngit commit -qam Fix -m 'AC-1: PROOF {SELECTOR}'"

    assert proofs(judge(python_project(box), script)) == ["proven", "none"]


def test_a_named_test_with_no_runner_says_how_to_turn_proof_on(box):
    box.configure(checks={"test": CHECK})

    record = judge(box, work({"test/calc.bats": ""}, "test/calc.bats"))

    assert proofs(record) == ["none", "none"]
    assert "set run.proof" in box.agent.prompt("qa")


def test_the_checkouts_environment_serves_in_the_sandbox_without_being_activated(box, agent, sandbox_works):
    box.commit({"calc.py": BUGGY, OLD: TESTS, ".gitignore": ".venv"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", box.root / ".venv"], check=True)
    (site,) = box.root.glob(".venv/lib/*/site-packages")
    (site / "pytest.py").write_text("print('1 passed')")
    box.configure(checks={"test": "python3 -m pytest && python3 -c 'import only_here'"})
    (site / "only_here.py").touch()
    box.confine()

    findings = box.sequant("doctor", "--checks", "--json").json["findings"]

    assert [it["level"] for it in findings if it["subject"] == "check test"] == ["ok"]


def test_no_round_is_paid_for_a_pytest_that_is_not_installed(box, agent):
    box.configure(checks={"test": f"{sys.executable} -S -m pytest"})

    error = box.run("bug.md").issue["error"]

    assert (error["code"], agent.calls) == ("check_cannot_start", ["spec", "exec"])
    assert "No module named pytest" in error["message"]
