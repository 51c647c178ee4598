"""Why something could not be tried on a GPU. A kernel's own failures are KernelFaults."""


class GpuUnavailable(RuntimeError):
    """There is no GPU, or this one cannot do what was asked. Neither a pass nor a failure."""


class DriverError(RuntimeError):
    """A driver call returned a status other than success."""

    def __init__(self, call: str, status: str) -> None:
        super().__init__(call, status)
        self.call = call
        self.status = status

    def __str__(self) -> str:
        return f"{self.call} returned {self.status}"
