"""A MkDocs hook for links that work on GitHub but lead outside the built site."""

import posixpath
import re


def on_page_markdown(markdown, page, **_):
    """Replace each link to a file outside docs/ by its text and its path in the repository."""
    folder = posixpath.dirname(f"docs/{page.file.src_uri}")

    def replace(link):
        text, path = link[1], posixpath.normpath(f"{folder}/{link[2]}")
        if path.startswith("docs/"):
            return link[0]
        return f"`{path}`" if path.startswith(text.strip("`")) else f"{text} (`{path}`)"

    return re.sub(r"\[([^\]]+)]\((\.\./[^)#]+)[^)]*\)", replace, markdown)
