"""From text to terms and their counts."""
