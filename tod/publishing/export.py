"""The fixed list of files that may leave a run, with local paths taken out of them."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError, safe_open

from tod.errors import UserError
from tod.files import read_json, require_vacant, require_version, staged
from tod.model.format_file import ADAPTER_FILE, FORMAT_FILE, FORMAT_VERSION, local_format_file
from tod.publishing.card import Base, describe_base, model_card

_WEIGHTS = "model.safetensors"
_COPIED = (_WEIGHTS, "tokenizer.json")
_CLEANED = ("config.json", "generation_config.json", "tokenizer_config.json")

Files = dict[str, Path | bytes]


def export(run: str | Path, folder: str | Path, base_model: str = "", license: str = "") -> None:
    """Write a checkpoint and its model card into a new folder, whole or not at all."""
    require_vacant(folder)
    name = Path(folder).resolve().name
    with shared_files(Path(run), name, base_model, license) as files, staged(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            if isinstance(content, Path):
                shutil.copyfile(content, draft / name)
            else:
                (draft / name).write_bytes(content)


@contextmanager
def shared_files(run: Path, name: str, base_model: str = "", license: str = "") -> Iterator[Files]:
    path = local_format_file(run)
    record = read_json(path)
    require_version(record, FORMAT_VERSION, path)
    try:
        base = describe_base(base_model or record["origin"]["model"], license)
        record["origin"] = _shared_origin(record["origin"], base)
        card = model_card(name, record, base, run)
    except (AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{path}: damaged ({error})") from None
    with _merged(run) as source:
        _require_whole(source)
        files: Files = {name: source / name for name in _COPIED}
        files |= {name: _json(_without_paths(read_json(source / name))) for name in _CLEANED}
        yield files | {FORMAT_FILE: _json(record), "README.md": card.encode()}


@contextmanager
def _merged(run: Path) -> Iterator[Path]:
    if not (run / ADAPTER_FILE).is_file():
        yield run
        return
    from tod.model.checkpoint import Checkpoint

    with TemporaryDirectory() as scratch:
        Checkpoint.load(run, "cpu").save(scratch)
        yield Path(scratch)


def _require_whole(source: Path) -> None:
    for name in ("tokenizer.json", *_CLEANED):
        if not isinstance(read_json(source / name), dict):
            raise UserError(f"{source / name}: expected a JSON object")
    try:
        safe_open(source / _WEIGHTS, "numpy")
    except (OSError, SafetensorError) as error:
        raise UserError(f"{source / _WEIGHTS}: missing or cut short ({error})") from None


def _shared_origin(origin: dict[str, Any], base: Base) -> dict[str, Any]:
    settings = {key: value for key, value in origin["settings"].items() if key not in ("data", "model")}
    kept: dict[str, Any] = {
        key: origin[key] for key in ("script", "stock_base", "trainer_options") if key in origin
    }
    return {"model": base.name, "settings": settings, **kept}


def _without_paths(config: dict[str, Any]) -> dict[str, Any]:
    """A base model's own configuration can hold the paths of whoever saved it."""
    return {key: value for key, value in config.items() if not key.endswith(("_path", "_file", "_dir"))}


def _json(content: object) -> bytes:
    return (json.dumps(content, ensure_ascii=False, indent=2) + "\n").encode()
