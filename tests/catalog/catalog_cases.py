"""A synthetic table, and serializers that several test modules use."""

import io
import zipfile

IDS = ["4000000000000000001", "4000000000000000003", "4000000000000000005"]
HEADER = "source_id,ra,dec,Jmag,e_Jmag,Kmag,e_Kmag"
ROWS = [
    f"{IDS[0]},10.5,-0.25,11.25,0.02,10.5,0.03",
    f"{IDS[1]},10.75,0.5,12.5,0.04,null,null",
    f"{IDS[2]},11.25,1.5,13.75,0.06,12.75,0.07",
]
BODY = "\n".join(ROWS) + "\n"
CSV = f"{HEADER}\n{BODY}"


def format_vizier_table(separator):
    ruler = ",".join(["-----"] * 7)
    return f"#\n#Title: made up\n\n{HEADER}\n ,deg,deg,mag,mag,mag,mag\n{ruler}\n{BODY}\n".replace(",", separator)


def make_zip_archive(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()
