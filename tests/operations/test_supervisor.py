"""Stopping, restarting and giving up, with shell commands as the children."""

import time

import psutil
import pytest

from nearkin.errors import CannotRun
from nearkin.local.child import Child
from nearkin.local.supervisor import MAX_SHORT_LIVES, keep_running
from tests.operations.processes import all_end
from tests.service import eventually


def test_a_child_that_ignores_the_request_to_stop_is_killed_with_its_own_children(tmp_path):
    log = tmp_path / "log"
    with Child("sleeper", ["sh", "-c", "trap '' TERM; sleep 60 & echo $$ $!; wait"], 0.2, log=log):
        processes = [psutil.Process(int(pid)) for pid in eventually(log.read_text).split()]
        asked_at = time.monotonic()
    assert time.monotonic() - asked_at < 5
    assert all_end(processes)


def test_a_child_that_keeps_dying_is_given_up_on(tmp_path):
    log = tmp_path / "log"
    with (
        Child("worker", ["sh", "-c", "echo started; exit 3"], 1, log=log) as child,
        pytest.raises(CannotRun, match=r"Giving up .* The worker exited with status 3"),
    ):
        keep_running([child])
    assert log.read_text().count("started") == MAX_SHORT_LIVES
