"""Large files on S3, with small stand-ins for its limits."""

import random

import pytest

import keyfold as kf
from keyfold.options import GB, MB
from keyfold.storage.clients.s3 import S3Client
from keyfold.storage.commit import Outputs
from keyfold.storage.s3_limits import Limits, ObjectTooLarge

SMALL = Limits(most_parts=3, largest_part=10 * MB, uploaded_part=5 * MB, least_copied_part=5 * MB)


@pytest.mark.parametrize("size", [200 * MB, 5 * GB + 1, 150 * GB, 5000 * GB + 1, 50_000 * GB])
def test_any_size_that_s3_allows_is_copied_in_parts_that_it_allows(size):
    limits = Limits()
    assert limits.segment <= 10_000 * limits.uploaded_part
    segments = [limits.segment] * (size // limits.segment) + [size % limits.segment]
    at, parts = 0, limits.copied_parts(segments)
    for segment, start, stop in parts:
        assert (segment * limits.segment + start, stop <= segments[segment]) == (at, True)
        at += stop - start
        assert (5 * MB if at < size else 1) <= stop - start <= 5 * GB
    assert (at, len(parts) <= 10_000) == (size, True)
    with pytest.raises(ObjectTooLarge):
        limits.copied_parts([50_000 * GB + 1])


def write(name, data):
    with Outputs().new_file(name, overwrite=True) as file:
        file.write(data)


def leftovers(bucket):
    return bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads", [])


@pytest.mark.parametrize("size", [10 * MB, 21 * MB + 1])
def test_a_file_of_more_parts_than_one_upload_can_have(bucket, monkeypatch, s3_requests, size):
    monkeypatch.setattr(S3Client, "limits", SMALL)
    write(f"{bucket.url}/out.txt", data := random.Random(0).randbytes(size))
    assert (bucket.names(), leftovers(bucket)) == (["out.txt"], [])
    assert bucket.get("out.txt") == data
    assert max(named.get("PartNumber", 0) for _, named in s3_requests) <= SMALL.most_parts
    uploaded = (named["Body"] for operation, named in s3_requests if operation == "UploadPart")
    assert max(len(body.getvalue()) for body in uploaded) <= SMALL.largest_part
    assert "CopyObject" not in dict(s3_requests)


def test_a_file_beyond_the_limit_or_a_failed_copy_leaves_the_old_one(bucket, monkeypatch):
    name = bucket.put("out.txt", b"old")
    monkeypatch.setattr(S3Client, "limits", SMALL)
    with pytest.raises(kf.KeyfoldError, match=r"at most 30.0 MB. Write a folder"):
        write(name, bytes(30 * MB + 1))
    monkeypatch.setattr(S3Client, "limits", SMALL._replace(least_copied_part=4))
    with pytest.raises(kf.KeyfoldError, match="EntityTooSmall"):
        write(name, b"two parts")
    assert (bucket.names(), bucket.get("out.txt"), leftovers(bucket)) == (["out.txt"], b"old", [])
