"""Each relative link in the documentation leads to a file, and to a heading if it names one."""

import re

from support import ROOT


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    targets = re.findall(r'(?:\]\(|\b(?:src|href)=")([^\s)"]+)', text)
    return [target for target in targets if not re.match(r"\w+:", target)]


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_relative_links_resolve():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("bench/*.md")]
    found = [(page, link) for page in sorted(pages) for link in links(page)]
    assert found
    assert [f"{page.name}: {link}" for page, link in found if not resolves(page, link)] == []
