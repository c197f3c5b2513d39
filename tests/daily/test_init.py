import json
import shutil

import json5
import jsonschema
import pexpect
import pytest

from sequant.skills import default_skills
from tests.support.sandbox import SEQUANT

SETTINGS, SCHEMA = ".sequant/settings.json", ".sequant/settings.schema.json"


@pytest.fixture
def fresh(box):
    """A Node project with no settings, on a machine with no agent."""
    shutil.rmtree(box.root / ".sequant")
    box.commit({".gitignore": "", "package.json": json.dumps({"scripts": {"test": "node --test"}})})
    (programs := box.folder / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    box.env["PATH"] = str(programs)
    return box


def read(box, place):
    return json5.loads((box.root / place).read_text())


def test_init_writes_settings_that_load_and_fit_their_schema_with_every_comment_switched_on(fresh):
    result = fresh.sequant("init", "--yes")

    assert result.code == 0 and "test: npm run test" in result.out and "none is installed" in result.out
    assert read(fresh, SETTINGS) == {"$schema": "./settings.schema.json", "run": {"agent": "claude-code"}}
    fresh.write({SETTINGS: (fresh.root / SETTINGS).read_text().replace('// "', '"')})
    assert read(fresh, SETTINGS)["sandbox"] == {"enabled": True} and "bubblewrap is not" in result.out
    schema = json.loads((fresh.root / SCHEMA).read_text())
    jsonschema.validate(read(fresh, SETTINGS), schema)
    jsonschema.validate({"run": {"codex": {"networkAccess": False}}, "profiles": {"a": {"with": {}}}}, schema)
    for wrong in (
        {"run": {"agnet": "x"}},
        {"run": {"timeout": "1"}},
        {"run": {"codex": {"sandboxMode": "x"}}},
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema)
    findings = {f["subject"]: f["detail"] for f in fresh.sequant("doctor", "--json").json["findings"]}
    assert (findings["settings"], findings["checks"]) == (SETTINGS, "npm run test (configured)")


def test_init_says_where_the_work_will_end(fresh):
    fresh.git("remote", "add", "own", "http://127.0.0.1:3000/acme/calc.git")
    assert "runs end at a branch" in (said := fresh.sequant("init", "--yes").out) and "forge.kind" in said

    fresh.git("remote", "set-url", "own", "git@github.com:acme/calc.git")
    assert "forge   acme/calc on github.com" in fresh.sequant("init", "--yes").out


def test_init_never_overwrites(fresh):
    mine = {SETTINGS: "{} // mine", SCHEMA: "mine", ".claude/skills/qa/SKILL.md": "mine"}
    mine |= {".agents/skills/spec/SKILL.md": "mine", ".gitignore": ".sequant/"}
    fresh.write(mine)

    result = fresh.sequant("init", "--skills", "--agent", "codex")

    assert result.code == 0 and result.out.count("kept ") == 4
    assert {place: (fresh.root / place).read_text() for place in mine} == mine
    assert not (fresh.root / ".claude/skills/spec").exists()
    assert (fresh.root / ".claude/skills/exec/SKILL.md").read_text() == default_skills()["exec"].read_text()
    assert "To use codex, set run.agent" in result.out and "git ignores" in result.out


def test_init_asks_on_a_terminal(fresh):
    child = pexpect.spawn(SEQUANT, ["init"], cwd=fresh.root, env=fresh.env, encoding="utf-8")
    for question, answer in [("Which agent", "codx"), ("Did you mean 'codex'", "codex"), ("tests", 't "a"')]:
        child.expect_exact(question)
        child.sendline(answer)
    child.expect(pexpect.EOF)

    assert read(fresh, SETTINGS)["run"] == {"agent": "codex", "checks": {"test": 't "a"'}}


def test_init_refuses_what_it_cannot_do(fresh):
    unknown = fresh.sequant("init", "--agent", "codx")
    fresh.write({".sequant": "a file"})
    unwritable = fresh.sequant("init")

    assert unknown.code == 2 and "Did you mean 'codex'?" in unknown.err
    assert unwritable.code == 2 and f"Cannot write {SETTINGS}" in unwritable.err


def test_init_chooses_the_agent_that_can_work(box):
    shutil.rmtree(box.root / ".sequant")
    if not shutil.which("codex"):
        pytest.skip("unavailable: codex is not installed")
    programs = box.folder / "bin"
    programs.mkdir()
    for name in ("git", "node", "codex"):
        (programs / name).symlink_to(shutil.which(name))

    box.sequant("init", env={"PATH": str(programs), "CODEX_API_KEY": "dummy-api-key"})

    assert read(box, SETTINGS)["run"]["agent"] == "codex"


def test_doctor_ends_with_what_to_do_next(box):
    assert (
        box.sequant("doctor", "--checks").out.splitlines()[-1].startswith("No fault found. Next: sequant run")
    )

    box.configure(checks={"test": "false"})

    assert box.sequant("doctor", "--checks").out.splitlines()[-1].startswith("Mend the 1 fault above")
