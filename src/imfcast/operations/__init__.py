"""The daily operation: the track record, the champions, notifications and expiry."""
