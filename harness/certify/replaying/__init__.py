"""Further runs, on other input than the usual."""
