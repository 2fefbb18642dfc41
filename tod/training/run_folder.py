"""A run's folder: whose it is, which checkpoints in it are whole, and whether it has finished."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError

from tod.errors import UserError, first_few
from tod.files import read_json, require_version, write_json

RECORD, RESULTS, _SEAL, _LOCK = "run.json", "train_results.json", "complete", ".lock"
FORMAT_VERSION = 1


def check(folder: Path, identity: dict[str, Any]) -> bool:
    """Refuse a folder that holds anything but this very run. Returns whether the run has finished."""
    if not (folder / RECORD).is_file():
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise UserError(f"{folder} holds other files; choose a new --output_dir")
        return False
    record = read_json(folder / RECORD)
    require_version(record, FORMAT_VERSION, folder / RECORD)
    # A setting that the record lacks came with a later release, and its default is what the run had.
    changed = [
        f"{key} was {old}, is {identity[key]}"
        for key, old in record["run"].items()
        if identity.get(key, old) != old
    ]
    if changed:
        raise UserError(
            f"{folder} holds a run with other settings or data ({first_few(changed)}); choose a new --output_dir"
        )
    return (folder / RESULTS).is_file()


@contextmanager
def claim(folder: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Hold the folder against a second copy of the run, and clear away what a kill left half written."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(f"{folder} is being trained by another process") from None
    try:
        write_json(folder / RECORD, {"format_version": FORMAT_VERSION, "run": identity})
        for checkpoint in set(_numbered(folder)) - set(whole_checkpoints(folder)):
            shutil.rmtree(checkpoint)
        yield
    finally:
        lock.release()


def whole_checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    return [checkpoint for checkpoint in _numbered(folder) if (checkpoint / _SEAL).is_file()]


@contextmanager
def saving(target: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each writer reports a full disk as a type of its own
        if not isinstance(error, OSError | SafetensorError | RuntimeError) and "os error" not in str(error):
            raise
        free = shutil.disk_usage(target.parent).free >> 20
        raise UserError(
            f"could not write {target} ({error}); its disk has {free} MB free. Earlier checkpoints are whole:"
            " make room, and the same command resumes"
        ) from None


def seal(checkpoint: Path, keep: int | None, best: str | None) -> None:
    """Mark a checkpoint whole. Only then are older ones removed, and never the best."""
    (checkpoint / _SEAL).touch()
    for old in whole_checkpoints(checkpoint.parent)[:-keep] if keep else ():
        if old.name != Path(best or "").name:
            (old / _SEAL).unlink()
            shutil.rmtree(old)


def _numbered(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("checkpoint-*") if path.name.partition("-")[2].isdigit()]
    return sorted(found, key=lambda path: int(path.name.partition("-")[2]))
