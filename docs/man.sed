# Suits lowdown's man pages to a terminal.

# A terminal has no typewriter font, so literal text is bold, as in other man pages.
s/\\f(C|\(CR)/\\fB/g

# Paths and flags are neither hyphenated nor spread out.
/^\.TH /a .nh\n.ad l

# Nor is a flag broken at a hyphen of its own.
s/--/\\-\\-/g
:flag
s/(\\-\\-([a-z]|\\-)*[a-z])-/\1\\-/
t flag

# A terminal gets one long page, since a page break would part a list's tag from its text.
/^\.TH /a .if n .pl 100000

# Examples are indented. The end of one switches hyphenation back on.
/^\.EX$/i .RS 4
/^\.EE$/a .RE\n.nh
