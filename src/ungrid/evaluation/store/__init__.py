"""The folder in which results are kept. docs/results.md describes its format."""
