from benchmarks.faults import FAULTS, InFolder, fault_run


def test_nothing_is_lost_or_doubled_through_one_fault_of_each_kind(kernels, tmp_path, capsys):
    fault_run(tmp_path, InFolder(tmp_path / "blobs"), jobs=48, faults=len(FAULTS), lease_seconds=1.5)
    assert "48 jobs ended once" in capsys.readouterr().out
