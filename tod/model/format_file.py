"""The file that makes a transformers folder a checkpoint. No torch here, so that exporting needs none."""

from pathlib import Path

from tod.errors import UserError

FORMAT_FILE, FORMAT_VERSION = "tod_format.json", 1
ADAPTER_FILE = "adapter_config.json"  # peft's: the folder holds an adapter in place of whole weights


def local_format_file(folder: Path) -> Path:
    if (folder / FORMAT_FILE).is_file():
        return folder / FORMAT_FILE
    if (folder / "run.json").is_file():
        raise UserError(
            f"{folder}: training has not finished; rerun its command, or give one of its checkpoint-* folders"
        )
    raise UserError(f"{folder} is not a todtune checkpoint: there is no {folder / FORMAT_FILE}")
