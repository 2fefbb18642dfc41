"""Correct a corpus in a spreadsheet, the most suspect turns first."""
