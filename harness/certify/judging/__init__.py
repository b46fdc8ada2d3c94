"""From what both sides did to a verdict, and why."""
