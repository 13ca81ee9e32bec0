"""Checkpoints on S3, and the key that takes the place of a folder's owner there."""

import os
import pickle
import stat
from collections import Counter
from pathlib import Path

import pytest

import keyfold as kf

KEY = "KEYFOLD_CHECKPOINT_KEY"


@pytest.fixture
def run(bucket, save, monkeypatch, tmp_path):
    """Sums three files, and gives the numbers of tasks that ran and that were reused."""

    def once():
        stats = {}
        total = kf.read(names).summarize(s=kf.sum("n"))
        assert total.collect(checkpoint=f"{bucket.url}/kept", stats=stats).item() == 6
        return stats["tasks_run"], stats["tasks_reused"]

    names = [save(f"{n}.csv", f"n\n{n}\n") for n in (1, 2, 3)]
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.setenv(KEY, "a dummy key for the tests")
    return once


def test_a_task_takes_three_requests_to_be_saved_and_two_to_be_repeated(run, bucket, s3_requests):
    def for_each_entry():
        keys = (own.get("Key") or own.get("Prefix", "").rstrip("/") for _, own in s3_requests)
        counts = Counter(keys)
        s3_requests.clear()
        return [counts[name] for name in bucket.names()]

    assert (run(), for_each_entry()) == ((4, 0), [3] * 4)
    assert (run(), for_each_entry()) == ((0, 4), [2] * 4)


def test_an_entry_without_the_right_signature_is_never_loaded(run, bucket):
    class Noting:
        def __reduce__(self):
            return os.mkdir, (os.path.abspath("loaded"),)

    run()
    for name in bucket.names():
        data = pickle.dumps(Noting())
        bucket.put(name, len(data).to_bytes(8) + data + bucket.get(name)[-32:])
    with pytest.warns(Warning, match="can't be read"):
        assert (run(), run()) == ((4, 0), (0, 4))
    assert not Path("loaded").exists()


def test_an_entry_under_another_tasks_name_is_done_again(run, bucket):
    run()
    names = bucket.names()
    for name, content in zip(names, map(bucket.get, names[1:] + names[:1]), strict=True):
        bucket.put(name, content)
    with pytest.warns(Warning, match="can't be read"):
        assert run() == (4, 0)


def test_a_key_is_made_once_and_can_be_taken_to_another_machine(run, monkeypatch):
    monkeypatch.delenv(KEY)
    with pytest.warns(Warning, match="signed with a new key"):
        assert run() == (4, 0)
    assert run() == (0, 4)
    file = Path("settings/keyfold/checkpoint-key")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv(KEY, "the key of someone else")
    with pytest.warns(Warning, match="signed with another key"):
        assert run() == (4, 0)
    monkeypatch.setenv(KEY, file.read_text())
    file.unlink()
    assert run() == (0, 4)


def test_a_short_key_and_a_missing_bucket_are_refused(run, monkeypatch):
    with pytest.raises(kf.KeyfoldError, match="no-such-bucket"):
        kf.from_data([1]).collect(checkpoint="s3://no-such-bucket/kept")
    monkeypatch.setenv(KEY, "short")
    with pytest.raises(kf.KeyfoldError, match="at least 16"):
        run()
