"""NVML as a stand-in. It lists every device, whatever CUDA_VISIBLE_DEVICES says, as NVML does."""

import pynvml

from tests.standin.libraries import SETTINGS, UUIDS

MAX_CLOCK = 2000


class Nvml:
    def __getattribute__(self, name):
        if name in SETTINGS.get("unsupported", ()):
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
        return super().__getattribute__(name)

    def nvmlInit(self):
        pass

    def nvmlDeviceGetHandleByUUID(self, text):
        kind, _, identity = text.partition("-")
        if kind != SETTINGS.get("uuid_prefix", "GPU") or identity not in UUIDS:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_FOUND)
        return UUIDS.index(identity)

    def nvmlSystemGetDriverVersion(self):
        return "0.0"

    def nvmlDeviceGetName(self, device):
        return f"stand-in {device}"

    def nvmlDeviceGetClockInfo(self, device, clock):
        return round(MAX_CLOCK * SETTINGS.get("clock", 1))

    def nvmlDeviceGetMaxClockInfo(self, device, clock):
        return MAX_CLOCK

    def nvmlDeviceGetPowerUsage(self, device):
        return 100_000

    def nvmlDeviceGetEnforcedPowerLimit(self, device):
        return 300_000

    def nvmlDeviceGetTotalEnergyConsumption(self, device):
        return 5000

    def nvmlDeviceGetTemperatureV(self, device, sensor):
        return 40 + device

    def nvmlDeviceGetCurrentClocksEventReasons(self, device):
        throttled = pynvml.nvmlClocksEventReasonSwThermalSlowdown * (SETTINGS.get("clock", 1) < 1)
        return pynvml.nvmlClocksEventReasonGpuIdle | throttled
