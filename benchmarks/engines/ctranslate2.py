"""CTranslate2 in float32. Each way to spread the work is tried once, and the fastest is timed."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import ctranslate2
import psutil

from benchmarks.harness import isolated
from benchmarks.workload import BEAMS, Workload
from tod.files import read_json


def decode(work: Workload) -> list[float]:
    isolated(_convert, work)  # so that torch's memory is not counted as CTranslate2's
    cores = len(psutil.Process().cpu_affinity()) if sys.platform == "linux" else psutil.cpu_count()
    ways = [(1, 4), (1, 16)] if work.device == "cuda" else [(cores, 1), (cores, 4), (1, 1)]
    return work.timed_at_best(
        {f"(workers, batch) {way}": partial(_runner, work, cores, *way) for way in ways}
    )


def _runner(work: Workload, cores: int, workers: int, batch: int) -> Callable[[], object]:
    folder = work.folder.with_name("ctranslate2")
    words = read_json(folder / "vocabulary.json")
    generator = ctranslate2.Generator(
        str(folder),
        work.device,
        compute_type="float32",
        inter_threads=workers,
        intra_threads=cores // workers,
    )
    turns = sorted(work.examples, key=lambda turn: -len(turn.context))

    def submit(start: int) -> Any:
        group = turns[start : start + batch]
        prompts = [[words[index] for index in turn.context] for turn in group]
        # A batch has one length, counted from its shortest prompt: its turns write their gold lengths on average.
        total = sum(len(part) for turn in group for part in turn)
        length = round(total / len(group)) - min(map(len, prompts))
        held = {"min_length": length, "max_length": length}
        return generator.generate_batch(
            prompts, beam_size=BEAMS, include_prompt_in_result=False, asynchronous=True, **held
        )

    def one_pass() -> None:
        batches = list(map(submit, range(0, len(turns), batch)))
        written = sum(len(job.result().sequences_ids[0]) for jobs in batches for job in jobs)
        gold = sum(len(turn.state) + len(turn.reply) for turn in turns)
        assert batch > 1 or abs(written - gold) <= len(turns), f"wrote {written} tokens for the gold {gold}"

    return one_pass


def _convert(work: Workload) -> None:
    class Converter(ctranslate2.converters.TransformersConverter):
        def load_tokenizer(self, tokenizer_class: Any, name: str, **options: Any) -> Any:
            return tokenizer_class.from_pretrained(name, bos_token="[CLS]", **options)

    Converter(str(work.folder)).convert(str(work.folder.with_name("ctranslate2")))
