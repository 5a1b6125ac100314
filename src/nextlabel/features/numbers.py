"""Read numbers from text as people write them: 1,234.5  1.234,5  (12)  $3  4 kg  14:05."""

import polars as pl

_MISSING = r"(?i)^(|\?|--?|n/?a|nan|null|none|#n/a|#value!|#div/0!|#ref!)$"
_CURRENCY = r"\p{Sc}|USD|EUR|GBP"
_NUMBER = (
    rf"^(?<open>\(?)(?<sign>[+-]?)(?:{_CURRENCY})? ?(?<inner>-?)"
    r"(?<digits>[.,]?[0-9](?:[0-9.,]|[ '][0-9])*)(?<power>(?:[eE][+-]?[0-9]+)?) ?"
    rf"(?:{_CURRENCY}|(?<unit>[\p{{L}}\p{{Sc}}%°/]{{1,5}}))?(?<after>-?)(?<close>\)?)$"
)


def without_missing(texts: pl.Series) -> pl.Series:
    """Texts stripped, with null for each usual spelling of "no value"."""
    texts = texts.str.strip_chars()
    return texts.set(texts.str.contains(_MISSING).fill_null(False), None)


def _can_have(decimal: str, digits: pl.Expr) -> pl.Expr:
    marks = ".,' ".replace(decimal, "")
    groups = "|".join(rf"([{mark}][0-9]{{2,3}})*[{mark}][0-9]{{3}}" for mark in marks)
    return digits.str.contains(rf"^([0-9]*|[1-9][0-9]{{0,2}}({groups}))([{decimal}][0-9]*)?$")


def readings(texts: pl.Series) -> pl.DataFrame:
    """Each text's value with a decimal `.` and with a decimal `,`, where it has one, and its `unit`.

    >>> readings(pl.Series(["(₹1,234)", "1 234,5 kg", "3 4"])).rows()
    [(-1234.0, -1.234, None), (None, 1234.5, 'kg'), (None, None, None)]
    """
    texts = texts.str.replace("[⁰¹²³⁴-⁹]", "?").str.normalize("NFKC")  # or 10² would be 102
    texts = texts.str.replace_many({"\u2212": "-", "\u2019": "'"}).str.strip_chars()
    parts, digits = texts.str.extract_groups(_NUMBER).struct.unnest(), pl.col("digits")
    is_closed = (pl.col("open") == "") == (pl.col("close") == "")
    is_negative = pl.any_horizontal(pl.col("open", "sign", "inner", "after").is_in(["(", "-"]))

    def value(decimal: str) -> pl.Expr:
        plain = digits.str.replace_all(f"[^0-9{decimal}]", "").str.replace(",", ".", literal=True)
        size = (plain + pl.col("power")).cast(pl.Float64, strict=False)
        return pl.when(is_closed & _can_have(decimal, digits)).then(size * (1 - 2 * is_negative))

    return parts.select(value(".").alias("."), value(",").alias(","), "unit")


def decimal_votes(texts: pl.Series) -> tuple[int, int]:
    """How many cells can only have a decimal point, and how many only a decimal comma."""
    digits = texts.str.strip_prefix("-")
    if digits.str.contains(r"^[0-9][0-9.,]*$").all():  # most columns need no taking apart
        point, comma = digits.to_frame().select(_can_have(m, pl.first()).alias(m) for m in ".,")
    else:
        point, comma = readings(texts).select(pl.col(".", ",").is_not_null())
    return int((point & ~comma).sum()), int((comma & ~point).sum())


def parse_numbers(texts: pl.Series, decimal: str) -> pl.Series:
    """Floats, with null where a cell is not a number or its unit is not the column's."""
    plain = texts.cast(pl.Float64, strict=False)
    if decimal == "." and not without_missing(texts.filter(plain.is_null())).count():
        return plain  # as a program would write them
    found = readings(texts := texts.str.strip_chars())
    # A cell that only the other decimal mark can explain is read with that one.
    ours, theirs = found[decimal], found["," if decimal == "." else "."]
    if theirs.count() > ours.count():  # these cells are from a file with the other mark
        ours, theirs = theirs, ours
    usual = found["unit"].drop_nulls().mode().sort().head(1).implode()
    numbers = ours.fill_null(theirs).set(~found["unit"].is_in(usual).fill_null(True), None)
    clock = texts.str.extract_groups(r"^(\d\d?):([0-5]\d)(?::\d\d)?$").struct.unnest()
    hours, minutes = clock.cast(pl.Float64, strict=False)
    infinite = texts.str.contains(r"(?i)^[+-]?inf(inity)?$").fill_null(False)
    return numbers.fill_null(hours + minutes / 60).set(infinite, float("inf")).alias(texts.name)
