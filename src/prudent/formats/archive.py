"""A tar archive as named blocks of bytes. Nothing is ever unpacked onto the disk."""

import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Mapping

from prudent.errors import ModelError
from prudent.formats.atomic import FilePath, replacing

MAX_BYTES = 4 << 30  # of any data file, once unpacked
MAX_MEMBERS = 100_000
MAX_HEADER_BYTES = 1 << 16
_DAMAGE = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError)
_BAD_HEADER = (ValueError, IndexError, OverflowError, RecursionError)  # tarfile lets these through


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ModelError(
            f"It holds {size:,} bytes or more when unpacked, and the limit is {MAX_BYTES:,}."
        )


class _Header(tarfile.TarInfo):
    """tarfile reads a long name or an extended header whole, before it yields the member."""

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if self.size < 0 or (self.size > MAX_HEADER_BYTES and not self.isfile()):
            raise tarfile.ReadError(f"a header claims {self.size:,} bytes")
        return super()._proc_member(tar)  # type: ignore[misc]


def read(path: FilePath, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    """The wanted members of a plain or compressed archive, which must be whole."""
    with open(path, "rb") as file:
        try:
            with tarfile.open(fileobj=file, mode="r:*", tarinfo=_Header) as tar:
                return _members(tar, wanted)
        except ModelError:
            raise
        except _DAMAGE + _BAD_HEADER as error:
            reason = str(error).partition("\n")[0].rstrip(":.")
            raise ModelError(
                f"It is cut short, damaged or not a tar archive ({reason})."
            ) from error


def _members(tar: tarfile.TarFile, wanted: Callable[[str], bool]) -> dict[str, bytes]:
    members, size = {}, 0
    for number, member in enumerate(tar):
        size += abs(member.size)
        check_size(size)
        if number >= MAX_MEMBERS:
            raise ModelError(f"It has more than {MAX_MEMBERS:,} members.")
        name = member.name.removeprefix("./")
        if member.isfile() and wanted(name) and (content := tar.extractfile(member)):
            members[name] = content.read()
    # tarfile stops quietly at a missing or damaged header, and never reaches gzip's checksum.
    stream = tar.fileobj
    assert stream is not None
    if stream.tell() < tar.offset + tarfile.BLOCKSIZE:
        raise EOFError("the end marker is missing")
    padding = stream.read(1 << 24)
    if padding.strip(b"\0") or stream.read(1):
        raise tarfile.ReadError("a header is unreadable")
    return members


def write(path: FilePath, members: Mapping[str, bytes]) -> None:
    """Write the members in order, under gzip, whose checksum later reveals any damage."""
    check_size(sum(map(len, members.values())))
    with (
        replacing(path) as file,
        gzip.GzipFile("", "wb", 1, file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
