"""Building an index and updating one. Each adds a segment, and writes the manifest."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import polars as pl

from keyfold.allocators import release_freed_memory
from keyfold.errors import KeyfoldError, NoSuchColumn, UsageError
from keyfold.patterns.documents import documents, source_of
from keyfold.patterns.index import IndexJob
from keyfold.patterns.index_migration import require_known_ids, with_last_row
from keyfold.patterns.index_request import IndexRequest
from keyfold.patterns.resolving import resolve
from keyfold.plan.node import Node
from keyfold.plan.nodes import Scan
from keyfold.runtime.budget import largest_task_share
from keyfold.runtime.context import Context, PartFile
from keyfold.runtime.driver import Driver
from keyfold.runtime.shuffle import KeyRange
from keyfold.runtime.stage import Description, Flow, Frames, Stage, Step, Stored
from keyfold.runtime.stats import count_records
from keyfold.search import sets
from keyfold.search.layout import MANIFEST, DocumentSource, Manifest, Segment, require_index
from keyfold.search.reading import PartReader
from keyfold.search.segments import (
    DeletionMarks,
    LiveDocuments,
    StoredIds,
    are_integers,
    segments_to_keep,
)
from keyfold.search.store import IndexFiles
from keyfold.search.words import Analyzer
from keyfold.search.writing import SegmentWriter
from keyfold.storage.amending import amending
from keyfold.storage.commit import JobCommitter
from keyfold.storage.names import located
from keyfold.warning import warn
from keyfold.wording import excerpt, printable

_MOST_DOCUMENTS = 2**32 - 1
_NO_DOCUMENTS = pl.Series(dtype=pl.UInt32)


def write(driver: Driver, plan: Node, request: IndexRequest) -> None:
    (_update if request.update else _build)(driver, plan, request)


def outline(plan: Node, driver: Driver, *, request: IndexRequest) -> Frames:
    """The job as `--explain` shows it, which writes nothing."""
    if not request.update:
        index = _new_index(plan, request)
    elif _is_no_input(plan):
        raise UsageError("There is no job to explain: --delete only marks documents as deleted.")
    else:
        request.require_agreement(index := Manifest.read(located(request.path)))
    return IndexJob(index).flow(documents(plan, driver, _source(plan, request, index), index))


def _build(driver: Driver, plan: Node, request: IndexRequest) -> None:
    Analyzer(request.language)  # a wrong name is told before anything is read
    name, folder = os.path.join(request.path, ""), located(request.path)
    is_an_index = (folder / MANIFEST).is_file()
    if is_an_index and not request.overwrite:
        raise KeyfoldError(
            f"{printable(request.path)} exists. To replace it, add --overwrite. "
            "To add documents to it, add --update."
        )
    driver.outputs.require_writable(name, request.overwrite)
    with folder.locked() if is_an_index else nullcontext():
        index = _new_index(plan := resolve(plan, driver), request)
        flow = documents(plan, driver, _source(plan, request, index), index)
        with driver.outputs.new_folder(name, request.overwrite) as committer:
            new = driver.store(flow.then(count_records("records_written")))
            _add_segment(driver, committer, _with_ids_of(new, index), 0, new)


def _update(driver: Driver, plan: Node, request: IndexRequest) -> None:
    require_index(folder := located(request.path))
    with amending(folder, MANIFEST) as amendment:
        (store := IndexFiles(PartReader(folder))).require_whole()
        request.require_agreement(old := store.manifest)
        changed, new = _new_documents(driver, plan, request, store)
        gone = [store.deleted, _replaced(driver, store, new), _to_delete(store, request.delete)]
        deleted = sets.union(gone)
        if not new.rows and len(deleted) == len(store.deleted):
            return

        ids_change = changed.integer_ids != old.integer_ids
        count = 0 if ids_change else segments_to_keep(old.segments, len(deleted))
        kept = replace(changed, segments=old.segments[:count])
        live = LiveDocuments.of(store, old.segments[count:], deleted)
        merged = driver.store(Flow(live)).tasks if live.files else []

        number, stored = old.segments[-1].number + 1, Stored(merged + new.tasks)
        marks = DeletionMarks.of(store, kept, deleted)
        updated = _add_segment(driver, amendment.committer, kept, number, stored, marks)
        amendment.commit(updated.files, earlier=old.files)


def _add_segment(
    driver: Driver,
    committer: JobCommitter,
    index: Manifest,
    number: int,
    stored: Stored,
    marks: DeletionMarks | None = None,
) -> Manifest:
    """The documents are stored first, since a mapper must know the numbers of its own."""
    first, count = index.next_document, stored.rows
    if first + count > _MOST_DOCUMENTS:
        raise KeyfoldError(f"An index holds {_MOST_DOCUMENTS:,} documents, not {first + count:,}.")
    lengths = index.per_column("length")
    writer = SegmentWriter.for_size(committer.staging, number, lengths, stored.size)
    # Rows without an id come last, and `last_row` has counted them already.
    job = IndexJob(replace(index, segments=[]), writer, first, (index.last_row or 0) - count + 1)
    written: list[PartFile] = []
    if count:
        written += driver.write(job.flow(stored.frames()))
        release_freed_memory()  # Polars has its own allocator, and can't reuse the kernel's
        budget = largest_task_share(driver.options)
        written += driver.write(job.flow_of_ids(stored.frames(), count, budget))
    parts, words = writer.accept(written, committer)
    if marks:
        parts.append(writer.write_marks(marks.documents, committer))
        words = [added - lost for added, lost in zip(words, marks.words, strict=True)]
    segment = Segment(number, first, count, len(marks.documents) if marks else 0, words, parts)
    index = replace(index, segments=[*index.segments, segment])
    with committer.create(MANIFEST) as file:
        file.write(index.encoded())
    return index


def _new_index(plan: Node, request: IndexRequest) -> Manifest:
    analyzer = Analyzer(request.language, bool(request.fold_accents))
    source = source_of(plan, request.id, request.text)
    return Manifest(analyzer, source, joined=False, integer_ids=True, last_row=0, segments=[])


def _new_documents(
    driver: Driver, plan: Node, request: IndexRequest, store: IndexFiles
) -> tuple[Manifest, Stored]:
    """Those of an update, and the index's settings once it has them."""
    index = with_last_row(store) if store.manifest.version == 1 else store.manifest
    if _is_no_input(plan):
        return index, Stored([])
    source = _source(plan := resolve(plan, driver), request, index)
    if index.joined:
        require_known_ids(source, index, printable(request.path))
    flow = documents(plan, driver, source, index)
    new = driver.store(flow.then(count_records("records_written")))
    if not new.rows:
        return index, new
    index = replace(index, source=source) if index.joined else index
    if index.documents and index.integer_ids and new.schema.get("id") == pl.String:
        if not driver.store(new.frames().then(Step(_ids_that_are_no_integers))).rows:
            return replace(index, last_row=None), new
        warn(
            "Not all new ids are written as whole numbers, so all ids of "
            f"{printable(request.path)} are text from now on. "
            "An id replaces another only if it is spelled the same: 7.0 isn't 7."
        )
    return _with_ids_of(new, index), new


