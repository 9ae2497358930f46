"""Words that head labels. None sets numbers aside alone: they must also look like what the word says."""

import re
from collections.abc import Callable

from unicone.io import wavelengths


def _any_of(pattern: str) -> Callable[[str], bool]:
    """Units, and a word such as "name" or "number", may follow."""
    whole = re.compile(rf"\W*(?:{pattern})s?(?:[ _.]?(?:id|name|index|number|no))?(?: *[(\[/].*|\W*)", re.I)
    return lambda heading: bool(whole.fullmatch(heading))


_spectral = _any_of(
    r"(?:axis|wave.?(?:number)?|(?:raman|chemical).?shift|cm\W{0,3}1|1/cm|m/?z|ppm|(?:2|two).?theta)"
    r"(?:[ _].*)?|.*[(\[](?:cm\W{0,3}1|1/cm)\W|energy\W+k?eV|frequency\W+[kMGT]?Hz"
)
_counted = _any_of("band|channel|feature|gene|symbol|term|entrez(?:.?gene)?|probe")
_other_axis = _any_of(r"(?:(?:retention|elution).?)?time(?:_\w+)?|rt|depth|distance|position|t|x")
_ids = _any_of(r"index|unnamed: 0|(?:.*[ _.])?id|(?-i:\w*[a-z]I[Dd])")
_kinds = _any_of(
    "material|endmember|component|signature|spectrum|spectra|class|label|(?:mutation.?)?type|name"
    "|year|month|day|hour|site|station|group|batch|replicate"
)
names_samples = _any_of("sample|pixel|document|patient|observation|date|datetime|timestamp")
names_x = _any_of(
    "(?:map|pos|stage)?[ _.]?x(?:[ _.]?(?:pos|coord)[a-z]*)?|lon|long|longitude|easting|col|column"
)
names_y = _any_of("(?:map|pos|stage)?[ _.]?y(?:[ _.]?(?:pos|coord)[a-z]*)?|lat|latitude|northing|row|line")
names_z = _any_of("(?:map|pos|stage)?[ _.]?z|elev|elevation|alt|altitude")
only_names_axis = _any_of("(?:wave.?[ln]|raman|chemical.?shift|m/z).*")
names_total = _any_of("(?:grand )?total|sum")


def names_spectrum_axis(heading: str) -> bool:
    return wavelengths.is_heading(heading) or _spectral(heading)


def names_axis(heading: str) -> bool:
    return names_spectrum_axis(heading) or _other_axis(heading)


def names_bands(heading: str) -> bool:
    return names_spectrum_axis(heading) or _counted(heading)


def names_keys(heading: str) -> bool:
    """Whether numbers under this heading are no measurement, as those under "type" or "time" can be."""
    return names_bands(heading) or names_samples(heading) or _ids(heading)


def names_labels(heading: str) -> bool:
    return names_keys(heading) or _other_axis(heading) or _kinds(heading)
