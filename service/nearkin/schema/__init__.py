"""What users send and get back: requests, results and errors."""
