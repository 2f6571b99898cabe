"""Shared jobs on a real Redis. The workers are threads, so that a test can say just when one dies."""

import gc
import threading
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from nearkin.engine.stages import Broadcast, Stage
from nearkin.formats.writing import json_rows
from nearkin.schema.errors import Code, Problem
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from nearkin.store.stages import DamagedPartialError, StageBoard
from nearkin.store.upkeep import announce_worker, sweep
from nearkin_workers.lease import Lease
from nearkin_workers.scheduling import SharingScheduler
from nearkin_workers.tasks import run_job
from tests.models.samples import reviews
from tests.service import eventually
from tests.stages import partitions_of
from tests.store.stores import blob_files, collect, opened, remove, submit, write

DOCUMENTS = reviews(400) + [each | {"id": f"c{each['id']}"} for each in reviews(30)]


class Death(BaseException):
    """Ends a worker with no clean-up."""


@pytest.fixture
def store(url, blobs, monkeypatch):
    monkeypatch.setattr("nearkin.store.batches.BATCH_BYTES", 2000)
    monkeypatch.setattr("nearkin.store.stages.FILED_BYTES", 1)
    monkeypatch.setattr("nearkin.store.stages.WAIT_SECONDS", 0.01)
    with opened(url, blobs) as store:
        write(store, "c", DOCUMENTS)
        remove(store, "c", ["r3", "r200"])
        yield store


@pytest.fixture
def computed(monkeypatch):
    """Counts how often each partition is handed in."""
    counts, hand_in = Counter(), StageBoard.hand_in

    def counting(board, stage, thread, partition, result):
        counts[stage, partition] += 1
        return hand_in(board, stage, thread, partition, result)

    monkeypatch.setattr(StageBoard, "hand_in", counting)
    return counts


def start(store, **parameters):
    job_id = submit(store, collection="c", **parameters)
    store.redis.delete("nearkin:queue:large")  # as when a worker has taken the message
    return job_id


def outcome(store, job_id):
    results = Jobs(store).results(job_id)
    tables = {
        name: [row for batch in table.batches() for row in json_rows(batch).to_pylist()]
        for name, table in results.tables.items()
    }
    return tables, results.summary, results.warnings


def alone(store, **parameters):
    run_job(store, "alone", 1, job_id := start(store, **parameters))
    found = outcome(store, job_id)
    Jobs(store).delete(job_id)
    return found


def with_helpers(store, job_id, helpers=2):
    def help(name):
        eventually(lambda: store.redis.sismember("nearkin:jobs-open", job_id) or Jobs(store).get(job_id).has_ended)
        with suppress(Death):
            run_job(store, name, 1, job_id, helping=True)

    with partitions_of(6000), ThreadPoolExecutor(helpers or 1, "helper") as pool:
        helping = [pool.submit(help, f"helper {number}") for number in range(helpers)]
        run_job(store, "driver", 2, job_id)
        for each in helping:
            each.result()


def leaves_nothing(store, job_id, before):
    Jobs(store).delete(job_id)
    kept = {key for key in store.redis.keys("nearkin:*") if key.startswith((b"nearkin:blob", b"nearkin:job-"))}
    return {key for key in kept if b"changed" not in key} == before


@pytest.mark.parametrize(
    "parameters",
    [{"type": "vectorize"}, {"type": "neighbors", "within": ["team"]}, {"type": "duplicates", "threshold": 0.7}],
)
def test_helpers_do_each_partition_once_and_leave_nothing(store, blobs, computed, parameters, monkeypatch):
    helped, hand_in = threading.Event(), StageBoard.hand_in

    def after_a_helper(*arguments):
        if threading.current_thread().name.startswith("helper"):
            helped.set()
        assert helped.wait(30)
        return hand_in(*arguments)

    monkeypatch.setattr(StageBoard, "hand_in", after_a_helper)
    right, before = alone(store, **parameters), set(store.redis.keys("nearkin:blob:*"))
    collect(store)
    files = blob_files(blobs)
    with_helpers(store, job_id := start(store, **parameters))
    assert outcome(store, job_id) == right
    assert len(computed) >= 16
    assert set(computed.values()) == {1}
    assert all(store.redis.exists(f"nearkin:blob:{path.name}") for path in blob_files(blobs) - files)
    assert leaves_nothing(store, job_id, before)


def test_each_worker_reads_the_model_for_itself(store, computed):
    alone(store, type="train", target="team", model="m")
    right = alone(store, type="predict", model="m")
    computed.clear()
    with_helpers(store, job_id := start(store, type="predict", model="m"))
    assert (outcome(store, job_id), len(computed)) == (right, 8)


