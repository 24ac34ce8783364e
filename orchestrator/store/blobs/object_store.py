"""What an object store must provide."""

from collections.abc import Iterator
from typing import Protocol

from orchestrator.errors import NotFound, Refused

CHUNK_BYTES = 1024 * 1024


class Denied(Refused):
    """The credentials are valid, but lack access to this key.

    S3 also reports a missing object this way, to a caller who may not list the bucket.
    """


class Readable(Protocol):
    def read(self, size: int = -1, /) -> bytes: ...


class BlobStore(Protocol):
    """Bytes by key. `tests/store/blobs/test_object_store.py` runs on every kind.

    Any method raises `Refused` when access is denied, and `Unavailable` when the store does not answer.
    None holds a whole object in memory.
    """

    #: Where it is, fit to print.
    location: str

    def put(self, key: str, source: Readable, size: int) -> None:
        """Store the `size` bytes of `source` durably, in place of any that the key has.

        Nobody ever reads part of an object. If `source` raises, the key is left as it was.
        """

    def read(self, key: str) -> Iterator[bytes]:
        """The object's bytes, in chunks. Raises `NotFound`."""

    def size(self, key: str) -> int | None:
        """None if there is no such object."""

    def url(self, key: str, name: str, media_type: str) -> str:
        """An address from which a program without our credentials downloads it, as a file called `name`."""


def missing(location: str, key: str) -> NotFound:
    return NotFound(
        f"The object store {location} has no object {key}. "
        "Check that ORCHESTRATOR_STORE names the store that it was put in, or put the file again."
    )
