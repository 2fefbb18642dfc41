"""Fine-tune one causal language model into a task-oriented dialogue system."""
