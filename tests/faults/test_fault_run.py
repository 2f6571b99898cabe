from benchmarks.faults import FAULTS, InFolder, fault_run, small_disk


def test_nothing_is_lost_or_doubled_through_one_fault_of_each_kind(kernels, tmp_path, capsys):
    with small_disk(tmp_path / "disk") as disk:
        fault_run(tmp_path, InFolder(disk / "blobs"), 39, len(FAULTS), lease_seconds=1.5, kinds=["vectorize"])
    said = capsys.readouterr().out
    assert "39 jobs ended once" in said
    assert "in each of 2 stages" in said
