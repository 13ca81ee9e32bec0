"""What the user asks of an index, and whether that agrees with the index that is to be updated."""

from collections.abc import Iterable
from dataclasses import dataclass

from keyfold.errors import UsageError
from keyfold.search.layout import Manifest
from keyfold.wording import printable


@dataclass(frozen=True)
class IndexRequest:
    """A setting that wasn't given is `None` or empty."""

    path: str
    id: str | None
    text: tuple[str, ...]
    language: str | None
    fold_accents: bool | None
    overwrite: bool
    update: bool
    delete: tuple[str, ...]

    def require_agreement(self, index: Manifest) -> None:
        analyzer = index.analyzer
        if self.language and self.language != analyzer.language:
            raise self._conflict("--language", [self.language], filter(None, [analyzer.language]))
        if self.fold_accents not in (None, analyzer.fold_accents):
            built = "with" if analyzer.fold_accents else "without"
            raise self._error(f"{built} --fold-accents, and an update can't change that")
        if index.joined or not (source := index.source):  # version 1 recorded none
            return
        if self.id and _loosely([self.id]) != _loosely([source.id or ""]):
            raise self._conflict("--id", [self.id], filter(None, [source.id]))
        if self.text and _loosely(self.text) != _loosely(source.text):
            raise self._conflict("--text", self.text, source.text)

    def _conflict(self, flag: str, given: Iterable[str], own: Iterable[str]) -> UsageError:
        asked, built = (" ".join(f"{flag} {value}" for value in values) for values in (given, own))
        how = f"with {built}" if built else f"without {flag}"
        return self._error(f"{how}, so an update can't have {asked}")

    def _error(self, how: str) -> UsageError:
        return UsageError(
            f"The index {printable(self.path)} was built {printable(how)}.\n"
            "Leave the flag out, or build the whole index again with --overwrite."
        )


def as_an_id(name: object) -> str:
    """A file's name may have bytes that aren't UTF-8."""
    return str(name).encode(errors="backslashreplace").decode()


def _loosely(names: Iterable[str]) -> set[str]:
    return {name.strip().casefold() for name in names}
