"""RDropTOD: two passes under dropout, held together by their KL. Any flag of `tod.train` overrides these."""

from tod.train import recipe

if __name__ == "__main__":
    recipe(
        objective="rdrop",
        model="ckiplab/gpt2-base-chinese",
        output_dir="runs/rdrop",
        beta=2.0,
        dropout=0.3,
    )
