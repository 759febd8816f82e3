"""Edges in a table that has no source and target columns: a matrix, or a list without a header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from spiked.importing import _columns
from spiked.importing._arrays import array_entries
from spiked.importing._errors import DataError, option
from spiked.importing._grid import HEADER_SEARCH_ROWS, Grid, Row, is_number
from spiked.importing._matrix import Entries
from spiked.importing._table import Table, header_of, is_total

HEADERLESS = ["source", "target", "count"]
LABEL_COLUMNS = 4  # the labels of a matrix's rows are in one of its first columns
_OTHER = {"sources": "targets", "targets": "sources"}


def _axis(text: str) -> str | None:
    """Which end a title such as `Post` or `pre\\post` gives to the axis that it names first."""
    first = re.split(r"[\\/|]|->|\u2192", text)[0]
    for end, role in (("sources", _columns.SOURCE), ("targets", _columns.TARGET)):
        if role.matches([first]) or role.matches([first.removesuffix("s")]):
            return end
    return None


def _rows_are(of_rows: Iterable[str], of_columns: Iterable[str], label: str) -> str | None:
    ends = {_axis(text) for text in of_rows} | {_OTHER.get(_axis(text) or "") for text in of_columns}
    if ends >= _OTHER.keys():
        raise DataError(f"{label}: the titles of its rows and columns do not say which are the sources")
    return next(filter(None, ends), None)


def _are_labels(corner: str, across: Sequence[str], down: Sequence[str]) -> bool:
    """Whether these could be the labels of a matrix's columns and rows."""
    top, side = ({x for x in labels if x and not is_total(x)} for labels in (across, down))
    if not (top and side) or is_number(corner) or 2 * len(side) <= sum(map(bool, down)):
        return False
    if len({is_number(x) for x in top | side}) > 1 and len(top & side) < 2:
        return False
    if len(top) < len(side) and top == {str(i) for i in range(len(top))} and "0" in side:
        return False  # how pandas saves a list that has no header
    overlap = 2 * len(top & side) >= min(len(top), len(side)) and len(top & side) > 1
    return overlap or not corner or _axis(corner) is not None


def _without_totals(entries: Entries) -> Entries:
    """Also without the rows and columns that have neither a label nor an entry."""
    kept = []
    for labels, used in ((entries.row_labels, entries.rows), (entries.column_labels, entries.columns)):
        filled = np.bincount(used, minlength=len(labels)) > 0
        kept.append(
            np.array(
                [not is_total(x) and (x != "" or has) for x, has in zip(labels, filled, strict=True)], bool
            )
        )
    keep = kept[0][entries.rows] & kept[1][entries.columns]
    return replace(
        entries,
        shape=(int(kept[0].sum()), int(kept[1].sum())),
        rows=(np.cumsum(kept[0]) - 1)[entries.rows[keep]],
        columns=(np.cumsum(kept[1]) - 1)[entries.columns[keep]],
        weights=entries.weights[keep],
        row_labels=np.array(entries.row_labels, object)[kept[0]],
        column_labels=np.array(entries.column_labels, object)[kept[1]],
    )


def _is_surely_square(entries: Entries) -> bool:
    """Not a list of edges that happens to have as many rows as columns."""
    height, width = entries.shape
    has_no_loops = not (entries.rows == entries.columns).any()
    return height == width and (has_no_loops or (width > 3 and len(entries.rows) < width * width))


def frame_entries(frame: Any, label: str) -> Entries | None:
    """A DataFrame whose index, or else whose first column, labels the rows of a matrix."""
    if frame.empty or frame.index.nlevels > 1 or frame.columns.nlevels > 1:
        return None
    corner = header_of(frame.columns[:1])[0]
    if frame.dtypes.iloc[0].kind not in "biuf" or not corner or _axis(corner):
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0]).rename_axis(corner)
    if not all(dtype.kind in "biuf" for dtype in frame.dtypes):
        return None
    down, across = ([str(x).strip() for x in axis] for axis in (frame.index, frame.columns))
    corner = str(frame.index.name or "")
    has_no_index = down == [str(i) for i in range(len(across))]
    if not has_no_index and not _are_labels(corner, across, down):
        return None
    entries = array_entries(frame.to_numpy(float, na_value=0), label)  # a pivot leaves gaps
    if has_no_index and not corner and (down == across or not set(down) & set(across)):
        labels = None if down == across else across
        return replace(entries, row_labels=labels) if _is_surely_square(entries) else None
    rows_are = _rows_are([corner], [str(frame.columns.name or "")], label)
    return _without_totals(replace(entries, row_labels=down, column_labels=across, rows_are=rows_are))


def _is_entry(cell: str) -> bool:
    """Not if it is empty, a dash, missing or any spelling of zero."""
    return cell.strip("0.,+-eE") not in ("", "NA", "NaN", "nan")


def _entries(body: Iterable[list[str]], width: int) -> Entries:
    rows, columns, weights = [], [], []
    height = 0
    for height, cells in enumerate(body, 1):
        filled = [at for at, cell in enumerate(cells) if _is_entry(cell)]
        rows += [height - 1] * len(filled)
        columns += filled
        weights += [cells[at] for at in filled]
    return Entries((height, width), np.array(rows, int), np.array(columns, int), np.array(weights, object))


def _is_body(cells: Sequence[str]) -> bool:
    """Whether most of these cells, if there are any, are numbers."""
    filled = [cell for cell in cells if _is_entry(cell)]
    return 2 * sum(map(is_number, filled)) >= len(filled)