def _ids_that_are_no_integers(
    frames: Iterator[pl.DataFrame], context: Context
) -> Iterator[pl.DataFrame]:
    for ids in (frame["id"] for frame in frames):
        yield ids.filter(~are_integers(ids)).head(1).to_frame()


def _is_no_input(plan: Node) -> bool:
    """As `from_data([])` is."""
    return isinstance(plan, Scan) and not (plan.source.files or plan.source.columns.names)


def _source(plan: Node, request: IndexRequest, index: Manifest) -> DocumentSource:
    if not (own := index.source):
        return source_of(plan, request.id, request.text)
    if index.joined and (request.id or request.text):  # flags override the last update's
        return source_of(plan, request.id or own.id, request.text or own.text)
    built = f"The index {printable(request.path)} was {'updated' if index.joined else 'built'} from"
    try:
        source = source_of(plan, own.id, own.text)
    except NoSuchColumn as error:
        names = printable(", ".join(filter(None, [own.id, *own.text])))
        advice = "If these rows have no such text, add an empty column: --with NAME=NULL"
        raise NoSuchColumn(f"{error}\n{built} these: {names}\n{advice}") from None
    except UsageError:
        source = None
    if not source or bool(source.text) != bool(own.text):
        raise UsageError(f"{built} whole files. To add these as such, use --from text.")
    return source


def _with_ids_of(new: Stored, index: Manifest) -> Manifest:
    if "id" not in new.schema:
        return replace(index, last_row=(index.last_row or 0) + new.rows)
    integer_ids = new.schema["id"] != pl.String and (index.integer_ids or not index.documents)
    return replace(index, integer_ids=integer_ids, last_row=None)


def _replaced(driver: Driver, store: IndexFiles, new: Stored) -> pl.Series:
    """The new ids are sorted, so that each task reads only its own range of the stored ones."""
    if not new.rows or "id" not in new.schema:
        return _NO_DOCUMENTS
    mappers = (new.frames().then(Step(_only_ids)),)
    reducer = Step(partial(_documents_with_ids, StoredIds.of(store)))
    found = driver.store(Flow(Stage("find ids", mappers, None, ("id",), reducer, _OF_FINDING)))
    return sets.distinct(pl.concat([_NO_DOCUMENTS, *(b.frame()["document"] for b in found.blocks)]))


def _only_ids(frames: Iterator[pl.DataFrame], context: Context) -> Iterator[pl.DataFrame]:
    return (frame.select("id") for frame in frames)


def _documents_with_ids(
    stored: StoredIds, ranges: Iterator[KeyRange], context: Context
) -> Iterator[pl.DataFrame]:
    for frame in (frame for ids in ranges for frame in ids.frames()):
        yield stored.find(frame["id"]).select("document")


def _to_delete(store: IndexFiles, ids: Sequence[str]) -> pl.Series:
    found = StoredIds.of(store).find(pl.Series(ids, dtype=pl.String))
    found = found if store.is_live is None else found.filter(store.is_live[found["document"]])
    known = set(found["id"].cast(pl.String))
    if unknown := [id for id in dict.fromkeys(ids) if id not in known]:
        more = f", nor {len(unknown) - 1:,} more of those to delete" if unknown[1:] else ""
        warn(f"No document has the id {excerpt(unknown[0]) or repr('')}{more}.")
    return found["document"].sort()


_OF_FINDING = Description(
    mapper="takes each new document's id",
    emits="key: the id",
    reducer="looks the ids up in the index",
    output="the numbers of the documents that are replaced",
)
