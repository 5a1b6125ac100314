"""Read numbers from text as people write them: 1,234.5  1.234,5  (12)  $3  4 kg  14:05."""

import polars as pl

MISSING = [
    "",
    "?",
    "-",
    "--",
    "n/a",
    "na",
    "nan",
    "null",
    "none",
    "#n/a",
    "#value!",
    "#div/0!",
    "#ref!",
]
_DIGITS = r"[0-9][0-9 .,']*|[.,][0-9]+"
_WRITTEN = (
    rf"^(?<open>\()?(?<sign>[+-])?(?:\p{{Sc}}|USD|EUR|GBP)? ?(?<inner>-)?(?<digits>{_DIGITS})"
    r"(?<power>[eE][+-]?[0-9]+)? ?(?<unit>[\p{L}\p{Sc}%°/]{1,5})?(?<after>-)?\)?$"
)


def without_missing(texts: pl.Series) -> pl.Series:
    """Texts stripped, with null for each usual spelling of "no value"."""
    texts = texts.str.strip_chars()
    return texts.set(texts.str.to_lowercase().is_in(MISSING).fill_null(False), None)


def _parts(texts: pl.Series) -> pl.DataFrame:
    plain = texts.str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    return plain.str.extract_groups(_WRITTEN).struct.unnest()


def decimal_votes(texts: pl.Series) -> tuple[int, int]:
    """How many cells can only have a decimal point, and how many only a decimal comma."""
    digits = texts.str.strip_prefix("-")
    if not digits.str.contains(r"^[0-9][0-9.,]*$").all():  # most columns need no taking apart
        digits = _parts(texts)["digits"].drop_nulls().str.replace_all("[ ']", "")
    with_point, with_comma = _well_formed(digits, "."), _well_formed(digits, ",")
    return int((with_point & ~with_comma).sum()), int((with_comma & ~with_point).sum())


def _well_formed(digits: pl.Series, decimal: str) -> pl.Series:
    group = "," if decimal == "." else "."
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}([{group}][0-9]{{2,3}})*[{group}][0-9]{{3}}"
    return digits.str.contains(rf"^({whole})([{decimal}][0-9]*)?$")


def _plain(digits: pl.Series, decimal: str) -> pl.Series:
    plain = digits.str.replace_all("," if decimal == "." else r"\.", "").str.replace(",", ".")
    return plain.set(~_well_formed(digits, decimal).fill_null(False), None)


def plain_numbers(texts: pl.Series, decimal: str) -> pl.Series | None:
    """Floats, if every cell is spelt as a program would write it."""
    if decimal != ".":
        return None
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == texts.null_count() else None


def parse_numbers(texts: pl.Series, decimal: str) -> pl.Series:
    """Floats, with null where a cell is not a number or its unit is not the column's."""
    if (quick := plain_numbers(texts, decimal)) is not None:
        return quick
    clock = (
        texts.str.extract_groups(r"^(\d\d?):([0-5]\d)(?::\d\d)?$")
        .struct.unnest()
        .cast(pl.Float64, strict=False)
    )
    hours = clock[:, 0] + clock[:, 1] / 60
    parts = _parts(texts)
    digits = parts["digits"].str.replace_all("[ ']", "")
    # A cell that only the other decimal mark can explain is read with that one.
    other = "," if decimal == "." else "."
    ours, theirs = _plain(digits, decimal), _plain(digits, other)
    if theirs.count() > ours.count():  # these cells are from a file with the other mark
        ours, theirs = theirs, ours
    plain = ours.fill_null(theirs)
    size = (plain + parts["power"].fill_null("")).cast(pl.Float64, strict=False)
    minus = parts["sign"].eq_missing("-")
    for mark in ("open", "inner", "after"):
        minus |= parts[mark].is_not_null()
    unit = parts["unit"]
    usual = unit.drop_nulls().mode().sort().head(1).implode()
    fits = unit.is_null() | unit.is_in(usual)
    numbers = (size * (1 - 2 * minus.cast(pl.Int8))).set(~fits.fill_null(False), None)
    infinite = texts.str.contains(r"(?i)^[+-]?inf(inity)?$").fill_null(False)
    return numbers.fill_null(hours).set(infinite, float("inf")).alias(texts.name)
