"""The columns of neuron tables as text, with one spelling for each value."""

import re
import unicodedata
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from spiked.importing._cells import normalized
from spiked.importing._columns import snake_case
from spiked.importing._errors import DataError, listing, option, quoted
from spiked.importing._table import Block, is_text

_DECIMAL = r"^(?:-?[0-9]{1,15}(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?)?$"
_SIDES = {"l": "left", "lhs": "left", "r": "right", "rhs": "right"}


def annotations_of(block: Block, id_column: int) -> dict[str, pa.Array]:
    """Every column but the ids, under a name that can be a keyword."""
    found: dict[str, pa.Array] = {}
    header, label = block.table.header, block.table.label
    for column, cells in block.cells.items():
        name = snake_case(header[column])
        if column == id_column or not name or pa.types.is_nested(cells.type):
            continue
        if name == "name":  # on a daemon, that column stands in for the ids
            name = "neuron_name"
        if header.count(header[column]) > 1:
            raise DataError(f"{label}: two columns are named {quoted(name)}")
        while name in found:  # neuPrint has the regions AL(R) and aL(R)
            name += "_"
        try:
            text = normalized(cells.cast(pa.string()).fill_null(""))
        except pa.ArrowException:
            raise DataError(f"{label}: column {quoted(name)} is not text") from None
        block.refuse(column, pc.match_substring(text, "\0"), "has a NUL character")
        found[name] = _plain_numbers(text, block.table.has_decimal_commas) if is_text(cells.type) else text
    return found


def _plain_numbers(cells: pa.Array, has_decimal_commas: bool) -> pa.Array:
    """A column of numbers reads alike from every format: 12.0 as 12, and 5E-01 as 0.5."""
    encoded = cells.dictionary_encode()
    texts = normalized(encoded.dictionary, "NFKC")
    if has_decimal_commas:
        texts = pc.replace_substring(texts, ",", ".")
    if pc.match_substring_regex(texts, _DECIMAL).false_count:
        return cells
    has_fraction = pc.match_substring_regex(texts, r"\.|[eE][-+]")
    plain = pc.if_else(has_fraction, texts, "0").cast(pa.float64()).cast(pa.string())
    plain = pc.if_else(has_fraction, plain, texts)
    dotted = pc.match_substring_regex(texts, r"\.[0-9]*[1-9]0*$")
    if len(plain.filter(dotted).unique()) < dotted.true_count:
        return cells  # 1.1 beside 1.10: these are labels
    return plain.take(encoded.indices)


def folded(text: str, column: str) -> str:
    """The same for Left, LEFT and left., and in a column of sides for L."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    plain = re.sub(r"[\s_]+", " ", plain.rstrip(".") or plain)
    return _SIDES.get(plain, plain) if column.endswith(("side", "hemisphere")) else plain


def spelt_alike(column: str, cells: pa.Array, letter_case: str | None, notes: list[str]) -> pa.Array:
    """Gives each value its commonest spelling, so that selecting one finds all its neurons."""
    counted = cells.value_counts()
    texts = counted.field("values")
    if letter_case == "keep" or not pc.match_substring_regex(texts, r"\pL{2}|^\pL").true_count:
        return cells
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(texts.to_pylist(), counted.field("counts").to_pylist(), strict=True):
        spellings[folded(text, column)][text] = count
    changes = {}
    for counts in (x for x in spellings.values() if len(x) > 1):
        if letter_case is None and "type" in column:
            _refuse_distinct_types(column, counts)
        best = max(counts, key=lambda text: (counts[text], text.isascii(), text[-1] != ".", len(text), text))
        changes.update({text: best for text in counts if text != best})
    if not changes:
        return cells
    example = next(iter(changes))
    notes.append(
        f"{len(changes):,} spellings in the annotation {column} were merged with others, as "
        f"{quoted(example)} with {quoted(changes[example])} (see {option('letter_case')})"
    )
    at = pc.index_in(cells, pa.array(list(changes)))
    return pc.coalesce(pa.array(list(changes.values())).take(at), cells)


def _refuse_distinct_types(column: str, spellings: Counter[str]) -> None:
    """Dm1 and DM1 are different cell types, but T4a and T4A are one."""
    letters = {re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text)) for text in spellings}
    coded = {text for text in letters if re.search(r"\d", text) and not text.islower()}
    if len(coded) > 1:
        raise DataError(
            f"in the annotation {column}, {listing(spellings)} differ only in letter case; if they are one "
            f"type, pass {option('letter_case', 'merge')}, and if not, {option('letter_case', 'keep')}"
        )
