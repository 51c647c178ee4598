"""The frozen SHA-256 of each named kernel, kept with its image so that a mismatch can be shown."""

import base64
import difflib
import hashlib
import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from encoder import EncodingError, disassemble
from encoder.errors import BadInput
from encoder.image import words
from reference_kernels.model.kernel import Kernel
from reference_kernels.model.refusal import Refused

FORMAT = 1
PATH = Path(__file__).with_name("frozen.json")


class FrozenFileError(BadInput):
    """The file of frozen digests cannot be read."""


class NotFrozen(Refused):
    """A builder that checks its own digest made `kernel`, and found that it has changed."""

    def __init__(self, code: str, kernel: Kernel, difference: str) -> None:
        reason = f"{difference}\nIf the change is meant, `sassgate freeze` accepts it"
        super().__init__(code, "frozen", reason, value=kernel.sha256, telemetry=kernel.telemetry)
        self.kernel = kernel


def load(path: Path = PATH) -> dict[str, bytes]:
    """The frozen images by name, each checked against the digest stored beside it."""
    try:
        return _parse(path.read_bytes())
    except (OSError, ValueError, KeyError, TypeError, AttributeError, zlib.error) as error:
        raise FrozenFileError(f"cannot read the frozen digests in {path}: {error}") from error


@cache
def _parse(contents: bytes) -> dict[str, bytes]:
    stored = json.loads(contents)
    if stored["format"] != FORMAT:
        raise BadInput(f"it has format {stored['format']}, and this release reads {FORMAT}")
    images = {}
    for name, entry in stored["kernels"].items():
        images[name] = zlib.decompress(base64.b64decode(entry["image"]))
        if hashlib.sha256(images[name]).hexdigest() != entry["sha256"]:
            raise BadInput(f"the digest of {name} is not that of the image stored with it")
    return images


def save(images: Mapping[str, bytes], path: Path) -> None:
    kernels = {
        name: {
            "sha256": hashlib.sha256(image).hexdigest(),
            "image": base64.b64encode(zlib.compress(image, 9)).decode(),
        }
        for name, image in sorted(images.items())
    }
    partial = path.with_name(path.name + ".partial")
    partial.write_text(json.dumps({"format": FORMAT, "kernels": kernels}, indent=1) + "\n")
    partial.replace(path)


def difference(name: str, image: bytes, frozen: Mapping[str, bytes]) -> str | None:
    """How an image differs from the frozen one, instruction by instruction, if it does."""
    if name not in frozen:
        return f"{name} has no frozen digest"
    if frozen[name] == image:
        return None
    old, new = (hashlib.sha256(each).hexdigest() for each in (frozen[name], image))
    lines = difflib.unified_diff(
        _listing(frozen[name]), _listing(image), f"frozen {old}", f"built  {new}", n=2, lineterm=""
    )
    return "\n".join([f"{name} differs from its frozen image", *lines])


def _listing(image: bytes) -> list[str]:
    try:
        return disassemble(image).splitlines()
    except EncodingError:  # The change may be to the encoder itself.
        return [f"{word:032x}" for word in words(image)]
