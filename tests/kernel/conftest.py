import warnings
from pathlib import Path

import pytest

import keyfold as kf

_FIGURES = ("records_read", "bad_records", "blank_rows", "records_written")


@pytest.fixture
def same_without_kernel(with_kernel, monkeypatch):
    """Runs a job with the kernel and without it. All that a user sees of them must be equal."""

    def seen(job, **options):
        stats = {}
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always", kf.KeyfoldWarning)
            warnings.simplefilter("ignore", ResourceWarning)
            try:
                job.write("out.jsonl", overwrite=True, stats=stats, **options)
            except kf.KeyfoldError as error:
                return str(error)
        mapped = [s["records_mapped"] for s in stats["stages"] if s["name"] != "top"]  # by batch
        figures = [stats[name] for name in _FIGURES]
        return Path("out.jsonl").read_bytes(), [str(w.message) for w in said], figures, mapped

    def compare(job, **options):
        with monkeypatch.context() as patch:
            patch.setenv("KEYFOLD_KERNEL", "0")
            plain = seen(job, **options)
        assert seen(job, **options) == plain
        return plain

    return compare
