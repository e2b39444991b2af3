"""A pytest suite's tests, judged from the probe's events and pytest's own reports."""

import pytest
from recordings import Recording, setting

from tfmatrix.judge import suites

FIRST = "tests/test_a.py::test_first"
SECOND = "tests/test_a.py::test_second"
FAILURE = '<failure message="assert 1 == 2">the traceback</failure>'


class Suite(Recording):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.add("collected", tests=[FIRST, SECOND])

    def reports(self, name, result="", case_name="test"):
        report = self.folder / f"{next(self.clock)}.xml"
        report.write_text(f'<testsuite><testcase name="{case_name}" time="1.5">{result}</testcase></testsuite>')
        return self.add("tested", name=name, file=report.name)

    def tests(self):
        settled, _ = suites.judge_tests(self.observation(), setting(), self.folder)
        return settled

    def unreached(self):
        _, names = suites.judge_tests(self.observation(), setting(), self.folder)
        return names

    def whole(self, **options):
        return suites.of_the_whole(self.observation(), setting(**options), self.tests())


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)


@pytest.mark.parametrize(("result", "status"), [("", "pass"), ("<skipped/>", "skip"), (FAILURE, "fail")])
def test_a_test_has_the_status_that_pytest_gave(suite, result, status):
    (test,) = suite.reports(FIRST, result).tests()
    assert test.outcome.status == status
    assert test.seconds == 1.5


def test_a_failed_test_has_its_first_exception_and_pytests_detail(suite):
    suite.add("test-exception", name=FIRST, type="KeyError", message="'x'")
    suite.add("test-exception", name=FIRST, type="OSError", message="in teardown")
    (test,) = suite.reports(FIRST, FAILURE).tests()
    assert test.outcome.raised == "KeyError"
    assert test.detail == "the traceback"


@pytest.mark.parametrize("results", [("", FAILURE), (FAILURE, "")], ids=["after", "before"])
def test_a_failure_stands_beside_a_pass_of_the_same_test(suite, results):
    for result in results:
        suite.reports(FIRST, result)
    (test,) = suite.tests()
    assert test.outcome.status == "fail"


def test_a_failure_at_collection_takes_the_name_of_its_file(suite):
    suite.add("test-exception", name="tests/test_b.py", type="SyntaxError")
    (test,) = suite.reports("", "<error/>", case_name="tests.test_b").tests()
    assert test.name == "tests/test_b.py"
    assert test.outcome.raised == "SyntaxError"


def test_a_hang_belongs_to_the_test_that_was_running(suite):
    suite.add("test", name=FIRST).ends("hang")
    (test,) = suite.tests()
    assert test.name == FIRST
    assert test.outcome.kind == "hang"
    assert suite.unreached() == [SECOND]


def test_a_hang_does_not_accuse_a_test_that_had_ended(suite):
    (test,) = suite.add("test", name=FIRST).reports(FIRST).ends("hang").tests()
    assert test.outcome.status == "pass"


def test_a_report_that_is_cut_short_settles_nothing(suite, tmp_path):
    (tmp_path / "cut.xml").write_text("<testsuite><testc")
    suite.add("tested", name=FIRST, file="cut.xml")
    assert suite.unreached() == [FIRST, SECOND]


def test_a_forbidden_line_fails_only_the_test_that_printed_it(suite):
    suite.reports(FIRST).reports(SECOND)
    suite.shows(forbidden_line="retracing", forbidden_in_tests={"test_a.py::test_second": "retracing"})
    first, second = suite.tests()
    assert first.outcome.status == "pass"
    assert second.outcome.kind == "output"
    assert suite.whole().status == "pass"


def test_a_forbidden_line_outside_any_test_fails_the_whole(suite):
    assert suite.reports(FIRST).shows(forbidden_line="retracing").whole().kind == "output"


def test_pytests_exit_status_counts_only_if_no_test_accounts_for_it(suite):
    suite.reports(FIRST).ends("exit", exit_code=1)
    assert suite.whole().kind == "exit"
    assert suite.reports(SECOND, FAILURE).whole().status == "pass"


def test_a_suite_without_tests_is_an_error(suite):
    assert suite.whole().kind == "not-run"


def test_a_note_fails_the_whole_only_on_request(suite):
    suite.reports(FIRST).loop([0.69] * 60)
    assert suite.whole().status == "pass"
    assert suite.whole(fail_on=("flat",)).kind == "flat"


@pytest.mark.parametrize("asked", [{"fail_on": ("slow",)}, {"loss": "loss=(.*)"}])
def test_what_a_suite_cannot_be_checked_for_is_an_error(suite, asked):
    assert suite.reports(FIRST).whole(**asked).kind == "not-checked"
