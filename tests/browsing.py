"""Drive and inspect the pages, through Playwright."""

import io
import re

import pandas as pd
from pypdf import PdfReader


def remove_scripts(html):
    return re.sub(r"(?s)<script.*?</script>", "", html)


def get_pixel(page, plot_id, x, y):
    """Scroll to a plot, and return the viewport coordinates at which Bokeh draws the point (`x`, `y`)."""
    page.locator(f"#{plot_id}").scroll_into_view_if_needed()
    return page.evaluate(
        """async ([id, x, y]) => {
          const view = await getElement(id).plot.shown;
          await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
          const {left, top} = view.el.getBoundingClientRect();
          return [left + view.frame.x_scale.compute(x), top + view.frame.y_scale.compute(y)];
        }""",
        [plot_id, float(x), float(y)],
    )


def drag_pointer(page, plot_id, start, *corners):
    """Drag with the plot's active tool, from `start` through `corners`, in data coordinates."""
    # Bokeh takes a button held still for 300 ms as a press, so every pixel is computed before the drag.
    first, *pixels = (get_pixel(page, plot_id, *point) for point in (start, *corners))
    page.mouse.move(*first)
    page.mouse.down()
    for pixel in pixels:
        page.mouse.move(*pixel, steps=4)
    page.mouse.up()


def list_cells(page, table_id, column=0):
    return page.locator(f"#{table_id} tbody td:nth-child({column + 1})").all_text_contents()


def download_file(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.path().read_bytes()


def download_csv(page):
    return pd.read_csv(io.BytesIO(download_file(page, "#download")), dtype=str, keep_default_na=False)


def print_to_text(page):
    """Print to A4, and return the text with single spaces."""
    pages = PdfReader(io.BytesIO(page.pdf(format="A4", margin={"left": "1cm", "right": "1cm"}))).pages
    return " ".join(" ".join(sheet.extract_text() for sheet in pages).split())


def find_clipped_text(page):
    """List the text of the visible elements that extend past the viewport's width, or past their own."""
    return page.evaluate(
        """() => [...document.querySelectorAll("h1, p, li, td, th, pre, label, button, figcaption")]
          .filter(element => element.checkVisibility())
          .filter(element => element.getBoundingClientRect().right > innerWidth
            || element.scrollWidth > element.clientWidth + 1)
          .map(element => element.textContent)"""
    )
