"""Policy as people type it, through a real launch. tests/policy/ has the readers' unit tests."""

import re

import pytest
from support import launch, paths
from support.jails import output, refusal

SCRIPT = "echo $GREETING; cat /données/file; echo $((BUN_JSC_forceRAMSize / 1024)); test -d /state"
CLEAN = """\
[plugin]
profiles = local, disconnected
command = /bin/sh /app/main
state = yes

[env]
GREETING = olá

[read]
données = /srv/café#1:/données

[limits]
memory = 512M
"""
PAIR = re.compile(r"^(.+) = (.+)$", re.MULTILINE)
VARIANTS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "capitals": re.sub(r"^\[\w+\]|^[a-z]+ =|yes|local", lambda m: m[0].upper(), CLEAN, flags=re.M),
    "tabs": CLEAN.replace(" ", "\t"),
    "no-break spaces": CLEAN.replace("\n", " ; note\n").replace(" ", "\xa0"),
    "no blanks": CLEAN.replace(" = ", "=").replace(", ", ","),
    "indented": re.sub("(?m)^", "  \t", CLEAN).replace("[env]", "[ env ]"),
    "double quotes": PAIR.sub(r'\1 = "\2"', CLEAN),
    "single quotes": PAIR.sub(r"\1 = '\2' # it's quoted", CLEAN),
    "quoted items": CLEAN.replace("local, disconnected", '"local", "disconnected",'),
    "comments": CLEAN.replace("\n", " ; x=y, déjà vu \\\n"),
    "hash comments": CLEAN.replace("\n", "\t# note\n#a line \\\n").replace("M\t# ", "M #"),
    "long comment": "; " + "x" * 5000 + "\n" + CLEAN,
    **{size: CLEAN.replace("512M", size) for size in ("512MB", "512 MiB", "512m", "0.5G")},
    **{word: CLEAN.replace("yes", word) for word in ("True", "on", "1")},
}


@pytest.fixture
def typed(host):
    host.write("/srv/café#1/file", "read\n")
    host.shell_plugin(SCRIPT, name="typed")

    def launch_with(content):
        host.write(paths.MANIFESTS / "typed.ini", content)
        return launch("local", "typed")

    return launch_with


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_manifest_as_people_type_it_means_the_same(typed, variant):
    assert output(typed(VARIANTS[variant])) == "olá\nread\n524288\n"


@pytest.mark.parametrize("clean, wrong, expected", [
    ("state", "Stat", ":4: Stat: unknown key in [plugin]"),
    ("profiles", "profile", ":2: profile: unknown key in [plugin]"),
    ("[limits]", "[Limit]", ":12: unknown section [Limit]"),
    ("[limits]", "[limits] memory = 1G", ":12: '[limits] memory = 1G' should be a name in"),
    ("memory = 512M", "memory = 1G\nMemory = 2G", ":14: Memory: given twice, first on line 13"),
    ("memory = 512M", "[env]\ngreeting = 2", ":14: greeting: given twice, first on line 7"),
    ("512M", "512 megs", ":13: memory: '512 megs' is not valid"),
    ("512M", "512", ":13: memory: '512' is not valid"),
    ("yes", "yep", ":4: state: 'yep' is not a boolean"),
    ("state = yes", "state: yes", ":4: 'state: yes' should be 'key = value'"),
    ("[plugin]\n", "", ":1: profiles: no [section] is open"),
    ("olá", '"olá', ":7: GREETING: the quote is never closed"),
    ("olá", "#fff", ":7: GREETING: part of the value reads as a comment"),
    ("olá", "issue #5", ":7: GREETING: part of the value reads as a comment"),
    ("/app/main", "/app/main #general --read-only", ":3: command: part of the value reads as"),
    ("café#1", "café #1", ":10: données: part of the value reads as a comment"),
    ("olá", '"say \\"hi\\""', ":7: GREETING: has its own quote inside"),
    ("GREETING", "GREE-TING", ":7: GREE-TING: is no variable's name"),
    ("/app/main", "/app/main it's", ":3: command: a quote is never closed"),
    ("state = yes", "library = /x.so", ":3: command: cannot stand beside 'library'"),
    ("olá", "x" * 16384, ":7: the line is longer than the limit of 16384"),
    ("disconnected", "a," * 256, ":2: profiles: more items than the limit of 256"),
    ("olá", "1\n" + "".join(f"V{n} = 1\n" for n in range(2048)), "limit of 2048"),
    ("olá", "1\n" + "; x\n" * 300_000, "larger than the limit of 1 MiB"),
], ids=lambda text: text[:20])
def test_a_mistake_is_refused_with_file_line_and_key(typed, clean, wrong, expected):
    line = refusal(typed(CLEAN.replace(clean, wrong, 1)))
    assert str(paths.MANIFESTS / "typed.ini") in line and expected in line


@pytest.mark.parametrize("encoding, cause", [
    ("utf-16", ":1: the file is UTF-16"), ("utf-16-be", ":1: the file is UTF-16"),
    ("latin-1", ":7: not plain UTF-8"),
])
def test_another_encoding_is_refused(typed, encoding, cause):
    assert cause in refusal(typed(CLEAN.encode(encoding)))


def test_a_long_value_arrives_whole(typed):
    assert output(typed(CLEAN.replace("olá", "é" * 8000))).startswith("é" * 8000 + "\n")
