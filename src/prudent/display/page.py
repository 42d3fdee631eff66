"""One self-contained HTML page: no script, and nothing fetched."""

import base64
from collections.abc import Iterable
from html import escape
from typing import Any

from prudent.display.document import Document, printable
from prudent.display.plots import image
from prudent.formats.atomic import FilePath, replacing

_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.7rem; } h1, h3, p, .facts td { overflow-wrap: anywhere; }
h3 { margin: 2rem 0 .5rem; padding-bottom: .2rem; border-bottom: 1px solid #d5dae1; }
h4 { margin: 1.5rem 0 .3rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .15rem 1.4rem .15rem 0; text-align: left; vertical-align: top; }
.rows { overflow: auto; max-height: 32rem; }
.rows td { border-top: 1px solid #e8ebef; max-width: 26rem; overflow-wrap: break-word; }
thead th { position: sticky; top: 0; background: #fff; }
.number { text-align: right; } td.number { white-space: nowrap; }
.facts th, .footer { color: #5b6675; font-weight: normal; }
.note { background: #fff8e1; border-left: 3px solid #e0a800; padding: .4rem .8rem; }
img { display: block; max-width: 100%; margin: 1.5rem 0; }
@media print { .rows { max-height: none; } }
</style>"""


def write_page(path: FilePath, title: str, parts: Iterable[Document | Any]) -> None:
    """Write documents and Matplotlib figures, in order."""
    title = escape(printable(title))
    body = "\n".join(part.html() if isinstance(part, Document) else _img(part) for part in parts)
    page = f"{_HEAD}\n<title>{title}</title></head>\n<body><h1>{title}</h1>\n{body}</body></html>\n"
    with replacing(path) as file:
        file.write(page.encode())


def _img(picture: Any) -> str:
    words = escape("; ".join(filter(None, (axes.get_title() for axes in picture.axes))))
    data = base64.b64encode(image(picture)).decode()
    width = round(96 * picture.get_figwidth())
    return f'<img alt="{words}" width="{width}" src="data:image/png;base64,{data}">'
