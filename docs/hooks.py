"""For MkDocs. The site has only docs/, so a link to the rest of the repository becomes a path."""

import re

OUTSIDE = re.compile(r"\[([^\]]+)\]\(\.\./([^)#]+)[^)]*\)")


def on_page_markdown(markdown: str, **_: object) -> str:
    return OUTSIDE.sub(r"\1 (`\2` in the repository)", markdown)
