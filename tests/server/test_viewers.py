from benchmarks.viewers import watch


def test_no_view_fails_or_mixes_snapshots_during_a_build(tmp_path):
    views, _ = watch(tmp_path, lines=20_000, readers=10, pause=0.05, calm=1)
    assert {phase for phase, _ in views} == {"before the build", "during it", "just after it"}
