"""How people type a language on a keyboard that lacks its letters."""

import unicodedata
from functools import cache

from anyascii import anyascii

from lalia.text.normalise import without_accents
from lalia.text.script import script_of

# Habits that differ from the standard transliteration, commonest first. A letter that is not here gets that one.
_HABITS = {
    "GREEK": "β v b, γ g y gh, δ d dh th, η i h e, θ th 8 u 9, κ k c, ξ ks x 3 j, υ y u i, φ f ph, χ x ch h kh, "
    "ψ ps y 4, ω o w v, ου ou u oy, αι ai e, ει ei i, οι oi i, υι ui i, αυ au af av ay, ευ eu ef ev ey, "
    "μπ mp b mb, ντ nt d nd, γκ gk g ng, γγ gg ng g, λλ ll l, μμ mm m, νν nn n, ρρ rr r, σσ ss s, ττ tt t, "
    "κκ kk k, ππ pp p, ββ vv v b",
    "CYRILLIC": "в v w, г g h, е e ye je, ё e yo jo, ж zh j z, и i y, й y j i, х h kh x, ц ts c, ч ch 4 c, ш sh 6 s, "
    "щ sch shch sht, ы y i, ю yu ju iu, я ya ja ia, є ye je, ї yi ji, ъ - a, ь -",
    "ARABIC": "ا a e -, أ a 2 e, إ e i, آ a, ء 2 -, ع 3 a -, ح 7 h, خ kh 5, ق q 2 9 k, ط t 6, غ gh 8, ج j g, ش sh ch, "
    "ث th s, ذ th z dh, و w o u ou v, ي y i ee e, ی y i ee e, ى a, ة a e ah",
    "HEBREW": "א a e -, ע a e -, ב b v, ו o u v, ח ch h kh, י i y, כ k ch kh, ך ch kh, פ p f, צ tz ts, ץ tz ts, ש sh s",
    "LATIN": "ä a ae, ö o oe, ü u ue, å a aa, ø o oe, ş s sh, š s sh, č c ch, ž z zh, đ d dj",
}
_TABLE = {
    letters: tuple(way.strip("-") for way in ways)
    for habits in _HABITS.values()
    for letters, *ways in map(str.split, habits.split(", "))
}
_LONG_VOWELS = {"AA": ("a", "aa"), "II": ("i", "ee"), "UU": ("u", "oo"), "ANUSVARA": ("n", "m", "")}

PUNCTUATION = {"GREEK": {"?": ";"}, "ARABIC": {"?": "؟", ",": "،"}}
"""For each script, the marks that a Latin keyboard stands in for."""


@cache
def ways(letters: str) -> tuple[str, ...]:
    """The Latin spellings of a lower-case letter or pair of letters, commonest first. None for most pairs."""
    listed = _TABLE.get(letters) or (None if script_of(letters[0]) == "LATIN" else _TABLE.get(without_accents(letters)))
    if listed or len(letters) > 1:
        return listed or ()
    name = unicodedata.name(letters, "").rpartition(" ")[2]
    if unwritten_vowels(letters) and name in _LONG_VOWELS:
        return _LONG_VOWELS[name]
    return ("".join(filter(str.isalnum, anyascii(letters).lower())),)


@cache
def unwritten_vowels(letter: str) -> str:
    """The vowels that a typist adds after a consonant, though its script does not write them."""
    script = script_of(letter)
    if script in ("ARABIC", "HEBREW"):
        return "aeiou"
    try:
        unicodedata.lookup(f"{script} SIGN VIRAMA")
    except KeyError:
        return ""
    return "ao"
