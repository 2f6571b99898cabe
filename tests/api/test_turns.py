import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from nearkin.api import turns
from nearkin.engine.team import Team, allowed_threads


@pytest.mark.parametrize(
    ("turn_seconds", "at_once", "most", "together"),
    [(60, 2, 9, 2), (0.01, 1, 9, 4), (0.01, 1, 3, 3)],
    ids=["turns are waited for", "long work holds nobody up", "but only so much runs"],
)
def test_how_many_work_together(monkeypatch, turn_seconds, at_once, most, together):
    monkeypatch.setattr(turns, "TURN_SECONDS", turn_seconds)
    line, begun, may_end = turns.Turns(at_once, most), threading.Semaphore(0), threading.Event()

    def work():
        with line.turn():
            begun.release()
            may_end.wait(30)

    with ThreadPoolExecutor(4) as pool:
        works = [pool.submit(work) for _ in range(4)]
        assert all(begun.acquire(timeout=10) for _ in range(together))
        assert not begun.acquire(timeout=0.05)
        may_end.set()
        assert not wait(works, 10).not_done


def test_work_beside_other_work_keeps_to_one_thread():
    line = turns.Turns(2, 2)
    with Team(4).in_charge(), line.turn():
        assert allowed_threads() == 4
        with line.turn():
            assert allowed_threads() == 1
