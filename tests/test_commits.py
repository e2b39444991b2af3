"""`bisect --commits`, on a small package with a real repository."""

import subprocess

import pytest

from support import OLD, verdict

ENDS = ("--good", "labkit=1.0.0", "--bad", "labkit=1.1.0")
BREAKING = "Round the answer down"


class Repository:
    def __init__(self, folder):
        self.folder = folder
        (folder / "src").mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *words):
        identity = ["-c", "user.name=tfmatrix", "-c", "user.email=tests@example.invalid"]
        done = subprocess.run(["git", *identity, *words], cwd=self.folder, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, title, code, tag=None):
        (self.folder / "src/labkit.py").write_text(f"# {title}\n{code}\n")
        self.git("add", ".")
        self.git("commit", "--message", title)
        if tag:
            self.git("tag", tag)
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def labkit(here, index):
    """Its 1.1.0 changes the answer. Each test writes the commits in between."""
    index.publish("1.0.0", "ANSWER = 42")
    index.publish("1.1.0", "ANSWER = 41")
    here.scripts(uses="import labkit\nassert labkit.ANSWER == 42")
    repository = Repository(here.path / "clone")
    repository.commit("Release 1.0", "ANSWER = 42", tag="v1.0")
    return repository


def bisect(here, *flags):
    return here.run("uses.py", *ENDS, "--commits", "--device", "cpu", *flags, verb="bisect", tf=OLD)


def test_the_commit_is_named_with_no_new_environment_and_its_cell_reruns(here, labkit):
    for number in range(5):
        labkit.commit(f"Tidy {number}", "ANSWER = 42")
    at_fault = labkit.commit(BREAKING, "ANSWER = 41")
    labkit.commit("Tidy again", "ANSWER = 41")
    labkit.commit("Release 1.1", "ANSWER = 41", tag="labkit-1.1.0")
    labkit.git("remote", "add", "origin", "git@example.invalid:lab/labkit.git")

    answer = bisect(here, "--repository", "clone").json
    (culprit,) = answer["culprits"]
    commit = culprit["commit"]
    assert (commit["id"], commit["title"]) == (at_fault, BREAKING), answer["text"]
    assert commit["url"] == f"https://example.invalid/lab/labkit/commit/{at_fault}"
    assert f"{commit['date']}  {BREAKING}" in answer["text"]
    assert "--commits --repository clone" in answer["command"]
    assert len(list((here.out / "environments").iterdir())) == 2

    parent = labkit.git("rev-parse", f"{at_fault}^")
    again = here.tfmatrix("rerun", here.out, "--only", f"env.TFMATRIX_REVISION=labkit@{parent[:12]}", "--json")
    assert verdict(again.cell) == "pass"


def test_a_commit_that_cannot_run_leaves_a_range_and_an_address_is_cloned(here, labkit):
    labkit.commit("Begin a rewrite", "def (")
    labkit.commit(BREAKING, "ANSWER = 41")
    labkit.commit("Release 1.1", "ANSWER = 41", tag="v1.1.0")
    (culprit,) = bisect(here, "--repository", labkit.folder.as_uri()).json["culprits"]
    assert culprit["commit"] is None
    assert [commit["title"] for commit in culprit["possible_commits"]] == ["Begin a rewrite", BREAKING]


def test_a_repository_that_does_not_behave_like_the_releases_names_no_commit(here, labkit):
    labkit.commit("Release 1.1", "ANSWER = 41", tag="v1.1.0")
    labkit.git("tag", "--force", "v1.0", labkit.commit("Misplace a tag", "ANSWER = 41"))
    answer = bisect(here, "--repository", "clone").json
    assert (answer["bad"], answer["culprits"][0]["commit"]) == ("1.1.0", None)
    assert "gave no answer" in answer["text"]


def test_without_a_tag_the_releases_are_still_the_answer(here, labkit):
    ran = bisect(here, "--repository", "clone")
    assert (ran.code, "has no tag for labkit 1.1.0" in ran.json["text"]) == (0, True)


def test_a_revision_that_the_run_does_not_hold_is_an_error_and_no_pass(here):
    ran = here.run(*here.scripts(a="pass"), "--env", "TFMATRIX_REVISION=six@abc", "--device", "cpu", tf=OLD)
    assert verdict(ran.cell) == "error lock"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [(["--repository", "."], "Add --commits"), (["--commits", "--repository", "nowhere"], "not a git repository")],
)
def test_a_wrong_repository_is_refused_before_anything_runs(here, flags, complaint):
    ran = here.tfmatrix("bisect", *here.scripts(a="pass"), "--good", "2.14", "--bad", "2.15", *flags)
    assert (ran.code, complaint in ran.err) == (2, True), ran.err
