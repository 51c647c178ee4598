def pytest_terminal_summary(terminalreporter, config):
    for benchmark in getattr(getattr(config, "_benchmarksession", None), "benchmarks", []):
        figures = ", ".join(f"{name}: {value:,}" for name, value in benchmark.extra_info.items())
        terminalreporter.write_line(f"{benchmark.name}: {figures}")
