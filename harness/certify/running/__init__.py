"""One repeatable run of both sides."""
