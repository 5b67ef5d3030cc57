"""The bar chart of docs/performance.md."""

from collections.abc import Mapping
from html import escape

from .report import milliseconds

WIDTH, LABELS, BARS, ROW, TOP = 760, 215, 460, 28, 48
OURS, OTHERS = "#0b6bcb", "#9aa4af"


def draw(title: str, seconds: Mapping[str, float]) -> str:
    """Bars to one scale. One that would dwarf the others is cut off, and shows a break."""
    ranked = sorted(seconds.items(), key=lambda item: item[1])
    longest = min(ranked[-1][1], ranked[-2][1] * 1.3)
    height = TOP + ROW * len(ranked) + 12
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" '
        'role="img" font-family="sans-serif" font-size="14" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        f'<text x="16" y="28" font-weight="bold">{escape(title)}</text>',
    ]
    for row, (name, value) in enumerate(ranked):
        top = TOP + ROW * row
        length = BARS * min(value / longest, 1)
        colour = OURS if name.startswith("Switchboard") else OTHERS
        parts += [
            f'<text x="{LABELS - 10}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABELS}" y="{top}" width="{length:.1f}" height="20" fill="{colour}"/>',
            f'<text x="{LABELS + length + 8:.1f}" y="{top + 15}">{milliseconds(value)} ms</text>',
        ]
        if value > longest:
            parts.append(f'<path d="M{LABELS + BARS - 30} {top + 22}l10 -24" stroke="white" '
                         'stroke-width="6"/>')
    return "\n".join([*parts, "</svg>", ""])
