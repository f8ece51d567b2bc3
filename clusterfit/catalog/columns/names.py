"""The table of column names, and the lookup of a heading in it.

Headings are compared in lower case, without punctuation, units or survey tags: "Gmag_EDR3" has the base name
"gmag" and the tag "dr3". Within a role, earlier spellings take precedence. A one-letter band may be written in any
of `LETTER_FORMS`, and which band "g" or "r" denotes depends on the rest of the table: see `ambiguity`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from clusterfit.catalog.columns.band_names import lookup_bands, normalize_name
from clusterfit.catalog.columns.units import split_unit
from clusterfit.catalog.limits import MAX_NAME_LENGTH
from clusterfit.photometry.bands import BANDS

SPELLINGS = {
    "G": "photgmeanmag photgmeanmagcorr photgmeanmagcorrected",
    "BP": "photbpmeanmag bpmag magbp gbpmag bp gbp gbpft",
    "RP": "photrpmeanmag rpmag magrp grpmag rp grp",
    "J": "jm",
    "H": "hm",
    "Ks": "ksm km ksmag magks ks",
    **{b: f"{b}jkcmag {b}jkc".lower() for b in "UBV"},  # Gaia's synthetic Johnson-Kron-Cousins photometry
    **{b: f"{b}cmag {b}jkcmag {b}jkc".lower() for b in "RI"},
    **{f"{b}_sdss": f"psfmag{b} modelmag{b}" for b in "ugriz"},
    **{f"{b}_ps1": f"{b}meanpsfmag {b}psfmag {b}meanapmag" for b in "grizy"},
    "BP-RP": "bprp gbpgrp bpmagrpmag",
    "BP-G": "bpg",
    "G-RP": "grp",
    "B-V": "bv bmagvmag",
    "U-B": "ub umagbmag",
    "V-I": "vi vic vmagimag",
    "V-R": "vr vrc vmagrmag",
    "R-I": "ri",
    "B-R": "br",
    "B-I": "bi",
    "U-V": "uv",
    "J-Ks": "jks jk jmagkmag",
    "J-H": "jh jmaghmag",
    "H-Ks": "hks hk hmagkmag",
    "V-Ks": "vks vk",
    "G-Ks": "gks gk",
    "b_stromgren-y_stromgren": "by",
    "ra": "ra raicrs radeg raj2000 ra2000 rightascension ramean alphaj2000 rahms coordra skycoordra alphasky alpha",
    "dec": "dec deicrs decicrs dedeg decdeg dej2000 decj2000 dec2000 de2000 de decl declination decmean "
    "deltaj2000 decdms dedms coorddec skycoorddec deltasky delta",
    "parallax": "parallax plx",
    "pmra": "pmra pmracosdec pmracosde pmracosd",
    "pmdec": "pmdec pmde",
    "radial_velocity": "radialvelocity rv vrad radvel hrv rvhel rvhelio vhelio vhelioavg vhel heliorv rvel rvkms "
    "vradkms rvmean meanrv rvavg rvcomp vlos vr",
    "membership": "membership membershipprobability membershipprob pmemb pmember pmem memprob membprob "
    "probmemb proba probability prob probs pmb memb member cmprior pmu ppm prv p",
    "id": "sourceid source designation id starid objid name star ucac4 wocs no seq recno",
    "ph_qual": "phqual qflg qfl",
    "rd_flg": "rdflg rflg rfl",
    "cc_flg": "ccflg cflg cfl",
}
LETTER_FORMS = ("{}mag", "mag{}", "{}magnitude", "{}", "m{}")
SHORT_LETTER_FORMS = ("{}", "m{}")  # these also name other quantities
LETTER_RANK = 10  # of the first of LETTER_FORMS: after the spellings above
BAND_BY_LETTER = {"j": "J", "h": "H", "k": "Ks", "b": "B", "v": "V", "u": "U", "g": "G", "r": "R", "i": "I"}
AMBIGUOUS_LETTERS = "ugrizy"
SLOAN_PRIMED_NAMES = ("gp", "ip", "gpmag", "ipmag")  # in a table with these, "rpmag" is not Gaia's RP
LONGITUDE_NAME = "l"  # in a table with it, "b" is the Galactic latitude
CLUSTER_COLUMN_NAMES = ("cluster", "clustername")
CLUSTER_OR_STAR_NAME = "name"  # a cluster's name in the lists of Hunt & Reffert and of the UCC
EPOCH_NAME = "refepoch"
FILTER_COLUMN_NAMES = ("filter", "band", "passband", "filtername")  # of a table with one row per star and filter
# Positions in pixels or arcsec: x, y, and the third axis that they must not have
_OFFSET_FORMS = (
    "{} {}pos {}pix {}pixel {}px {}image {}winimage {}centroid {}center {}cen {}fit {}ccd {}coord {}arcsec "
    "{}off {}offset d{}"
)
OFFSET_NAMES = [tuple(form.format(axis) for axis in "xyz") for form in _OFFSET_FORMS.split()]
OFFSET_NAMES += [("dra", "dde", ""), ("dra", "ddec", ""), ("ora", "ode", ""), ("xi", "eta", "")]
# The columns that describe a Gaia astrometric solution, as named by the archive and by VizieR
SOLUTION_NAMES = {
    "solved_parameters": ("astrometricparamssolved", "solved"),
    "parallax_bias": ("tentativeparallaxbias",),
    "wavenumber": ("nueffusedinastrometry", "nueff"),
    "pseudocolour": ("pseudocolour", "pscol"),
    "ecliptic_latitude": ("ecllat", "elat"),
}
GAIA_SNR_NAMES = {band: (f"phot{band}meanfluxovererror".lower(), f"rf{band}".lower()) for band in ("G", "BP", "RP")}
GAIA_FLUX_NAMES = {band: (f"phot{band}meanflux".lower(), f"f{band}".lower()) for band in ("G", "BP", "RP")}
SPLIT_ANGLE_NAMES = {"ra": ("rah", "ram", "ras"), "dec": ("ded", "dem", "des")}  # one column each, as in journals
DEC_SIGN_NAMES = ("de-", "de_", "dec-", "decsign")

_ABSOLUTE_MAGNITUDE = re.compile(r"M[_ ]?(F\d{3}|W\d|IRAC|VIS|[A-Za-z]$)")  # an apparent magnitude is m_F814W
_RUBIN_MAGNITUDE = re.compile(r"([ugrizy])_psfMag(Err)?")  # Pan-STARRS has gPSFMag, with no underscore
_NON_COLOUR = re.compile(r"[vV]_?r|(?i:u_?v|b_?[riy]|g_?k)|u_[BV]|r_I|b_V")  # without a hyphen: velocities or flags
_NON_VELOCITY = re.compile(r"(?i:r\W+v\W*|v\W+r\W*|r_v)|VR")  # the colours R-V and V-R, and the ratio R_V
_REDDENING = re.compile(r"(?i:e\s*\(.*)|E_?[A-Z]+[-_]?[A-Z]+_|E_?(B[-_]?V|BP[-_]?RP)")
_ERROR_AFFIX = r"(?:errors?|err|sigma|sig|uncertainty|unc)"
_ERROR_PATTERNS = (  # in order of precedence; the two groups concatenate to the value's base name
    r"(.+m)sigcom()",
    rf"(.+?){_ERROR_AFFIX}()",
    r"(.*(?:mag|flux))err(.+)",
    rf"{_ERROR_AFFIX}(.+)()",
    "e(.+)()",
    "(.+)c(m)sig",
    "(w.)sig(mpro.*)",
)
S_PREFIX_RANK = len(_ERROR_PATTERNS) + 1  # of "sV", the least reliable form of an uncertainty's name
_TAG_PATTERNS = {
    "dr4": r"dr4",
    "dr3": r"e?dr3",
    "dr2": r"dr2",
    "gaia": r"gaia",
    "2mass": r"2mass|t(?:wo)?mass|(?<=_)2m$",
    "sdss": r"sdss",
    "ps1": r"ps1|pan-?starrs1?|(?<=_)p[s1]$",
    "ab": r"(?<=[_ ])ab(?=mag|[_ ]|$)|(?<=mag)ab(?![a-z])",
    "vega": r"(?<=.)vega",
    "joined": r"(?<=\w\w)[_.][12xy]$(?<!mag_y)(?<!psf_y)(?<!err_y)",  # TOPCAT's and pandas' suffixes
}
_TAG_SYSTEMS = {"ps1": "Pan-STARRS", "sdss": "SDSS", "2mass": "2MASS"}
_TAG_SYSTEMS |= dict.fromkeys(("gaia", "dr2", "dr3", "dr4"), "Gaia")
_ROLE_RANKS: dict[str, dict[str, int]] = {}  # by base name
for _role, _spellings in SPELLINGS.items():
    for _rank, _spelling in enumerate(_spellings.split()):
        _ROLE_RANKS.setdefault(_spelling, {})[_role] = _rank
_LETTER_NAMES = {form.format(x): (x, form) for form in LETTER_FORMS for x in {*BAND_BY_LETTER, *AMBIGUOUS_LETTERS}}


@dataclass(frozen=True)
class Heading:
    """A parsed column name.

    Attributes
    ----------
    text : str
        The name as written, without its unit.
    base_name : str
        `text` in lower case, without punctuation or tags.
    tags : frozenset of str
        The surveys, releases and magnitude systems that `text` mentions.
    """

    text: str
    base_name: str
    tags: frozenset[str]

    @property
    def system(self) -> str:
        """The photometric system that the tags name, or "". Pan-STARRS has a DR2 too, so it takes precedence."""
        return next((system for tag, system in _TAG_SYSTEMS.items() if tag in self.tags), "")

    @property
    def letter(self) -> str:
        """The band's letter as written, if this is a one-letter band with no survey tag, or else ""."""
        if self.system or self.base_name not in _LETTER_NAMES or _ABSOLUTE_MAGNITUDE.match(self.text):
            return ""
        letter = re.sub(r"(?i)magnitude|mag|vega|_ab|[\W\d_m]", "", self.text)[:1]
        is_user_filter = letter in BANDS and letter not in BAND_BY_LETTER.values()
        return "" if is_user_filter else letter

    @property
    def letter_form(self) -> str:
        """The element of `LETTER_FORMS` in which a one-letter band is written."""
        return _LETTER_NAMES[self.base_name][1]

    @property
    def stem(self) -> str:
        """The part of `base_name` that names the filter: "j" for "Jmag" and "mj", and "555814" for "F555W-F814W"."""
        if self.base_name in _LETTER_NAMES:
            return _LETTER_NAMES[self.base_name][0]
        return re.sub(r"f?(\d{3})(?:w|m(?!ag)|lp)?|magnitude|mag", r"\1", self.base_name)


