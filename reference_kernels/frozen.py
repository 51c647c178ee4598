"""The frozen SHA-256 of each named kernel, kept with its image so that a mismatch can be shown."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from encoder.arch import get_arch
from encoder.errors import BadInput
from encoder.text.difference import instruction_diff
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


def load_if_any(path: Path) -> dict[str, bytes]:
    return load(path) if path.exists() else {}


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


def difference(name: str, kernel: Kernel, frozen: Mapping[str, bytes]) -> str | None:
    """How a kernel differs from its frozen image, instruction by instruction, if it does."""
    if name not in frozen:
        return f"{name} has no frozen digest"
    if frozen[name] == kernel.image:
        return None
    old = f"frozen {hashlib.sha256(frozen[name]).hexdigest()}", frozen[name]
    diff = instruction_diff(old, (f"built  {kernel.sha256}", kernel.image), get_arch(kernel.arch))
    return f"{name} differs from its frozen image\n{diff}"
