"""SimpleTOD: cross-entropy on states, acts and responses. Any flag of `tod.train` overrides these."""

from tod.train import recipe

if __name__ == "__main__":
    recipe(
        objective="ce",
        model="ckiplab/gpt2-base-chinese",
        output_dir="runs/simpletod",
    )
