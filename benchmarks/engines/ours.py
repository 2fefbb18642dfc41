"""The product's own Trainer and decoder, with their defaults."""

from itertools import count
from unittest.mock import patch

from benchmarks.workload import BEAMS, SAMPLES, Workload
from tod.corpus import Corpus
from tod.decoding.grammar import until_marker
from tod.decoding.options import DecodingOptions
from tod.decoding.search import Decoder
from tod.model.checkpoint import Checkpoint
from tod.model.kernels import tune_process
from tod.model.products import packed_weights


def train(work: Workload) -> list[float]:
    from tod.training.arguments import Settings
    from tod.training.batching import Batches
    from tod.training.objectives import rl
    from tod.training.trainer import DialogueTrainer
    from tod.training.trainer_arguments import training_arguments

    tune_process(training=True)
    checkpoint = Checkpoint.load(work.folder, work.device)
    checkpoint.codec.limits.state = work.sample_length
    settings = Settings(
        data=work.corpus, model=str(work.folder), objective=work.objective, samples=SAMPLES, warm_start=0
    )
    given = {"num_train_epochs": work.repeats + 1, "eval_strategy": "no", "save_strategy": "no"}
    given |= {"bf16": work.bf16, "learning_rate": 1e-6, "disable_tqdm": True}
    args = training_arguments(settings, work.folder.with_name("ours"), given)
    batches = Batches(lambda _: work.trees, work.tokens_per_batch, seed=0)
    trainer = DialogueTrainer(checkpoint, settings, args, batches, [], Corpus(work.corpus).database)
    seconds: list[float] = []
    trainer.add_callback(work.epoch_timer(seconds))
    # Random weights earn nothing, and a turn without advantage is skipped. These rewards get every sample scored.
    rewards = count()
    with patch.object(rl, "reward", lambda *_: next(rewards) % 2), patch.object(trainer, "_save_checkpoint"):
        trainer.train()
    return seconds


def decode(work: Workload) -> list[float]:
    tune_process()
    checkpoint = Checkpoint.load(work.folder, work.device)
    model, codec, size = checkpoint.model, checkpoint.codec, DecodingOptions().batch_size
    prompt = codec.encode(codec.serializer.state_prompt())
    never = until_marker(codec, "context", model).zero_()

    def one_pass() -> None:
        for start in range(0, len(work.examples), size):
            turns = work.examples[start : start + size]
            decoder = Decoder(model, [turn.context[: -len(prompt)] for turn in turns], codec.limits.window)
            decoder.search([prompt] * len(turns), never, [len(turn.state) for turn in turns], BEAMS)
            decoder.search([[]] * len(turns), never, [len(turn.reply) for turn in turns], BEAMS)

    with packed_weights(model):
        return work.timed(one_pass)
