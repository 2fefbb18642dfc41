"""A run's folder: whose it is, which checkpoints in it are whole, and whether it has finished."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tod.errors import UserError, first_few
from tod.files import read_json, require_version, write_json

RECORD, RESULTS, _SEAL, _LOCK = "run.json", "train_results.json", "complete", ".lock"
FORMAT_VERSION = 1


def record(folder: Path) -> dict[str, Any] | None:
    """What the run in this folder began with: its settings as "run", and its number of "steps"."""
    if not (folder / RECORD).is_file():
        return None
    content = read_json(folder / RECORD)
    require_version(content, FORMAT_VERSION, folder / RECORD)
    if not isinstance(content.get("run"), dict):
        raise UserError(f'{folder / RECORD}: damaged (no "run" object); choose a new --output_dir')
    return content


def results(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """Those of the run, if it has finished. A folder that holds anything but this very run is refused."""
    if not (begun := record(folder)):
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise UserError(f"{folder} holds other files; choose a new --output_dir")
        return None
    # A setting that the record lacks came with a later release, and its default is what the run had.
    changed = [
        f"{key} was {old}, is {identity[key]}"
        for key, old in begun["run"].items()
        if identity.get(key, old) != old
    ]
    if changed:
        raise UserError(
            f"{folder} holds a run with other settings or data ({first_few(changed)});"
            " choose a new --output_dir"
        )
    return read_json(folder / RESULTS) if (folder / RESULTS).is_file() else None


@contextmanager
def claim(folder: Path, identity: dict[str, Any], steps: int) -> Iterator[Path | None]:
    """Hold the folder against a second copy of the run, and yield the checkpoint to resume from."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise UserError(f"{folder} is being trained by another process") from None
    with lock:
        if results(folder, identity):
            raise UserError(f"{folder} has just been finished by another process")
        if (folder / RECORD).is_file():
            _clear_half_written(folder)
        else:
            write_json(folder / RECORD, {"format_version": FORMAT_VERSION, "run": identity, "steps": steps})
            flush(folder)
        yield next(reversed(whole_checkpoints(folder)), None)


def checkpoint_at(folder: str | Path, step: int) -> Path:
    return Path(folder) / f"checkpoint-{step}"


def whole_checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    return [checkpoint for checkpoint in _numbered(folder) if (checkpoint / _SEAL).is_file()]


@contextmanager
def saving(folder: Path) -> Iterator[None]:
    """Report a write into the run's folder that fails, and give back the room that it took."""
    try:
        yield
    except Exception as error:  # each writer reports a full disk as a type of its own
        if not isinstance(error, OSError | RuntimeError) and "os error" not in str(error):
            raise
        free = shutil.disk_usage(folder).free >> 20
        _clear_half_written(folder)
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"could not write in {folder}, whose disk had {free} MB free ({cause}). Its checkpoints are"
            " whole: make room, and the same command resumes"
        ) from None


def seal(checkpoint: Path, keep: int | None, best_step: int | None) -> None:
    """Mark a checkpoint whole. Only then are older ones removed, and never the best."""
    flush(checkpoint)
    (checkpoint / _SEAL).touch()
    for old in whole_checkpoints(checkpoint.parent)[:-keep] if keep else ():
        if _step(old) != best_step:
            (old / _SEAL).unlink()
            shutil.rmtree(old)


def flush(folder: Path) -> None:
    """Wait until the folder's files are on the disk: a network disk says only now that it is full."""
    for path in filter(Path.is_file, folder.glob("[!.]*")):
        with path.open("r+b") as file:
            os.fsync(file)


def _clear_half_written(folder: Path) -> None:
    for checkpoint in set(_numbered(folder)) - set(whole_checkpoints(folder)):
        shutil.rmtree(checkpoint)
    for draft in [*folder.rglob(".partial-*"), *folder.rglob(".tmp??????")]:  # ours, and safetensors'
        if draft.is_file():
            draft.unlink()


def _numbered(folder: Path) -> list[Path]:
    found = [path for path in folder.glob("checkpoint-*") if path.name.partition("-")[2].isdecimal()]
    return sorted(found, key=_step)


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.partition("-")[2])
