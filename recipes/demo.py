"""What `make demo` trains: a tiny scratch model with R-Drop, on the generated corpus."""

from tod.train import recipe

if __name__ == "__main__":
    recipe(
        objective="rdrop",
        model="scratch:tiny",
        data="data/demo",
        output_dir="runs/demo",
        layers=2,
        beta=1.0,
        dropout=0.05,
        state_format="update",
        name_tokens=True,
        db_marker=True,
        constrained=True,
        tokens_per_batch=512,
        learning_rate=2e-3,
        num_train_epochs=3,
        minutes=4,
        logging_steps=100,
    )
