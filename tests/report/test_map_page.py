"""The HTML map in a real browser. A script added to a copy of the page uses it, and reports what it saw."""

import html
import json
import os
import re
import shutil

from tests.report.firmware import link
from tests.tools import ARM, ldtool, run

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --window-size=1200,1400"
)

PROBE = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((node) => node.textContent);
const names = () => texts("#rows td:nth-child(4)");
const click = (selector, text) => all(selector).find((n) => (n.title || n.textContent).startsWith(text)).click();
const type = (value) => Object.assign(all("#search")[0], { value }).dispatchEvent(new Event("input"));
let seen = {};
try { STEPS } catch (error) { seen = { error: String(error) }; }
document.body.append(Object.assign(document.createElement("pre"), { textContent: JSON.stringify(seen) }));
</script></body>"""


def browse(page, steps, tmp_path):
    copy = tmp_path / "probed.html"
    copy.write_text(page.read_text().replace("</body>", PROBE.replace("STEPS", steps)))
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    flags = [*FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * is_root]
    browser = os.environ.get("CHROMIUM") or shutil.which("chromium") or "chromium-browser"
    dom = run(browser, *flags, "--dump-dom", copy.as_uri()).stdout
    seen = json.loads(html.unescape(re.search(r"<pre>(.*)</pre>", dom)[1]))
    assert "error" not in seen, seen
    return seen


def test_banks_arrows_treemap_and_search(firmware, tmp_path):
    link(firmware, "--map=app.json")
    used = {bank["name"]: bank["used"] for bank in json.loads((firmware / "app.json").read_text())["banks"]}
    link(firmware, "--map=app.html")
    assert not re.search(r"\b(src|href)=|https?:|@import", (firmware / "app.html").read_text())
    steps = """
        const box = (node) => node.getBoundingClientRect();
        seen.banks = Object.fromEntries(all(".bank").map((node) => [node.textContent, box(node).x]));
        const rowAt = (path, length) => {
          const point = path.getPointAtLength(length);
          return all(".row").find((row) => {
            const { x, y, width, height } = row.getBBox();
            return point.y > y && point.y < y + height && point.x > x - 12 && point.x < x + width + 16;
          }).querySelector("title").textContent.split(":")[0];
        };
        seen.arrows = all(".copy").map((p) => [rowAt(p, 0), rowAt(p, p.getTotalLength()), p.matches(".on-demand")]);
        seen.notes = texts(".note");
        click("#bank-choice button", "FLASH");
        seen.flash = texts("#trail")[0];
        click("#treemap .library", "libsum.a");
        seen.library = names().sort();
        click("#treemap .file", "mix.o");
        seen.file = [texts("#trail button"), names()];
        click("#bank-choice button", "All banks");
        type("MOTOR tab");
        seen.search = [names(), texts("#treemap .data")];
        type("0x20000010");
        seen.address = names();
    """
    seen = browse(firmware / "app.html", steps, tmp_path)
    assert seen["banks"]["FLASH"] + 400 < seen["banks"]["RAM"] == seen["banks"]["CCM"]
    assert seen["arrows"] == [
        [f"{name} (stored copy)", name, name in (".one", ".two")] for name in (".data", ".fast", ".one", ".two")
    ]
    assert seen["notes"][0].startswith("2 sections share")
    assert seen["flash"] == f"Everything {used['FLASH']:,} bytes"
    assert seen["library"] == ["checksum", "mix"]
    assert seen["file"] == [["Everything", "libsum.a", "mix.o"], ["mix"]]
    assert seen["search"] == [["motor::table"], ["motor::table"]]
    assert seen["address"] == ["motor::table"]


def assemble(folder, name, symbols):
    lines = [
        f'.section "{section}","a"\n.global "{s}"\n"{s}": .space {n}\n.size "{s}", {n}' for section, s, n in symbols
    ]
    run(ARM + "as", "-o", name, input="\n".join([*lines, ""]), cwd=folder)


def test_markup_in_names_stays_text(tmp_path):
    names = [
        "<script>",
        "</script><script>window.ran=1</script>",
        "<!--",
        "<img src=x onerror=window.ran=1>",
        "&lt;é$a",
    ]
    assemble(tmp_path, "<b>.o", [("<i>", name, 500 - size) for size, name in enumerate(names)])
    (tmp_path / "a.lds").write_text('MEMORY { "<u>" (r) : ORIGIN = 0, LENGTH = 4K }')
    ldtool("link", "-T", "a.lds", "<b>.o", "-e", names[0], "-o", "<s>.elf", "--map=a.html", cwd=tmp_path)
    steps = """seen = { names: names(), tiles: texts("#treemap div"), drawn: texts("svg text"), ran: !!window.ran,
        header: texts("header > :not(ul)"), strays: all("img, s, u, svg i, td *, #treemap div *").length };"""
    seen = browse(tmp_path / "a.html", steps, tmp_path)
    assert (seen["names"], seen["ran"], seen["strays"]) == (names, False, 0)
    assert {"<script>", "<b>.o"} <= set(seen["tiles"])
    assert {"<u>", "<i>"} <= set(seen["drawn"])
    assert seen["header"] == ["<s>.elf", "entry point 0x00000000 (<script>)"]


def test_twenty_thousand_symbols_make_a_small_page(tmp_path):
    assemble(tmp_path, "many.o", [(f"part{n % 500}", f"symbol_{n}", 4 + n % 97) for n in range(20_000)])
    ldtool("link", "many.o", "-e", "symbol_0", "--map=many.html", cwd=tmp_path)
    steps = """
        seen = { nodes: all("*").length, rows: all(".row").length, first: names().length };
        type("symbol_");
        seen.count = texts("#count")[0];
        click("#more", "Show more");
        seen.more = names().length;
        type("symbol_19999");
        seen.found = names();
    """
    seen = browse(tmp_path / "many.html", steps, tmp_path)
    assert seen.pop("nodes") < 9000 and seen.pop("rows") < 70
    assert seen == {"first": 100, "count": "20,000 symbols, largest first", "more": 400, "found": ["symbol_19999"]}
