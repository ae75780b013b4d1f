"""The two papers as they were written. This is the only code that looks ahead, and it says so."""
