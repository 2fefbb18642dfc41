"""Uploading to the Hugging Face Hub, in one commit that lands whole or not at all."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError

from tod.errors import UserError
from tod.model.format_file import local_format_file
from tod.publishing.card import is_unedited
from tod.publishing.export import shared_files

logger = logging.getLogger(__name__)

_SECOND_CARD = "TODTUNE.md"
_LOG_IN = "run `hf auth login`, or set HF_TOKEN, with a token that may write"


def check_access(repository: str, public: bool = False) -> str:
    """Prove that an upload will be allowed, creating the repository if need be. Returns its `owner/name`."""
    if not get_token():
        raise UserError(f"no Hugging Face token: {_LOG_IN}")
    api = HfApi()
    with _reporting(f"cannot upload to {repository}"):
        repository = api.create_repo(repository, private=not public, exist_ok=True).repo_id
        api.auth_check(repository, write=True)
        is_private = api.model_info(repository).private
    if not is_private and not public:
        raise UserError(
            f"{repository} exists and is public. Choose another name, or allow it: --public for tod.hub,"
            " --hub_public in training"
        )
    if is_private and public:
        logger.warning("%s exists and stays private; its settings page can change that", repository)
    return repository


def push(
    run: str | Path, repository: str, public: bool = False, base_model: str = "", license: str = ""
) -> str:
    """Upload what `export` would write. Returns the repository's address."""
    local_format_file(Path(run))
    repository, api = check_access(repository, public), HfApi()
    advice = f"Nothing is lost: python -m tod.hub push {run} {repository}{' --public' * public} tries again"
    with (
        shared_files(Path(run), repository, base_model, license) as files,
        _reporting(f"the upload to {repository} failed", advice),
    ):
        if _has_own_card(api, repository):
            logger.info("%s keeps its own README.md; the new card is %s", repository, _SECOND_CARD)
            files[_SECOND_CARD] = files.pop("README.md")
        operations = [CommitOperationAdd(name, content) for name, content in files.items()]
        api.create_commit(repository, operations, commit_message="Upload the model with todtune")
    return f"{api.endpoint}/{repository}"


def _has_own_card(api: HfApi, repository: str) -> bool:
    try:
        card = Path(api.hf_hub_download(repository, "README.md")).read_text("utf-8", "replace")
    except RemoteEntryNotFoundError:
        return False
    body = re.sub(r"\A---\n.*?\n---", "", card, flags=re.DOTALL)  # the Hub's own form writes only a header
    return bool(body.strip()) and not is_unedited(card)


@contextmanager
def _reporting(problem: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client, its HTTP library and its file transfers share no type
        cause = error.__cause__ if isinstance(error.__cause__, HfHubHTTPError) else error
        reason = str(cause).strip().partition("\n")[0].rstrip(".")
        if isinstance(cause, HfHubHTTPError):
            status = cause.response.status_code
            reason = f"the Hub answered {status} ({cause.server_message or cause.response.reason_phrase})"
            reason += f"; {_LOG_IN}" * (status in (401, 403))
        raise UserError(f"{problem}: {reason}. {advice}".strip()) from None
