"""Trees that stand in for /sys, through SYSFS_PATH."""


def fake_sysfs(folder, files):
    """Writes {"pmu/file": text}, and gives the environment that selects it."""
    for name, text in files.items():
        path = folder / "sys/bus/event_source/devices" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return {"SYSFS_PATH": str(folder / "sys")}


def uncore_unit(name, cpu):
    """A PMU whose event `ticks` is the kernel's cpu-clock, so that it really counts."""
    return {
        f"{name}/type": 1,
        f"{name}/cpumask": cpu,
        f"{name}/format/event": "config:0-7",
        f"{name}/events/ticks": "event=0",
        f"{name}/events/ticks.scale": "1e-6",
        f"{name}/events/ticks.unit": "Joules",
    }
