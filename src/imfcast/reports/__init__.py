"""Results as self-contained HTML pages. Each function returns text, and writes nothing."""
