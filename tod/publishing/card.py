"""The model card: where a model came from, how it was trained, and what it scored."""

import json
import logging
import re
import shlex
import textwrap
import zlib
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from huggingface_hub import EvalResult, ModelCardData, hf_hub_download
from huggingface_hub.repocard import metadata_load

from tod.errors import UserError
from tod.files import read_json, require_version
from tod.metrics.result import FORMAT_VERSION
from tod.metrics.statistics import TITLES
from tod.training.arguments import Settings

logger = logging.getLogger(__name__)

_METRICS = ("jga", "bleu", "inform", "success", "combined")
_NEEDS_MASK = """This model reads its context both ways, which plain `generate` does not. Without todtune:

```python
import torch


def write(model, tokenizer, context, **options):
    \"\"\"`context` runs from `[CLS]` up to, and not including, `<|endofcontext|>`.\"\"\"
    read = tokenizer(context, return_tensors="pt").input_ids
    unmasked = torch.zeros(1, 1, read.shape[1], read.shape[1])
    cache = model(read, attention_mask=unmasked, use_cache=True).past_key_values
    prompt = tokenizer(context + "<|endofcontext|><|belief|>", return_tensors="pt")
    return tokenizer.decode(model.generate(**prompt, cache=cache, **options)[0])
```"""
_SEAL = "<!-- todtune {:08x}: a push replaces this card only while it is unedited -->\n"
_UNNAMED = "MODEL"  # stands for a base model that was a local folder


class Base(NamedTuple):
    name: str  # a Hub id, `scratch:…` or `_UNNAMED`
    license: dict[str, Any]  # the card's `license`, `license_name` and `license_link`

    @property
    def is_on_hub(self) -> bool:
        return self.name != _UNNAMED and not self.name.startswith("scratch:")


def describe_base(model: str, license: str = "") -> Base:
    """The licence is the one on the base model's own card, unless one is given."""
    chosen = {"license": license} if license else {}
    if model.startswith("scratch:"):
        return Base(model, chosen)
    is_folder = Path(model).exists() or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", model, re.ASCII)
    name = _UNNAMED if is_folder else model
    stated = chosen or _stated_license(model, on_hub=name != _UNNAMED)
    if not stated:
        logger.warning("No licence found for %s; state it with python -m tod.hub … --license ID", model)
    return Base(name, stated or {"license": "unknown"})


def _stated_license(model: str, on_hub: bool) -> dict[str, str]:
    try:
        card = metadata_load(hf_hub_download(model, "README.md") if on_hub else Path(model, "README.md"))
    except (OSError, ValueError, yaml.YAMLError):
        return {}
    return {key: card[key] for key in ("license", "license_name", "license_link") if card and key in card}


def model_card(name: str, record: dict[str, Any], base: Base, run: Path) -> str:
    """`record` is the format file, with no local paths left in it."""
    schema, origin, scores = record["schema"], record["origin"], _read_scores(run)
    metadata = ModelCardData(
        model_name=name,
        language=schema["language"] if re.fullmatch("[a-z]{2,3}", schema["language"]) else None,
        base_model=base.name if base.is_on_hub else None,
        library_name="transformers",
        pipeline_tag="text-generation",
        tags=["todtune", "task-oriented-dialogue"],
        eval_results=_eval_results(scores, schema.get("name") or "unnamed corpus") or None,
        **base.license,
    )
    corpus = [schema.get("name"), schema.get("description"), "Domains: " + ", ".join(schema["domains"])]
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        "# " + re.sub(r"[^\w.-]+", " ", name),
        "A task-oriented dialogue model: it reads a conversation and writes the dialogue state, the system's"
        " acts and a response with placeholders, which todtune fills from a database. No dialogues or tables"
        " are included.",
        "## Use",
        f"```sh\npython -m tod.chat {shlex.quote(name)} --data CORPUS\n```",
        "`AutoModelForCausalLM` and `AutoTokenizer` also open it, without todtune or remote code."
        " `tod_format.json` holds the schema, the sequence format and every setting.",
        *[_NEEDS_MASK] * record["sequence"].get("bidirectional", False),
        "## Base model",
        _base_sentence(base),
        "## Corpus",
        textwrap.indent("\n".join(filter(None, corpus)), "    "),  # a code block: the text stays text
        "## Training",
        f"With the defaults of todtune {version('todtune')}, in one process:",
        f"```sh\n{_command(origin)}\n```",
        "## Scores",
        *([_score_table(*item) for item in scores.items()] or ["This model has not been scored."]),
    ]
    return _sealed("\n\n".join(sections) + "\n\n")


