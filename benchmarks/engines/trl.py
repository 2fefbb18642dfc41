"""TRL's SFTTrainer, in the fastest setting found that keeps the per-turn loss. docs/speed.md lists those tried."""

from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import SFTConfig, SFTTrainer

from benchmarks.workload import Workload


def train(work: Workload) -> list[float]:
    model = AutoModelForCausalLM.from_pretrained(work.folder, activation_function="gelu_pytorch_tanh")
    rows = [
        {"input_ids": context + state + reply, "labels": [-100] * len(context) + state + reply}
        for context, state, reply in work.examples
    ]
    batch = work.turns_per_step if work.device == "cuda" else 1  # a CPU gains nothing from padding
    config = SFTConfig(
        str(work.folder.with_name("trl")),
        per_device_train_batch_size=batch,
        gradient_accumulation_steps=-(-work.turns_per_step // batch),
        train_sampling_strategy="group_by_length",
        num_train_epochs=work.repeats + 1,
        learning_rate=1e-6,
        activation_checkpointing=False,
        bf16=work.bf16,
        use_cpu=work.device == "cpu",
        save_strategy="no",
        disable_tqdm=True,
        pad_to_multiple_of=32,
    )
    seconds: list[float] = []
    tokenizer, timer = AutoTokenizer.from_pretrained(work.folder), work.epoch_timer(seconds)
    SFTTrainer(
        model, config, None, Dataset.from_list(rows), processing_class=tokenizer, callbacks=[timer]
    ).train()
    return seconds
