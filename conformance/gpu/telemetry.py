"""What NVML says about the GPU that ran a kernel. Nothing here changes a setting."""

from collections.abc import Callable
from typing import Any

_THROTTLES = {
    0x002: "application clocks setting",
    0x004: "software power cap",
    0x008: "hardware slowdown",
    0x010: "sync boost",
    0x020: "software thermal slowdown",
    0x040: "hardware thermal slowdown",
    0x080: "hardware power brake",
    0x100: "display clock setting",
}
_IDLE = 0x001


def _throttle_reasons(nvml: Any, device: Any) -> list[str]:
    mask = nvml.nvmlDeviceGetCurrentClocksEventReasons(device) & ~_IDLE
    bits = (1 << at for at in range(mask.bit_length()) if mask >> at & 1)
    return [_THROTTLES.get(bit, f"reason {bit:#x}") for bit in bits]


QUERIES: dict[str, Callable[[Any, Any], Any]] = {
    "name": lambda nvml, device: nvml.nvmlDeviceGetName(device),
    "driver": lambda nvml, _: nvml.nvmlSystemGetDriverVersion(),
    "sm_clock_mhz": lambda nvml, device: nvml.nvmlDeviceGetClockInfo(device, nvml.NVML_CLOCK_SM),
    "max_sm_clock_mhz": lambda nvml, device: nvml.nvmlDeviceGetMaxClockInfo(
        device, nvml.NVML_CLOCK_SM
    ),
    "memory_clock_mhz": lambda nvml, device: nvml.nvmlDeviceGetClockInfo(
        device, nvml.NVML_CLOCK_MEM
    ),
    # Averaged over a second on most GPUs, so it cannot describe one launch.
    "power_watts": lambda nvml, device: nvml.nvmlDeviceGetPowerUsage(device) / 1000,
    "power_limit_watts": lambda nvml, device: nvml.nvmlDeviceGetEnforcedPowerLimit(device) / 1000,
    # Counts from when the driver loaded; only a difference means anything.
    "energy_joules": lambda nvml, device: nvml.nvmlDeviceGetTotalEnergyConsumption(device) / 1000,
    "temperature_celsius": lambda nvml, device: nvml.nvmlDeviceGetTemperatureV(
        device, nvml.NVML_TEMPERATURE_GPU
    ),
    "throttle_reasons": _throttle_reasons,
}


class Sensors:
    """One GPU's sensors. It is found by UUID, since NVML's indices need not match CUDA's."""

    def __init__(self, uuid: str) -> None:
        self._uuid = uuid
        self._nvml: Any = None
        self._device: Any = None
        self._problem: str | None = None
        try:
            import pynvml
        except ImportError as error:
            self._problem = f"nvidia-ml-py is not installed ({error})"
            return
        self._nvml = pynvml
        try:
            pynvml.nvmlInit()
            try:
                self._device = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
            except pynvml.NVMLError_NotFound:
                self._device = pynvml.nvmlDeviceGetHandleByUUID(f"MIG-{uuid}")
        except pynvml.NVMLError as error:
            self._problem = _reason(error)

    def read(self) -> dict[str, Any]:
        """Every field, as None where NVML cannot answer. `unavailable` says why, field by field."""
        values: dict[str, Any] = {"uuid": self._uuid, **dict.fromkeys(QUERIES)}
        if self._problem:
            return values | {"unavailable": dict.fromkeys(QUERIES, self._problem)}
        unavailable = {}
        for field, query in QUERIES.items():
            try:
                values[field] = query(self._nvml, self._device)
            except (self._nvml.NVMLError, AttributeError) as error:  # An older binding lacks some.
                unavailable[field] = _reason(error)
        return values | {"unavailable": unavailable}


def _reason(error: Exception) -> str:
    """The error's name. Its text could need the very library that failed to load."""
    return type(error).__name__.removeprefix("NVMLError_")
