"""Search a table by asking for attributes, chosen by value iteration and entropy."""
