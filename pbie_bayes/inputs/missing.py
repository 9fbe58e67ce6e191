"""What counts as an empty cell, in a file and in a data frame alike."""

MISSING = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null")
"""Missing in any column, spelled exactly so: "Na" may be sodium."""

_PLACEHOLDERS = ("n.a.", "none", "missing", "\\n", "-", "--", "–", "—", "?", ".")
_FORMULA_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")

NO_VALUE = frozenset(word.lower() for word in (*MISSING, *_PLACEHOLDERS, *_FORMULA_ERRORS))
"""Missing, in any case, among numbers or dates. Among labels, "none" is a label."""
