"""A whole market: its dated members, and their bars from a Qlib folder, from tables or from a source."""
