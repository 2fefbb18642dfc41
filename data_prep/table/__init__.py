"""Import a chat log from a CSV or XLSX file with a row for each utterance."""
