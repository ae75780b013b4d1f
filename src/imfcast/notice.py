"""Something the user should know about a run, in both languages of the reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    en: str
    zh: str

    def __str__(self) -> str:
        return self.en
