"""Skips every test where its back end cannot run, and reports results to Meson as TAP."""

import os
import subprocess

import pytest
from launch import BUILD


@pytest.fixture(scope="session", autouse=True)
def usable_backend():
    probe = [BUILD / "tests/check/runtime", "--tap", "-p", "/runtime/exhausted-memory-is-an-error"]
    _, skipped, reason = subprocess.check_output(probe, text=True).partition("# SKIP ")
    if skipped:
        pytest.skip(reason.splitlines()[0])


class TapReporter:
    def __init__(self):
        self.count = 0
        # pytest captures descriptor 1 while tests run.
        self.out = os.fdopen(os.dup(1), "w", buffering=1)

    def pytest_runtest_logreport(self, report):
        if report.passed and report.when != "call":
            return
        self.count += 1
        name = report.nodeid.replace("#", "")
        skip = ""
        if report.skipped:
            # A TAP directive ends at the first line break.
            skip = " # SKIP " + " ".join(report.longrepr[2].removeprefix("Skipped: ").split())
        print(f"{'not ok' if report.failed else 'ok'} {self.count} {name}{skip}", file=self.out)
        if report.failed:
            self.comment(report.longreprtext)

    def pytest_collectreport(self, report):
        if report.failed:
            self.comment(report.longreprtext)

    def pytest_sessionfinish(self):
        print(f"1..{self.count}", file=self.out)

    def comment(self, text):
        for line in text.splitlines():
            print(f"# {line}", file=self.out)


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="report results as TAP")


def pytest_configure(config):
    if config.getoption("tap"):
        config.option.verbose = 0  # the terminal plugin, which is off, would define it
        config.pluginmanager.register(TapReporter())
