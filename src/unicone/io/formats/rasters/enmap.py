"""EnMAP's METADATA.XML, which describes the bands of a product in whichever format it was delivered."""

import re
from collections.abc import Mapping
from xml.etree import ElementTree

from unicone.io.locations import Location, reading, siblings

_IMAGE = re.compile(r"(.*)SPECTRAL_IMAGE(?:_(VNIR|SWIR))?(?:_COG)?", re.IGNORECASE)
_BANDS = {"wavelength": "wavelengthCenterOfBand", "fwhm": "FWHMOfBand"}
_SCALING = {"data gain values": "GainOfBand", "data offset values": "OffsetOfBand"}


def with_metadata(
    location: Location, fields: Mapping[str, str], count: int
) -> tuple[Mapping[str, str], tuple[str, ...]]:
    """An image's own fields of an ENVI header, completed if it is EnMAP's; and notes."""
    name = _IMAGE.fullmatch(location.path.stem)
    if name is None:
        return fields, ()
    found = siblings(location.path, [f"{name[1]}METADATA.XML"])
    if not found:
        return fields, (f"{name[1]}METADATA.XML is missing, so EnMAP's wavelengths and gains are not read.",)
    with reading(location.beside(found[0])):
        root = ElementTree.parse(found[0])
        bands = root.findall("specific/bandCharacterisation/bandID")
        if name[2] and len(bands) != count:
            # Level 1B has an image for each spectrometer, and lists the VNIR bands first.
            first = name[2].upper() == "VNIR"
            stated = int(root.findtext(f"specific/numberOf{name[2].upper()}Bands") or count)
            bands = bands[:stated] if first else bands[-stated:]
    if len(bands) != count:
        return fields, (f"{found[0].name} is not used: it has {len(bands)} bands, and the image {count}.",)

    def listed(tags: dict[str, str]) -> dict[str, str]:
        return {key: ",".join(band.findtext(tag, "") for band in bands) for key, tag in tags.items()}

    background = {"data ignore value": root.findtext("specific/backgroundValue", "")}
    own = {key: value for key, value in fields.items() if value.strip("{} ")}
    merged = {**listed(_SCALING), **background, **own, **listed(_BANDS), "wavelength units": "nm"}
    return merged, (f"Wavelengths, gains and the background value are read from {found[0].name}.",)
