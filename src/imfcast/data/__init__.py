"""Bars in: files, market-data services, corporate actions and trading calendars."""
