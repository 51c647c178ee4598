"""Autotuning with no clock: every configuration has to be right, so each is run."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.errors import OutOfResources, PTXASError

from conformance.emulator.memory.unwritten import Snapshot
from conformance.fault import KernelFault
from conformance.ops.triton.arguments import array_of, pointed_to_by
from conformance.ops.triton.session import SESSIONS, Tuning

_DOES_NOT_FIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)
"""What Triton's own autotuner passes over."""


def run_autotuned(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """In place of `Autotuner.run`. It leaves no choice behind for a GPU to find."""
    __tracebackhide__ = True
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    try:
        call = _TunedCall(tuner, args, kwargs)
        configs = [*tuner.prune_configs(kwargs)] if len(tuner.configs) > 1 else tuner.configs
        if tuning := SESSIONS[-1].tuning:
            return call.run_one(configs, tuning)
        return call.run_all(configs)
    finally:
        tuner.nargs = None


class _TunedCall:
    def __init__(self, tuner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._tuner, self._args, self._kwargs = tuner, args, kwargs
        self._named = tuner.nargs | kwargs

    def run_one(self, configs: list[Any], tuning: Tuning) -> Any:
        """As a call after the tuning, when `reset_to_zero` no longer does anything."""
        __tracebackhide__ = True
        tuning.turns, start = max(tuning.turns, len(configs)), tuning.turn % len(configs)
        *earlier, last = configs[start:] + configs[:start]
        for config in earlier:
            try:
                return self._run(config, tuning)
            except _DOES_NOT_FIT:
                continue
        return self._run(last, tuning)

    def run_all(self, configs: list[Any]) -> Any:
        __tracebackhide__ = True
        if len(configs) > 1 and self._is_first_with_its_key():
            self._tuner.pre_hook(self._named | configs[0].all_kwargs(), reset_only=True)
        inputs, results, refusals = self._snapshots(), None, []
        for config in configs:
            try:
                kernel = self._run(config)
                results = results or (config, kernel, self._snapshots())
            except _DOES_NOT_FIT as error:
                refusals.append(error)
            _restore(inputs)
        if not results:
            raise refusals[0]
        self._tuner.best_config, kernel, outputs = results
        _restore(outputs)
        return kernel

    def _run(self, config: Any, tuning: Tuning | None = None) -> Any:
        __tracebackhide__ = True
        tuner = self._tuner
        described = f"{tuner.base_fn.__name__} with the configuration {config}"
        tuner.best_config = config
        if config.pre_hook:
            config.pre_hook(self._named | config.all_kwargs())
        try:
            kernel = tuner.fn.run(*self._args, **self._kwargs, **config.all_kwargs())
        except KernelFault as fault:
            fault.args = (f"{fault}\n  in {described}",)
            raise
        if tuning and len(tuner.configs) > 1:
            tuning.chosen[described] = None
        return kernel

    def _is_first_with_its_key(self) -> bool:
        types = (str(each.dtype) for each in self._named.values() if hasattr(each, "dtype"))
        key = (self._tuner, *map(self._named.get, self._tuner.keys), *types)
        is_first = key not in SESSIONS[-1].tuned
        SESSIONS[-1].tuned.add(key)
        return is_first

    def _snapshots(self) -> list[Snapshot]:
        return [*map(Snapshot, _arrays_in(self._named.items()))]


def _arrays_in(named: Iterable[tuple[str, Any]]) -> Iterator[Any]:
    for name, value in named:
        if isinstance(value, tuple | list):
            yield from _arrays_in((name, each) for each in value)
        elif isinstance(array := array_of(name, value), np.ndarray):
            yield array
            yield from (each for each in pointed_to_by(array) or () if each is not None)


def _restore(snapshots: Iterable[Snapshot]) -> None:
    for each in snapshots:
        each.restore()
