import os
import subprocess
import sys

import pytest
import torch
from peft.tuners.trainable_tokens import TrainableTokensLayer
from safetensors.torch import load_file, save_file

from tests.training.runs import finish, weights
from tod.errors import UserError
from tod.model.checkpoint import Checkpoint
from tod.model.trees import grow_trees
from tod.training.packing import Packed

# Nothing of this package: it stands in sys.modules as None, so importing it fails.
STOCK = """
import sys; sys.modules["tod"] = None
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer
run, base = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(run)
inputs = tokenizer("<|user|>我想订17:45", return_tensors="pt")
stock = AutoModelForCausalLM.from_pretrained(base)
stock.resize_token_embeddings(len(tokenizer))
merged = AutoModelForCausalLM.from_pretrained(run)
assert merged.generation_config.eos_token_id == tokenizer.eos_token_id
models = merged, PeftModel.from_pretrained(stock, run + "/adapter")
torch.save([inputs.input_ids, *(model(**inputs).logits for model in models)], run + "/outputs.pt")
"""


def logits(checkpoint, demo):
    trees = grow_trees(checkpoint.codec, next(demo.stream("val")))
    return Packed(trees, checkpoint.model.device).logits(checkpoint.model)


def perturbed(untrained, model):
    checkpoint, _ = untrained(model, lora=True, lora_rank=2)
    for weight in checkpoint.model.parameters():
        if weight.requires_grad:
            weight.data += 0.1 * torch.randn_like(weight)
    return checkpoint


@pytest.mark.parametrize("model", ["gpt2", "llama", "bert"])
def test_an_adapter_reloads_and_merges_with_the_same_outputs(untrained, demo, tmp_path, model, device):
    checkpoint = perturbed(untrained, model)
    expected = logits(checkpoint, demo)
    checkpoint.save(tmp_path / "adapter")
    checkpoint.model = checkpoint.model.merge_and_unload()
    checkpoint.save(tmp_path)
    for folder in (tmp_path, tmp_path / "adapter"):
        torch.testing.assert_close(logits(Checkpoint.load(folder, device), demo), expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("model", ["gpt2", "llama", "bert"])
def test_new_rows_get_peft_s_own_outputs_and_gradients(untrained, demo, model):
    checkpoint = perturbed(untrained, model)
    trained = [weight for weight in checkpoint.model.parameters() if weight.requires_grad]

    def outputs():
        found = logits(checkpoint, demo)
        return found, torch.autograd.grad(found.logsumexp(-1).mean(), trained)

    ours = outputs()
    for layer in checkpoint.model.modules():
        if isinstance(layer, TrainableTokensLayer):
            del layer.forward
    torch.testing.assert_close(ours, outputs(), atol=1e-4, rtol=1e-4)


def test_a_run_trains_the_added_rows_alone_and_opens_without_this_package(small, backbones, tmp_path):
    flags = "--lora --objective rdrop --dropout 0.1 --max_steps 3 --eval_strategy no --learning_rate 0.01"
    finish([*flags.split(), "--data", small, "--model", backbones["llama"], "--output_dir", tmp_path])
    base, merged = load_file(f"{backbones['llama']}/model.safetensors"), weights(tmp_path)
    known = len(base["lm_head.weight"])
    for name, tensor in base.items():
        assert torch.equal(merged[name][:known], tensor) == ("_proj" not in name)
    ours = Checkpoint.load(tmp_path / "adapter", "cpu")
    arguments = [sys.executable, "-c", STOCK, tmp_path, backbones["llama"]]
    subprocess.run(arguments, check=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    ids, *outputs = torch.load(tmp_path / "outputs.pt")
    assert ids.max() >= known
    ours.model.set_attn_implementation("sdpa")
    for output in outputs:
        torch.testing.assert_close(output, ours.model(ids).logits, atol=2e-4, rtol=0)


def test_an_adapter_that_lacks_weights_or_a_base_is_refused(untrained, tmp_path):
    perturbed(untrained, "gpt2").save(tmp_path)
    _, *rest = load_file(tmp_path / "adapter_model.safetensors").items()
    save_file(dict(rest), tmp_path / "adapter_model.safetensors")
    with pytest.raises(UserError, match="does not fit its base"):
        Checkpoint.load(tmp_path)
    untrained("gpt2", lora=True, layers=1)[0].save(tmp_path)
    with pytest.raises(UserError, match="give the run's own folder"):
        Checkpoint.load(tmp_path)