def _find_labels(top: Sequence[Row]) -> tuple[Row, int] | None:
    """The row and the column that hold a matrix's labels."""
    found = []
    for at, row in enumerate(top[:-1]):
        body = top[at + 1 :]
        if len(row.cells) == len(body[0].cells) - 1 and body[0].cells[-1]:  # R writes no corner
            row = Row(row.number, ["", *row.cells])
        if row.is_comment or len(row.cells) != len(body[0].cells):
            continue
        for column in range(min(LABEL_COLUMNS, len(row.cells) - 1)):
            across = row.cells[column + 1 :]
            down = [x.cells[column] for x in body if column < len(x.cells)]
            if _are_labels(row.cells[column], across, down) and _is_body(body[0].cells[column + 1 :]):
                found.append((len(set(across) & set(down) - {""}), len(set(across)), -at, -column, row))
        if _is_body(row.cells[1:]) and any(row.cells[1:]) and row.cells[0] and len(row.cells) > 2:
            break  # the labels are not below a row of numbers
    if not found:
        return None
    *_, column, row = max(found, key=lambda candidate: candidate[:4])
    return row, -column


def labelled_entries(grid: Grid) -> Entries | None:
    """A matrix with labels along its top and side. Titles and the names of groups may lie outside them."""
    if (found := _find_labels(grid.top)) is None:
        return None
    header, side = found
    across, down, beside = header.cells[side + 1 : header.width], [], set(header.cells[: side + 1])

    def body() -> Iterable[list[str]]:
        for row in (x for x in grid.rows() if x.number > header.number and not x.is_comment):
            name, cells = "".join(row.cells[side : side + 1]), row.cells[side + 1 :]
            if (not name and not _is_body(cells)) or (cells[: len(across)] == across and not name):
                continue  # the labels again, along the bottom
            if (name and len(cells) < len(across)) or any(x not in ("", name) for x in cells[len(across) :]):
                raise DataError(
                    f"{grid.label}, row {row.number}: its cells do not match the {len(across):,} labels"
                )
            beside.update(row.cells[:side])
            down.append(name)
            yield cells[: len(across)]

    entries = _entries(body(), len(across))
    above = [row for row in grid.top if row.number < header.number]
    rows_are = _rows_are(beside, (cell for row in above for cell in row.cells[side + 1 :]), grid.label)
    rows_are = rows_are or _stated_in_title(above)
    return _without_totals(replace(entries, row_labels=down, column_labels=across, rows_are=rows_are))


def _stated_in_title(above: Sequence[Row]) -> str | None:
    """As in "rows: postsynaptic" or "columns are sources"."""
    text = " ".join(cell for row in above for cell in row.cells).casefold()
    stated = re.search(r"\b(row|col)\w*(?:\W+(?:are|is|give|the))*\W+(pre|post|source|target)", text)
    if stated is None:
        return None
    return "sources" if (stated[1] == "row") == (stated[2] in ("pre", "source")) else "targets"


def unlabelled(grid: Grid, is_matrix: bool) -> Entries | Table | None:
    """A square of numbers, or rows of source, target and count. `is_matrix` is the user's word for it."""
    if grid.top[0].cells[0].startswith("%%MatrixMarket"):  # its line of sizes would pass for an edge
        raise DataError(f"{grid.label}: a Matrix Market file, whose name must end in .mtx")
    rows = [row for row in grid.top if not row.is_comment]
    if not rows:
        return None
    first, width = rows[0].cells, rows[0].width
    is_list = width in (2, 3) and all(first[:width]) and not is_matrix
    if width == 3:
        is_list &= is_number(first[2])
    elif is_list and not all(map(is_number, first[:2])):
        is_list = any({*row.cells[:2]} & {*first[:2]} for row in rows[1:])  # or these are a header's words
    if (entries := _square(grid, rows, is_matrix, is_list)) is not None or not is_list:
        return entries
    header = [*HEADERLESS[:width], *[""] * (len(first) - width)]
    return grid.below(rows[0].number - 1, header)


def _square(grid: Grid, top: Sequence[Row], is_matrix: bool, is_list: bool) -> Entries | None:
    """A square of numbers, which may have a row of names above it."""
    size = top[0].width
    names = None if any(map(is_number, top[0].cells)) else top[0].cells[:size]
    body = top[1:] if names else top
    has_more_rows = len(grid.top) > HEADER_SEARCH_ROWS
    if len(body) != size and not (has_more_rows and len(body) < size):
        return None
    if not all(row.width == size and all(map(is_number, row.cells[:size])) for row in body):
        return None
    if is_list and all(_is_entry(row.cells[size - 1]) for row in body):
        return None  # a list of edges has no count of 0
    rows = (row for row in grid.rows() if row.number >= body[0].number and not row.is_comment)
    entries = _entries((row.cells[: row.width] for row in rows), size)
    if len(entries.columns) and entries.columns.max() >= size:
        raise DataError(f"{grid.label}: some rows have over {size:,} cells")
    how = f"or, for a matrix of counts alone, pass {option('matrix_rows', 'sources')}"
    across, down = body[0].cells[1:size], [row.cells[0] for row in body[1:]]
    if not (names or is_matrix) and across[: len(down)] == down and 2 < len(set(across)) == size - 1:
        raise DataError(f"{grid.label}: its first row and column could be ids; clear the corner cell {how}")
    if is_matrix or _is_surely_square(entries):
        return replace(entries, row_labels=names)
    if is_list:
        raise DataError(
            f"{grid.label}: these {size} rows could be a matrix or a list of edges; "
            f"add the header source,target,count {how}"
        )
    return None
