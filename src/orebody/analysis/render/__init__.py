"""The ways a Result is shown: terminal, HTML, JSON and files."""