@lru_cache(maxsize=4096)
def parse_heading(name: str) -> Heading:
    """Split the column name `name` into its base name and tags."""
    text = split_unit(name.strip()[:MAX_NAME_LENGTH])[0]
    base_name, tags = text.lower(), set()
    for tag, pattern in reversed(_TAG_PATTERNS.items()):
        if tag == "joined" and lookup_bands(normalize_name(base_name)):
            continue  # "IRAC_1", "DECam_Y"
        base_name, match_count = re.subn(pattern, "", base_name)
        if match_count:
            tags.add(tag)
    return Heading(text, normalize_name(base_name), frozenset(tags))


def rank_roles(heading: Heading) -> dict[str, int]:
    """List the roles that a column may have, judging by its name alone.

    Parameters
    ----------
    heading : Heading
        From `parse_heading`.

    Returns
    -------
    dict of str to int
        The rank of the heading as a spelling of each role. A lower rank takes precedence.
    """
    text, base_name, system = heading.text, heading.base_name, heading.system
    if text in BANDS and not heading.letter and (heading.tags or base_name not in _ROLE_RANKS):
        return {text: 0}
    if _ABSOLUTE_MAGNITUDE.match(text):
        return {}
    if match := _RUBIN_MAGNITUDE.fullmatch(text):
        return {f"{match[1]}_lsst": 0} if not base_name.endswith("err") else {}
    if "-" in text and (colours := _rank_colours(heading)):
        return colours
    if not system and (bands := lookup_bands(base_name)) and (not base_name.isdigit() or {*"[_"} & {*text}):
        return bands
    if not base_name:
        return {"id": 2} if system else {}  # "2MASS", "GaiaDR3"
    roles = dict(_ROLE_RANKS.get(base_name, {}))
    if _NON_VELOCITY.fullmatch(text):
        roles.pop("radial_velocity", None)
    elif _NON_COLOUR.fullmatch(text):
        roles = {role: rank for role, rank in roles.items() if role == "radial_velocity"}
    if base_name in _LETTER_NAMES:
        letter, form = _LETTER_NAMES[base_name]
        band = {"SDSS": f"{letter}_sdss", "Pan-STARRS": f"{letter}_ps1"}.get(system, BAND_BY_LETTER.get(letter))
        if band in BANDS:
            roles[band] = LETTER_RANK + LETTER_FORMS.index(form)
    return {
        role: rank
        for role, rank in roles.items()
        if not (system and (band := role.split("-")[0]) in BANDS and BANDS[band].system != system)
    }


