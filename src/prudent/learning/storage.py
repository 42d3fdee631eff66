"""Arrays and a description in one safetensors file, written whole or not at all."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from prudent.errors import ModelError
from prudent.formats.atomic import FilePath, replacing
from prudent.runtime.extras import require

VERSION = 1


def write(path: FilePath, kind: str, description: Any, arrays: Mapping[str, Any]) -> None:
    arrays = {name: np.array(array, order="C") for name, array in arrays.items()}
    text = json.dumps(description)
    header = {"format": f"prudent {kind}", "version": str(VERSION), "description": text}
    header["checksum"] = _checksum(text, arrays)
    with replacing(path) as file:
        file.write(require("safetensors.numpy", "learn").save(arrays, header))


@contextmanager
def reading(path: FilePath, kind: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Yield the description and the arrays. Whatever is amiss with them is a `ModelError`."""
    safetensors = require("safetensors", "learn")
    Path(path).expanduser().open("rb").close()  # for the usual errors about files
    try:
        with safetensors.safe_open(Path(path).expanduser(), "numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != f"prudent {kind}":
                raise ModelError(f"{path} is not a file in which prudent saved its {kind}.")
            if int(header["version"]) > VERSION:
                raise ModelError(f"{path} was saved by a later prudent. Upgrade to read it.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["checksum"] != _checksum(header["description"], arrays):
            raise ValueError("its checksum is wrong")
        yield json.loads(header["description"]), arrays
    except ModelError:
        raise
    except (safetensors.SafetensorError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise ModelError(f"{path} can't be read as prudent's {kind}: {error}") from error


def _checksum(text: str, arrays: Mapping[str, Any]) -> str:
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array.tobytes(), total)
    return f"{total:08x}"
