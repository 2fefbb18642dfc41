"""Fetching the full corpus from one pinned commit of ConvLab-2, checked against git's own checksums."""

import hashlib
import logging
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path

from tqdm import tqdm

from tod.errors import UserError
from tod.files import cache_folder, staged

COMMIT = "b014b81fcb1ff74f54681917eee39c14c87af3e5"
URL = f"https://raw.githubusercontent.com/thu-coai/ConvLab-2/{COMMIT}/data"
MIRROR_VARIABLE = "TODTUNE_MULTIWOZ_URL"
BLOBS = {
    "multiwoz/db/attraction_db.json": "9e598911fa211587930abab0b8dfb2e60570e258",
    "multiwoz/db/hospital_db.json": "f8873e34de42b857c746266e1ff10dc52b872b29",
    "multiwoz/db/hotel_db.json": "09729f1d32eef4f1fe94bac5d873ec6189302dcb",
    "multiwoz/db/police_db.json": "e040cec446bbd98d1a145d4a0a49d487c7623fdf",
    "multiwoz/db/restaurant_db.json": "58ed562b1f87aba62d9e40fa5c909e1ff470a6f2",
    "multiwoz/db/train_db.json": "050d9f184809d69d32d5f2f4996905609b176b55",
    "multiwoz/test.json.zip": "992547e1533b907a5fb876279c50d1887f945fa9",
    "multiwoz/train.json.zip": "ab9c65bb433f0a344494d28874f31e4916ab0efd",
    "multiwoz/val.json.zip": "7219d88a7c1dd6822c299d030233ed2ecef523ba",
    "multiwoz_zh/human_val.json.zip": "a5fd77626e22921465840fb33ef96b07c3f1c428",
    "multiwoz_zh/test.json.zip": "1c8a1914093333c80f302c06106aac2444513ba1",
    "multiwoz_zh/train.json.zip": "bb620c335b2e85206bcf8455d87bfdd9ca912779",
    "multiwoz_zh/val.json.zip": "d2c6dc0c72fb7126c7cd1a1c62b234fd89659395",
    "multiwoz_zh/vocab_dict.json": "688643869781ae5ade4938e491264f35410c6dfe",
}
_TIMEOUT_SECONDS = 30
_LARGEST_BYTES = 100 << 20  # GitHub stores no larger file

log = logging.getLogger(__name__)


def download(language: str) -> Path:
    """A cache folder in ConvLab-2's layout that holds what this language needs, every file checked."""
    cache = cache_folder() / f"convlab2-{COMMIT[:7]}"
    base = (os.environ.get(MIRROR_VARIABLE) or URL).rstrip("/")
    for name, blob in BLOBS.items():
        path = cache / name
        needed = language == "zh" or name.startswith("multiwoz/")
        if needed and not (path.is_file() and blob_id(path.read_bytes()) == blob):
            content = _fetch(f"{base}/{name}", name, blob)
            with staged(path) as draft:
                draft.write_bytes(content)
    log.info("Reading MultiWOZ from %s", cache)
    return cache


def blob_id(content: bytes) -> str:
    """What `git hash-object` gives."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _fetch(url: str, name: str, blob: str) -> bytes:
    content = bytearray()
    try:
        with (
            urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply,
            tqdm(desc=name, total=getattr(reply, "length", None), unit="B", unit_scale=True) as progress,
        ):
            while len(content) <= _LARGEST_BYTES and (chunk := reply.read(1 << 16)):
                content += chunk
                progress.update(len(chunk))
    except (OSError, HTTPException, ValueError) as error:
        raise _failure(url, getattr(error, "reason", error)) from None
    if blob_id(bytes(content)) != blob:
        raise _failure(url, "its checksum is wrong, so it was cut short or changed on the way")
    return bytes(content)


def _failure(url: str, reason: object) -> UserError:
    return UserError(
        f"could not download {url} ({reason}). Run again to go on from there, or set {MIRROR_VARIABLE} to "
        f"a mirror. To work offline, copy the data folder of github.com/thu-coai/ConvLab-2 at commit "
        f"{COMMIT[:7]} and run: python -m data_prep.multiwoz --source FOLDER --out CORPUS"
    )
