"""Reading with errors that name the place, and writing that is all or nothing."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tod.errors import UserError


def read_text(path: str | Path, encoding: str = "utf-8-sig") -> str:
    try:
        return Path(path).read_text(encoding).removeprefix("\ufeff")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except LookupError:
        raise UserError(f"{encoding!r} is not an encoding; try gbk, big5 or utf-16") from None
    except UnicodeError:
        hint = ", or name its encoding when you import it: --encoding gbk for a CSV file from Chinese Excel"
        is_structured = Path(path).suffix.lower() in (".json", ".yaml", ".yml")
        raise UserError(
            f"{path}: not {encoding.removesuffix('-sig')} text; save it as UTF-8{'' if is_structured else hint}"
        ) from None


def parse_json(text: str | bytes, source: str | Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise UserError(f"{source}, {place}: not valid JSON ({error.msg})") from None
    except (UnicodeError, RecursionError):
        raise UserError(f"{source}: not a JSON file") from None


def read_json(path: str | Path) -> Any:
    return parse_json(read_text(path), path)


def write_json(path: str | Path, content: object) -> None:
    write_text(path, json.dumps(content, ensure_ascii=False, indent=2) + "\n")


def write_text(path: str | Path, text: str) -> None:
    if Path(path).is_char_device() or Path(path).is_fifo():  # /dev/stdout must not be renamed over
        Path(path).write_text(text, "utf-8")
        return
    with staged(path) as draft:
        draft.write_text(text, "utf-8")


@contextmanager
def staged(path: str | Path) -> Iterator[Path]:
    """Yield a name beside `path` to write a file or folder at; it becomes `path` only if all went well."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".partial-{os.getpid()}-{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


@contextmanager
def keeping_earlier(path: Path) -> Iterator[None]:
    """If what `path` held is written over with something else, it stays beside it under a name of its own."""
    earlier = path.read_bytes() if path.is_file() else b""
    yield
    if earlier and earlier != path.read_bytes():
        path.with_stem(f"{path.stem}-earlier-{zlib.crc32(earlier):08x}").write_bytes(earlier)


def require_vacant(folder: str | Path) -> None:
    """Refuse an output folder that holds anything. Call it before the long work, too."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{path} already exists; choose a new folder, or remove this one first")


def require_version(content: object, supported: int, source: str | Path) -> None:
    """Refuse a stored file that is not in a format this release reads."""
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int) or version < 1:
        raise UserError(f'{source}: expected a JSON object with "format_version": {supported}')
    if version > supported:
        raise UserError(f"{source}: format version {version} is newer than this release; upgrade todtune")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "todtune"