def _rank_colours(heading: Heading) -> dict[str, int]:
    """Return the colours that "A-B" may be, if `SPELLINGS` lacks it and each side is a band's name."""
    terms = [parse_heading(term) for term in heading.text.split("-")]
    is_exact = all(term.text in BANDS for term in terms) and any(term.tags for term in terms)
    if len(terms) != 2 or (heading.base_name in _ROLE_RANKS and not is_exact) or all(term.letter for term in terms):
        return {}
    if any(term.letter and term.letter in AMBIGUOUS_LETTERS for term in terms):
        return {}
    blue_bands, red_bands = ([role for role in rank_roles(term) if role in BANDS] for term in terms)
    pairs = [(blue, red) for blue in blue_bands for red in red_bands if blue != red]
    same_system = [(blue, red) for blue, red in pairs if BANDS[blue].system == BANDS[red].system]
    return {"-".join(pair): 0 for pair in same_system or pairs}


def list_value_headings(error: Heading) -> list[tuple[Heading, int]]:
    """List the headings whose uncertainty `error` may be, each with the rank of its form: "e_Jmag" -> "jmag"."""
    if _REDDENING.fullmatch(error.text):
        return []
    matches = (re.fullmatch(pattern, error.base_name) for pattern in _ERROR_PATTERNS)
    candidates = [(match[1] + match[2], rank) for rank, match in enumerate(matches) if match]
    if truncated := re.fullmatch("e(.+m)a?", error.base_name):  # "e_Vm", in a column too narrow for "e_Vmag"
        candidates.append((f"{truncated[1]}ag", len(_ERROR_PATTERNS)))
    if error.base_name.startswith("s"):
        candidates.append((error.base_name[1:], S_PREFIX_RANK))
    if re.search(r"[_ ]e$", error.text, re.IGNORECASE):
        candidates.append((error.base_name[:-1], len(_ERROR_PATTERNS)))
    return [(Heading(error.text, base_name, error.tags), rank) for base_name, rank in candidates]


def is_recognized_name(name: str) -> bool:
    heading = parse_heading(name)
    return bool(rank_roles(heading) or heading.letter)


def has_band_column(names: Iterable[str]) -> bool:
    return any(BANDS.keys() & rank_roles(parse_heading(name)) for name in names)
