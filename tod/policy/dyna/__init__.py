"""Deep Dyna-Q: a DQN that learns from real dialogues and from dialogues with a learned model of the user."""
