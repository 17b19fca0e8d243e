"""Every relative link in the manual leads to a file, and every anchor to a heading."""

import re
from urllib.parse import unquote

from harness import REPO


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    """Returns the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        if "://" not in link:
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield link


def test_every_link_resolves():
    pages = [*REPO.glob("*.md"), *REPO.glob("docs/**/*.md")]
    assert REPO / "docs/guides/mount.md" in pages
    assert [f"{page.relative_to(REPO)}: {link}" for page in pages for link in broken_links(page)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# The `--key` flag\n[a](#the---key-flag) [`b`](b.md) [c](a.md#gone) ![d](d.svg)\n")
    assert list(broken_links(page)) == ["b.md", "a.md#gone", "d.svg"]
