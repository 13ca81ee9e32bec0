"""From a path or URL, as the user gives it, to its location."""

import os
import re

from keyfold.errors import UsageError
from keyfold.storage.local import LocalPath
from keyfold.storage.location import Location

_URL = re.compile(r"([a-z][a-z0-9+]+)://([^/]*)(.*)", re.DOTALL | re.IGNORECASE)
_SIGNED = re.compile(r"\?.*(Signature|Credential|Token|AccessKey)\w*=", re.IGNORECASE)


def located(name: str) -> Location:
    """Refuses what only looks like a URL, which would else be taken for a local folder."""
    if not (match := _URL.fullmatch(name)):
        if re.match("(s3a?|hdfs):/", name):
            raise UsageError("A URL has two slashes after its colon. Give it as text, not a Path.")
        return LocalPath(os.path.expanduser(name))
    scheme, host, path = match[1].lower(), match[2], match[3]
    if scheme not in ("s3", "s3a", "hdfs"):
        raise UsageError(f"keyfold knows paths, s3:// and hdfs://, but not {scheme}://.")
    stray_colon = r":(?!\d+$|.*\])" if scheme == "hdfs" else ":"
    if "@" in host or re.search(stray_colon, host) or _SIGNED.search(path):
        raise UsageError("Leave credentials out of URLs. They are found in the usual places.")
    if not host and scheme != "hdfs":
        raise UsageError(f"A bucket's name must follow {scheme}://.")
    from keyfold.storage import hdfs, s3  # which most jobs needn't wait for

    kind = hdfs.HdfsUrl if scheme == "hdfs" else s3.S3Url
    return kind(scheme, host, re.sub("/+", "/", path).strip("/"))