def test_a_driver_that_dies_in_every_stage_costs_only_its_partition(store, computed, monkeypatch):
    right, job_id, struck, hand_in = alone(store), start(store), set(), StageBoard.hand_in

    def dying(board, stage, thread, partition, result):
        if stage not in struck and (partition or stage.endswith(".1")):
            struck.add(stage)
            raise Death
        return hand_in(board, stage, thread, partition, result)

    monkeypatch.setattr(StageBoard, "hand_in", dying)
    with partitions_of(6000):
        while not Jobs(store).get(job_id).has_ended:
            with suppress(Death):
                run_job(store, f"driver {len(struck)}", 1, job_id)
            lapse(store, job_id)
    assert outcome(store, job_id) == right
    assert len(struck) > store.settings.job_attempts
    assert (struck, set(computed.values())) == ({stage for stage, _ in computed}, {1})


def lapse(store, job_id):
    """Stands in for waiting until the leases have run out."""
    board = f"nearkin:job-stage:{job_id}"
    for field in store.redis.hkeys(board):
        if field.startswith(b"lease:"):
            store.redis.hset(board, field, 0)
    store.redis.zadd("nearkin:jobs-due", {job_id: 0}, xx=True)
    store.redis.hdel("nearkin:dispatch", "swept_at")
    sweep(store)


def test_a_partition_that_kills_every_driver_fails_the_job(store, monkeypatch):
    def dying(*_):
        raise Death

    job_id = start(store)
    monkeypatch.setattr(Stage, "run", dying)
    for _ in range(store.settings.job_attempts):
        with partitions_of(6000), pytest.raises(Death):
            run_job(store, "driver", 1, job_id)
        lapse(store, job_id)
    assert Jobs(store).get(job_id).error.code == "worker_lost"


def test_a_dead_helpers_partition_goes_to_the_driver(store, computed, monkeypatch):
    right, job_id, died, hand_in = alone(store), start(store), threading.Event(), StageBoard.hand_in

    def dying(board, stage, thread, partition, result):
        if threading.current_thread().name.startswith("helper"):
            store.redis.hset(f"nearkin:job-stage:{job_id}", f"lease:{board._claim.token}", 0)
            board._claim.renew = lambda progress: True
            died.set()
            raise Death
        assert died.wait(30)
        return hand_in(board, stage, thread, partition, result)

    monkeypatch.setattr(StageBoard, "hand_in", dying)
    with_helpers(store, job_id, 1)
    assert (outcome(store, job_id), set(computed.values())) == (right, {1})


def test_a_helper_that_outlives_a_driver_can_take_what_that_one_did_alone(store, monkeypatch):
    """It keeps the plan that it has read, though the next driver offers more of the stage."""
    plans, begun, run, open_stage = [], [], Stage.run, StageBoard.open

    def running(stage, number, *others):
        begun.append(number)
        return run(stage, number, *others)

    def opening(board, stage, plan, offered):
        open_stage(board, stage, plan, offered)
        plans.append((board.plan(stage), offered))
        raise Death

    monkeypatch.setattr(Stage, "run", running)
    monkeypatch.setattr(StageBoard, "open", opening)
    monkeypatch.setattr(SharingScheduler, "_is_worth_sharing", lambda _: bool(begun))
    with partitions_of(6000), pytest.raises(Death):
        run_job(store, "driver", 1, start(store))
    (((*_, partitions), offered),) = plans
    assert offered[0] == 1
    assert len(partitions[0].get().get()) > 0


def test_a_job_whose_drivers_start_over_and_then_die_still_ends(store, monkeypatch):
    def damaged(*_):
        raise DamagedPartialError

    def then_dying(board):
        clear(board)
        raise Death

    job_id, clear = start(store), StageBoard.clear
    monkeypatch.setattr(StageBoard, "results", damaged)
    monkeypatch.setattr(StageBoard, "clear", then_dying)
    for _ in range(store.settings.job_attempts):
        with partitions_of(6000), pytest.raises(Death):
            run_job(store, "driver", 1, job_id)
        lapse(store, job_id)
    assert Jobs(store).get(job_id).error.code == "worker_lost"


