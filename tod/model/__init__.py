"""The language model with its tokenizer, and the checkpoint that stores them."""
