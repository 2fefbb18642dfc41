"""Commands that turn raw dialogues into a corpus folder, and check or correct one."""
