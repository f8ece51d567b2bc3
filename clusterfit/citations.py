"""References for the grids, the extinction curve, the surveys and the samplers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Publication:
    """A bibliographic reference. `str` gives its citation in running text, such as "Choi et al. 2016".

    Attributes
    ----------
    author : str
        The first author, as BibTeX writes names.
    year : int
    title, journal, page, doi, url : str
        BibTeX fields; empty ones are omitted.
    volume : int or None
    is_single_author : bool
    """

    author: str
    year: int
    title: str
    journal: str
    volume: int | None
    page: str
    doi: str
    is_single_author: bool = False
    url: str = ""

    @property
    def surname(self) -> str:
        return self.author.split(",")[0].strip("{}")

    @property
    def key(self) -> str:
        """The key of the BibTeX entry."""
        return f"{self.surname.split()[0]}{self.year}"

    def __str__(self) -> str:
        return f"{self.surname}{'' if self.is_single_author else ' et al.'} {self.year}"

    def format_bibtex(self) -> str:
        """Format the BibTeX entry: @article, or @misc if `page` is empty."""
        fields = {
            "author": self.author + ("" if self.is_single_author else " and others"),
            "title": f"{{{self.title}}}",
            "journal": self.journal.replace("&", r"\&"),
            "year": self.year,
            "volume": self.volume,
            "pages": self.page,
            "doi": self.doi,
            "url": self.url,
        }
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@{'article' if self.page else 'misc'}{{{self.key},\n{lines}}}\n"


PARSEC = (
    Publication("Bressan, A.", 2012, "PARSEC: stellar tracks and isochrones with the PAdova and TRieste Stellar "
        "Evolution Code", "MNRAS", 427, "127", "10.1111/j.1365-2966.2012.21948.x"),
    Publication("Chen, Y.", 2014, "Improving PARSEC models for very low mass stars",
        "MNRAS", 444, "2525", "10.1093/mnras/stu1605"),
    Publication("Tang, J.", 2014, "New PARSEC evolutionary tracks of massive stars at low metallicity: testing "
        "canonical stellar evolution in nearby star-forming dwarf galaxies",
        "MNRAS", 445, "4287", "10.1093/mnras/stu2029"),
    Publication("Chen, Y.", 2015, r"PARSEC evolutionary tracks of massive stars up to 350 $M_\odot$ at "
        r"metallicities $0.0001 \le Z \le 0.04$", "MNRAS", 452, "1068", "10.1093/mnras/stv1281"),
)  # fmt: skip
MIST_V2 = (
    Publication("Dotter, A.", 2016, "MESA Isochrones and Stellar Tracks (MIST) 0: Methods for the Construction of "
        "Stellar Isochrones", "ApJS", 222, "8", "10.3847/0067-0049/222/1/8", is_single_author=True),
    Publication("Choi, J.", 2016, "MESA Isochrones and Stellar Tracks (MIST). I. Solar-scaled Models",
        "ApJ", 823, "102", "10.3847/0004-637X/823/2/102"),
    Publication("Dotter, A.", 2026, r"MESA Isochrones and Stellar Tracks (MIST). II. Models with $\alpha$-enhanced "
        "Chemical Composition", "ApJS", 283, "64", "10.3847/1538-4365/ae48f3"),
)  # fmt: skip
EXTINCTION_CURVE = (
    Publication("Gordon, K. D.", 2023, "One Relation for All Wavelengths: The Far-ultraviolet to Mid-infrared "
        "Milky Way Spectroscopic R(V)-dependent Dust Extinction Relationship",
        "ApJ", 950, "86", "10.3847/1538-4357/accb59"),
)  # fmt: skip
NAUTILUS = (
    Publication("Lange, J. U.", 2023, "nautilus: boosting Bayesian importance nested sampling with deep learning",
        "MNRAS", 525, "3181", "10.1093/mnras/stad2441", is_single_author=True),
)  # fmt: skip
GAIA_MISSION = (
    Publication("{Gaia Collaboration}", 2016, "The Gaia mission", "A&A", 595, "A1", "10.1051/0004-6361/201629272"),
)
GAIA_RELEASES = {
    "DR2": (
        *GAIA_MISSION,
        Publication("{Gaia Collaboration}", 2018, "Gaia Data Release 2. Summary of the contents and survey "
            "properties", "A&A", 616, "A1", "10.1051/0004-6361/201833051"),
    ),
    "EDR3": (
        *GAIA_MISSION,
        Publication("{Gaia Collaboration}", 2021, "Gaia Early Data Release 3. Summary of the contents and survey "
            "properties", "A&A", 649, "A1", "10.1051/0004-6361/202039657"),
    ),
    "DR3": (
        *GAIA_MISSION,
        Publication("{Gaia Collaboration}", 2023, "Gaia Data Release 3. Summary of the content and survey "
            "properties", "A&A", 674, "A1", "10.1051/0004-6361/202243940"),
    ),
    "DR4": (
        *GAIA_MISSION,
        Publication("{Gaia Collaboration}", 2026, "Gaia Data Release 4", "", None, "", "",
            url="https://www.cosmos.esa.int/web/gaia/dr4"),
    ),
}  # fmt: skip
GAIA_DR2_ASTROMETRY = (
    Publication("Lindegren, L.", 2018, "Gaia Data Release 2. The astrometric solution",
        "A&A", 616, "A2", "10.1051/0004-6361/201832727"),
)  # fmt: skip
GAIA_DR3_PARALLAX_BIAS = (
    Publication("Lindegren, L.", 2021, "Gaia Early Data Release 3. Parallax bias versus magnitude, colour, and "
        "position", "A&A", 649, "A4", "10.1051/0004-6361/202039653"),
)  # fmt: skip
GAIA_DR2_PHOTOMETRY = (
    Publication("Evans, D. W.", 2018, "Gaia Data Release 2. Photometric content and validation",
        "A&A", 616, "A4", "10.1051/0004-6361/201832756"),
)  # fmt: skip
GAIA_DR3_PHOTOMETRY = (
    Publication("Riello, M.", 2021, "Gaia Early Data Release 3. Photometric content and validation",
        "A&A", 649, "A3", "10.1051/0004-6361/202039587"),
)  # fmt: skip
WHITE_DWARF_COOLING = (
    Publication("Bedard, A.", 2020, "On the Spectral Evolution of Hot White Dwarf Stars. I. A Detailed Model "
        "Atmosphere Analysis of Hot White Dwarfs from SDSS DR12",
        "ApJ", 901, "93", "10.3847/1538-4357/abafbe"),
)  # fmt: skip
INITIAL_FINAL_MASS_RELATION = (
    Publication("Cummings, J. D.", 2018, r"The White Dwarf Initial-Final Mass Relation for Progenitor Stars from "
        r"0.85 to 7.5 $M_\odot$", "ApJ", 866, "21", "10.3847/1538-4357/aadfd6"),
)  # fmt: skip
_INSTRUMENT_PAPERS = {
    "2MASS": Publication("Skrutskie, M. F.", 2006, "The Two Micron All Sky Survey (2MASS)",
        "AJ", 131, "1163", "10.1086/498708"),
    "SDSS": Publication("York, D. G.", 2000, "The Sloan Digital Sky Survey: Technical Summary",
        "AJ", 120, "1579", "10.1086/301513"),
    "Pan-STARRS": Publication("Chambers, K. C.", 2016, "The Pan-STARRS1 Surveys",
        "arXiv e-prints", None, "arXiv:1612.05560", "10.48550/arXiv.1612.05560"),
    "HST ACS": Publication("Sirianni, M.", 2005, "The Photometric Performance and Calibration of the Hubble Space "
        "Telescope Advanced Camera for Surveys", "PASP", 117, "1049", "10.1086/444553"),
    "HST WFC3": Publication("Calamida, A.", 2022, "New Photometric Calibration of the Wide Field Camera 3 Detectors",
        "AJ", 164, "32", ""),
    "HST WFPC2": Publication("Holtzman, J. A.", 1995, "The Photometric Performance and Calibration of WFPC2",
        "PASP", 107, "1065", "10.1086/133664"),
    "JWST NIRCam": Publication("Rieke, M. J.", 2023, "Performance of NIRCam on JWST in Flight",
        "PASP", 135, "028001", "10.1088/1538-3873/acac53"),
    "Roman": Publication("Spergel, D.", 2015, "Wide-Field InfrarRed Survey Telescope-Astrophysics Focused Telescope "
        "Assets WFIRST-AFTA 2015 Report", "arXiv e-prints", None, "arXiv:1503.03757", "10.48550/arXiv.1503.03757"),
    "Rubin": Publication("Ivezic, Z.", 2019, "LSST: From Science Drivers to Reference Design and Anticipated Data "
        "Products", "ApJ", 873, "111", "10.3847/1538-4357/ab042c"),
    "Euclid": Publication("{Euclid Collaboration}", 2025, "Euclid. I. Overview of the Euclid mission",
        "A&A", 697, "A1", "10.1051/0004-6361/202450810"),
    "DECam": Publication("Flaugher, B.", 2015, "The Dark Energy Camera",
        "AJ", 150, "150", "10.1088/0004-6256/150/5/150"),
    "SkyMapper": Publication("Bessell, M.", 2011, "SkyMapper Filter Set: Design and Fabrication of Large-Scale "
        "Optical Filters", "PASP", 123, "789", ""),
    "VISTA": Publication("Sutherland, W.", 2015, "The Visible and Infrared Survey Telescope for Astronomy (VISTA): "
        "Design, technical overview, and performance", "A&A", 575, "A25", "10.1051/0004-6361/201424973"),
    "UKIDSS": Publication("Lawrence, A.", 2007, "The UKIRT Infrared Deep Sky Survey (UKIDSS)",
        "MNRAS", 379, "1599", "10.1111/j.1365-2966.2007.12040.x"),
    "WISE": Publication("Wright, E. L.", 2010, "The Wide-field Infrared Survey Explorer (WISE): Mission Description "
        "and Initial On-orbit Performance", "AJ", 140, "1868", "10.1088/0004-6256/140/6/1868"),
    "IRAC": Publication("Fazio, G. G.", 2004, "The Infrared Array Camera (IRAC) for the Spitzer Space Telescope",
        "ApJS", 154, "10", "10.1086/422843"),
}  # fmt: skip
PHOTOMETRIC_SYSTEMS = {
    "Gaia": GAIA_RELEASES["DR3"],
    "Gaia DR2": GAIA_RELEASES["DR2"],
    "Gaia DR4": GAIA_RELEASES["DR4"],
    **{system: (paper,) for system, paper in _INSTRUMENT_PAPERS.items()},
}
