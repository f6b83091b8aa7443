//! A bar for each case that has a target: the best peer's cost over ours, on a log scale.

use crate::race::Outcome;

const ROW: usize = 22;
/// Where a ratio of 1 lies, and how far right each doubling goes.
const ORIGIN: f64 = 300.0;
const DOUBLING: f64 = 60.0;
/// The bars lie between the longest name and the room for the last figure.
const BARS: (f64, f64) = (190.0, 700.0);

pub fn svg(outcomes: &[Outcome]) -> String {
    let rows = outcomes.iter().filter_map(|it| Some((it.case.name, it.lead()?, it.case.target?)));
    let place = |ratio: f64| (ORIGIN + ratio.log2() * DOUBLING).clamp(BARS.0, BARS.1);
    let (mut body, mut y) = (String::new(), 2 * ROW);
    for (name, lead, target) in rows {
        let (end, mark, text) = (place(lead), place(target), y + 13);
        let (left, width) = (end.min(ORIGIN), (end - ORIGIN).abs());
        // Near 1, one decimal would show a miss as the target itself.
        let decimals = if lead < 10.0 { 2 } else { 0 };
        let colour = if lead >= target { "#2b7a4b" } else { "#c9821a" };
        body += &format!(
            r#"<text x="8" y="{text}">{name}</text><rect x="{left:.0}" y="{y}" width="{width:.0}" height="16" fill="{colour}"/><rect x="{mark:.0}" y="{y}" width="2" height="16"/><text x="{:.0}" y="{text}">{lead:.decimals$}×</text>"#,
            end.max(mark) + 8.0
        );
        body.push('\n');
        y += ROW;
    }
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y}" font-family="sans-serif" font-size="13">
<rect width="760" height="{y}" fill="white"/>
<text x="8" y="22">The best peer's cost over ours, on a log scale from 1×. A black mark is the target; amber misses it.</text>
{body}</svg>
"#
    )
}