@pytest.mark.parametrize("script", ["stage_open", "stage_take"])
def test_a_failover_that_loses_the_last_writes_does_not_stall_a_job(store, monkeypatch, script):
    """Redis goes back to the first stage's last partition, just after that is handed in or the next stage opens."""
    right, job_id, run, copies = alone(store, type="vectorize"), start(store, type="vectorize"), store.run, {}
    keys = [f"nearkin:job-{name}:{job_id}" for name in ("stage", "waiting", "partials")]

    def failing_over(name, *payloads, **arguments):
        if "done" in arguments and not copies and not store.redis.exists(keys[1]):
            copies.update({key: store.redis.dump(key) for key in keys})
        answer = run(name, *payloads, **arguments)
        if name == script and copies:
            monkeypatch.setattr(store, "run", run)
            store.redis.delete(*keys)
            for key in filter(copies.get, keys):
                store.redis.restore(key, 0, copies[key])
        return answer

    monkeypatch.setattr(store, "run", failing_over)
    monkeypatch.setattr(store.settings, "max_job_seconds", 30)
    with partitions_of(6000):
        run_job(store, "driver", 1, job_id)
    assert copies
    assert outcome(store, job_id) == right


def test_partial_results_are_deleted_once_the_lease_is_over(store, monkeypatch):
    """It would end a process that went on for a second after its job."""
    events, leave = [], Lease.__exit__
    monkeypatch.setattr(Lease, "__exit__", lambda *arguments: events.append("over") or leave(*arguments))
    monkeypatch.setattr("nearkin.store.stages.discard", lambda *_: events.append("deleting"))
    with_helpers(store, start(store, type="vectorize"), 0)
    assert events == ["over", "deleting"]


def test_a_helper_frees_what_it_has_loaded_when_it_leaves(store, monkeypatch):
    loaded, helped, get = [], threading.Event(), Broadcast.get

    def after_a_helper(broadcast, *team):
        if threading.current_thread().name.startswith("helper"):
            loaded.append(weakref.ref(broadcast))
            helped.set()
        assert helped.wait(30)
        return get(broadcast, *team)

    monkeypatch.setattr(Broadcast, "get", after_a_helper)
    gc.disable()  # an idle worker may not collect for hours
    try:
        with_helpers(store, start(store, type="vectorize"), 1)
        assert {each() for each in loaded} == {None}
    finally:
        gc.enable()


class LosingStore(Store):
    """Sends each script twice, as a worker does that hears no reply, though Redis has run it."""

    def run(self, script, *payloads, **arguments):
        if script.startswith(("job_", "stage")):
            super().run(script, *payloads, **arguments)
        return super().run(script, *payloads, **arguments)


def test_lost_replies_change_nothing(store, computed):
    right, before, job_id = alone(store), set(store.redis.keys("nearkin:blob:*")), start(store)
    with closing(LosingStore(store.settings)) as losing:
        with_helpers(losing, job_id)
    assert (outcome(store, job_id), set(computed.values())) == (right, {1})
    assert leaves_nothing(store, job_id, before)


@pytest.mark.parametrize("mishap", ["full", "damaged"])
def test_a_job_goes_on_alone_if_its_partial_results_fail(store, blobs, monkeypatch, mishap):
    right, job_id, files, results = alone(store), start(store), blob_files(blobs), StageBoard.results

    def full(*_):
        raise Problem(Code.STORE_FULL, "The disk is full.")

    def then_mishap(board, *arguments):
        if mishap == "full":
            monkeypatch.setattr(StageBoard, "require_room", full)
            monkeypatch.setattr(store.settings, "lease_seconds", 0.4)
        for path in (blob_files(blobs) - files) if mishap == "damaged" else ():
            path.write_bytes(b"")
        return results(board, *arguments)

    monkeypatch.setattr(StageBoard, "results", then_mishap)
    with_helpers(store, job_id, 1)
    assert outcome(store, job_id) == right


def test_a_helper_leaves_for_a_job_that_has_no_worker(store, computed, monkeypatch):
    job_id, results = start(store, type="vectorize"), StageBoard.results

    def then_another_job(board, *arguments):
        store.redis.lpush("nearkin:queue:large", "a message")
        run_job(store, "helper", 1, job_id, helping=True)  # it would wait here for the next stage
        assert Jobs(store).get(job_id).status == "running"
        return results(board, *arguments)

    monkeypatch.setattr(StageBoard, "results", then_another_job)
    with_helpers(store, job_id, 0)
    assert computed
    assert Jobs(store).get(job_id).status == "succeeded"


def test_a_small_job_is_one_task(store, computed):
    announce_worker(store, "idle", 60), announce_worker(store, "alone", 60)
    alone(store, type="vectorize")
    assert (computed, store.redis.keys("nearkin:queue:worker:*")) == ({}, [])
