"""What is known of a pipeline before an engine starts."""