def is_unedited(card: str) -> bool:
    return card == _sealed(card.rpartition("<!--")[0])


def _sealed(text: str) -> str:
    return text + _SEAL.format(zlib.crc32(text.encode()))


def _base_sentence(base: Base) -> str:
    if base.name.startswith("scratch:"):
        return f"None: it was trained from random weights (`{base.name}`)."
    source = f"`{base.name}`" if base.is_on_hub else "a local model"
    return f"Fine-tuned from {source}. Licence: `{base.license.get('license')}`."


def _command(origin: dict[str, Any]) -> str:
    history = Settings(state_format=origin["settings"]["state_format"]).history
    defaults = asdict(Settings()) | {"history": history}
    settings = {key: value for key, value in origin["settings"].items() if value != defaults.get(key)}
    chosen = {"model": origin["model"], "objective": origin["settings"]["objective"]} | settings
    flags = [f"--{key}" if value is True else _flag(key, value) for key, value in chosen.items()]
    for key, value in origin.get("trainer_options", {}).items():
        if value not in (None, -1) and value is not False:
            flags.append(_flag(key, value))
    lines = ["python -m tod.train --data CORPUS --output_dir RUN"]
    for flag in flags:
        if len(lines[-1]) + len(flag) < 96:
            lines[-1] += f" {flag}"
        else:
            lines.append(f"  {flag}")
    return " \\\n".join(lines)


def _flag(name: str, value: object) -> str:
    if value is False:
        return f"--no-{name}"
    return f"--{name} {shlex.quote(value if isinstance(value, str) else json.dumps(value))}"


def _read_scores(run: Path) -> dict[str, dict[str, Any]]:
    """What `tod.eval` left in the run, by split."""
    found = {}
    for split in ("test", "val"):
        if (path := run / f"scores-{split}.json").is_file():
            found[split] = read_json(path)
            require_version(found[split], FORMAT_VERSION, path)
            if missing := {*_METRICS, "signature", "intervals", "n_dialogues"} - found[split].keys():
                raise UserError(f"{path}: no {min(missing)!r}; score the run again with python -m tod.eval")
    return found


def _eval_results(scores: dict[str, dict[str, Any]], corpus: str) -> list[EvalResult]:
    return [
        EvalResult(
            task_type="text-generation",
            task_name="Task-oriented dialogue",
            dataset_type=re.sub(r"[^\w.-]+", "-", corpus, flags=re.ASCII).strip("-") or "custom",
            dataset_name=corpus,
            dataset_split=split,
            metric_type=metric,
            metric_name=TITLES[metric],
            metric_value=round(result[metric], 2),
            metric_args={"signature": result["signature"]},
        )
        for split, result in scores.items()
        for metric in _METRICS
        if result[metric] is not None
    ]


def _score_table(split: str, result: dict[str, Any]) -> str:
    rows = [f"| {split}, {result['n_dialogues']} dialogues | Score | 95% interval |", "|---|---:|---:|"]
    for metric in _METRICS:
        if result[metric] is not None:
            low, high = result["intervals"][metric]
            rows.append(f"| {TITLES[metric]} | {result[metric]:.2f} | {low:.1f}–{high:.1f} |")
    return "\n".join([*rows, "", f"Signature: `{result['signature']}`"])
