import bz2
import gzip
import io
import lzma
import sys
import zlib
from contextlib import nullcontext
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

import keyfold as kf
from keyfold.storage import compression, streams

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
CODECS = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd, "deflate": zlib}
each_codec = pytest.mark.parametrize(("suffix", "codec"), CODECS.items())


@each_codec
def test_every_member_is_read_and_a_cut_or_damaged_one_is_refused(save, suffix, codec):
    first, second = codec.compress(b"n\n1\n"), codec.compress(b"2\n" * 500)
    assert kf.read(save(f"in.csv.{suffix}", first + second)).collect()["n"].sum() == 1001
    for content in first + second[:-9], first + b"?" + second[1:], first[:3], b"":
        with pytest.raises(kf.KeyfoldError, match=r"Can't read bad.* is (cut off|damaged)"):
            kf.read(save(f"bad.csv.{suffix}", content)).collect()


@each_codec
@given(
    members=st.lists(st.tuples(st.binary(max_size=9), st.sampled_from([0, 4, 70_000])), min_size=1),
    size=st.sampled_from([100, 8192]),
)
def test_zeros_between_members_and_after_them_are_padding(suffix, codec, members, size):
    members = members[:3]
    stored = b"".join(codec.compress(data * 999) + bytes(padding) for data, padding in members)
    stream = compression.by_name(f".{suffix}").open(io.BytesIO(stored))
    read = b"".join(iter(lambda: stream.read(size), b""))
    assert read == b"".join(data * 999 for data, _ in members)


@each_codec
def test_what_is_written_is_read_by_the_codecs_own_library(suffix, codec):
    assert codec.decompress(compression.by_name(f".{suffix}").compress(b"abc")) == b"abc"


@pytest.mark.parametrize("level", range(10))
def test_deflate_is_read_at_every_level(save, level):
    assert list(kf.read(save("part-00000.deflate", zlib.compress(b"a\n", level)))) == ["a"]


@pytest.mark.parametrize("line", ["x^2 + y", "x\x01y", "xڀ", "BZh9"])
def test_text_may_start_like_a_codec(save, line):
    assert list(kf.read(save("000000_0", f"{line}\n"))) == [line]


def test_zstd_may_have_its_longest_window(save):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    content = compressor.compress(b"a\n") + compressor.flush()
    with pytest.raises(zstd.ZstdError):
        zstd.decompress(content)
    assert list(kf.read(save("in.zst", content))) == ["a"]


@pytest.mark.parametrize("cut", [0, 9])
def test_decompressing_ahead_keeps_the_order_and_finds_damage(save, monkeypatch, cut):
    monkeypatch.setattr(streams, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(streams, "_PIECE", 999)
    lines = list(map(str, range(50_000)))
    packed = b"".join(
        gzip.compress("\n".join([*half, ""]).encode()) for half in (lines[:7], lines[7:])
    )
    data = kf.read(save("in.txt.gz", packed[: len(packed) - cut]))
    if cut:
        with pytest.raises(kf.KeyfoldError, match="cut off"):
            data.collect()
    else:
        assert data.collect()["line"].to_list() == lines


@pytest.mark.parametrize("before_the_border", [1, 12, 20])
def test_a_gzip_header_may_lie_across_two_blocks(before_the_border):
    first, plain = gzip.compress(b"a\n"), gzip.compress(b"b\n")
    with_name_and_comment = plain[:3] + b"\x18" + plain[4:10] + b"b.csv\0a comment\0" + plain[10:]
    stored = first.ljust(compression._BLOCK - before_the_border, b"\0") + with_name_and_comment
    assert compression.by_name(".gz").open(io.BytesIO(stored)).read() == gzip.decompress(stored)


def test_what_was_read_ahead_does_not_count_as_done(monkeypatch):
    monkeypatch.setattr(streams, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(streams, "_PIECE", 10)
    stored = io.BytesIO(bytes(1000))
    with streams.DecodedFile(stored, None, stored.tell, nullcontext, False) as decoded:
        decoded.read(10)
        decoded._ahead[-1].result()
        assert decoded.tell() == 10 < stored.tell()
