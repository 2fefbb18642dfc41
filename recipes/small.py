"""A whole Chinese system from about a thousand dialogues, on a CPU. Any flag of `tod.train` overrides these."""

from tod.train import recipe

if __name__ == "__main__":
    recipe(
        objective="ce",
        model="google-bert/bert-base-chinese",
        output_dir="runs/small",
        layers=4,
        feed_forward=1024,
        trim_vocabulary=True,
        bidirectional=True,
        state_format="update",
        name_tokens=True,
        db_marker=True,
        constrained=True,
        swap_values=0.5,
        wrong_states=0.1,
        response_share=0.4,
        response_weight=0.5,
        tokens_per_batch=1536,
        learning_rate=3e-4,
        num_train_epochs=8,
        minutes=88,
    )
