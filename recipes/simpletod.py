"""SimpleTOD: Chinese GPT-2 on Chinese MultiWOZ 2.1 with cross-entropy. Any flag of `tod.train` overrides these."""

from tod.train import recipe

if __name__ == "__main__":
    recipe(
        objective="ce",
        model="ckiplab/gpt2-base-chinese",
        output_dir="runs/simpletod",
    )
