//! Draws a table that the benchmark printed as an SVG bar chart.

use std::fmt::Write;

const ROW_HEIGHT: usize = 24;
const BARS_AT: f64 = 330.0;
const LONGEST_BAR: f64 = 360.0;

/// A bar for each row of CPU time in the first table of `markdown`.
pub fn draw(markdown: &str) -> String {
    let table = markdown.lines().skip_while(|line| !line.starts_with("| Workload")).take_while(|line| !line.is_empty());
    let rows: Vec<_> = table.filter_map(cpu_row).collect();
    let unit = LONGEST_BAR / rows.iter().map(|&(_, ahead)| ahead).fold(1.0, f64::max);
    let (bottom, level) = (ROW_HEIGHT * (rows.len() + 2), BARS_AT + unit);
    let mut bars = String::new();
    for (index, (name, ahead)) in rows.into_iter().enumerate() {
        let (top, width) = (ROW_HEIGHT * (index + 2) - 4, ahead * unit);
        let (baseline, name_end, figure_at) = (top + 13, BARS_AT - 8.0, BARS_AT + width + 6.0);
        let _ = writeln!(
            bars,
            r##"<text x="{name_end}" y="{baseline}" text-anchor="end">{name}</text>
<rect x="{BARS_AT}" y="{top}" width="{width:.0}" height="17" fill="#2f7fbf"/>
<text x="{figure_at:.0}" y="{baseline}">{ahead:.1}x</text>"##
        );
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="750" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="375" y="22" text-anchor="middle" font-weight="bold">Commands per CPU second, relative to the best other server</text>
{bars}<path d="M{level:.0} 38V{bottom}" stroke="black" stroke-dasharray="3"/>
<text x="{level:.0}" y="{caption_at}" text-anchor="middle">1x</text>
</svg>
"##,
        height = bottom + ROW_HEIGHT,
        caption_at = bottom + 14,
    )
}

fn cpu_row(line: &str) -> Option<(&str, f64)> {
    let cells: Vec<_> = line.split('|').map(str::trim).collect();
    let [_, name, "CPU ns per command", .., ahead, _] = cells[..] else { return None };
    Some((name, ahead.strip_suffix('x')?.parse().ok()?))
}
