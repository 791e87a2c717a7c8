//! The table, the JSON and the chart.

use crate::Outcome;

pub const HEADER: &str = "\
| Row | Unit | framemill | Against | Ratio | Target | Met | Also | Round trip, ns |
|---|---|--:|---|--:|--:|---|---|--:|";

/// Three significant digits.
fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().max(0.01).log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

pub fn line(outcome: &Outcome) -> String {
    let Outcome { row, case, round_trip, ours, others } = outcome;
    let show = |(name, setting, value): &(String, String, f64)| {
        let name = if name.contains('<') { format!("`{name}`") } else { name.clone() };
        let setting = if setting.is_empty() { String::new() } else { format!(" ({setting})") };
        format!("{name} {}{setting}", figure(*value))
    };
    let is_peer = |other: &&(String, _, _)| outcome.peer().is_some_and(|(name, _)| name == other.0);
    let peer = others.iter().find(is_peer).map_or("not run".into(), show);
    let also: Vec<_> = others.iter().filter(|other| !is_peer(other)).map(show).collect();
    let (ratio, target, unit, ours) = (outcome.ratio(), row.target, row.unit, figure(*ours));
    let (met, also) = (if ratio <= target { "yes" } else { "**no**" }, also.join("; "));
    format!(
        "| `{case}` | {unit} | {ours} | {peer} | {ratio:.2} | {target} | {met} | {also} | {round_trip:.0} |"
    )
}

/// One object for each row, against the peer of its target. All the names are ours, and plain.
pub fn json(outcomes: &[Outcome]) -> String {
    let object = |outcome: &Outcome| {
        let ((peer_name, peer), Outcome { row, ours, .. }) = (outcome.peer()?, outcome);
        let (name, unit, ratio) = (row.name, row.unit, outcome.ratio());
        Some(format!(
            r#"  {{"row": "{name}", "ours": {ours}, "peer": {peer}, "peer_name": "{peer_name}", "unit": "{unit}", "ratio": {ratio}}}"#
        ))
    };
    format!("[\n{}\n]\n", outcomes.iter().filter_map(object).collect::<Vec<_>>().join(",\n"))
}

/// A bar for each ratio, with a tick at its target.
pub fn chart(outcomes: &[Outcome]) -> String {
    let x = |ratio: f64| 120.0 + 300.0 * ratio.min(1.6);
    let height = 50 + 20 * outcomes.len();
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 {height}" font-family="sans-serif" font-size="12">
<rect width="860" height="{height}" fill="#fff"/>
<text x="120" y="18">framemill's time over the peer's: shorter is better. The dashed line is 1; a tick is the target.</text>
"##
    );
    for (outcome, y) in outcomes.iter().zip((34..).step_by(20)) {
        let Some((peer, _)) = outcome.peer() else { continue };
        let (row, ratio, peer) = (outcome.row, outcome.ratio(), peer.replace('<', "&lt;"));
        let colour = if ratio <= row.target { "#3b82a8" } else { "#d9822b" };
        let (name, width, target, text) = (row.name, x(ratio) - x(0.0), x(row.target), y + 11);
        svg += &format!(
            r##"<text x="112" y="{text}" text-anchor="end">{name}</text><rect x="120" y="{y}" width="{width:.1}" height="14" fill="{colour}"/><rect x="{target:.1}" y="{y}" width="2" height="14"/><text x="610" y="{text}">{ratio:.2} of {peer}</text>
"##
        );
    }
    svg + &format!(
        r##"<path d="M{} 28V{}" stroke="#666" stroke-dasharray="3"/></svg>"##,
        x(1.0),
        height - 10
    )
}
