from tests.training.runs import small, tuning  # noqa: F401
