"""RLTOD: SimpleTOD plus REINFORCE on joint goal accuracy. Any flag of `tod.train` overrides these."""

from tod.train import recipe

if __name__ == "__main__":
    recipe(
        objective="rl",
        model="ckiplab/gpt2-base-chinese",
        output_dir="runs/rltod",
        alpha=0.4,
        alpha_start=0.8,
        warm_start=1.0,
        samples=4,  # the article gives no number
        partial_reward=0.0,  # raise it if the logged reward stays at zero
    )
