//! The table, the JSON and the chart.

use crate::outcome::{Figure, Outcome};
use crate::rows::Row;

pub const HEADER: &str = "\
| Row | Threads | Unit | framemill | Speed-up | Against | Ratio | Target | Met | Also | Round trip, ns |
|---|--:|---|--:|--:|---|--:|--:|---|---|--:|";

/// Three significant digits.
fn figure(value: f64) -> String {
    let decimals = (2.0 - value.abs().max(0.01).log10().floor()).max(0.0) as usize;
    format!("{value:.decimals$}")
}

fn with_setting(Figure { setting, value, .. }: &Figure) -> String {
    let value = figure(*value);
    if setting.is_empty() { value } else { format!("{value} ({setting})") }
}

fn contestant(result: &Figure) -> String {
    let name = &result.name;
    let quote = if name.contains('<') { "`" } else { "" };
    format!("{quote}{name}{quote} {}", with_setting(result))
}

pub fn line(outcome: &Outcome) -> String {
    let Outcome { row: Row { unit, target, .. }, case, threads, round_trip, ours, others } =
        outcome;
    let ours = with_setting(ours);
    let speed_up = outcome.speed_up().map_or(String::new(), |times| format!("{times:.2}"));
    let peer = outcome.peer().map_or("not run".into(), contestant);
    let ratio = outcome.ratio();
    let met = if ratio <= *target { "yes" } else { "**no**" };
    let is_peer = |other: &Figure| outcome.peer().is_some_and(|peer| peer.name == other.name);
    let also: Vec<_> = others.iter().filter(|other| !is_peer(other)).map(contestant).collect();
    let also = also.join("; ");
    let round_trip = round_trip.map_or(String::new(), |nanos| format!("{nanos:.0}"));
    format!(
        "| `{case}` | {threads} | {unit} | {ours} | {speed_up} | {peer} | {ratio:.2} | {target} | {met} | {also} | {round_trip} |"
    )
}

/// One object for each row, against the peer of its target. All the names are ours, and plain.
pub fn json(outcomes: &[Outcome]) -> String {
    let object = |outcome: &Outcome| {
        let Figure { name: peer_name, value: peer, .. } = outcome.peer()?;
        let Outcome { row: Row { name, unit, .. }, threads, ours, .. } = outcome;
        let ours = ours.value;
        let ratio = outcome.ratio();
        Some(format!(
            r#"  {{"row": "{name}", "ours": {ours}, "peer": {peer}, "peer_name": "{peer_name}", "unit": "{unit}", "ratio": {ratio}, "threads": {threads}}}"#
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
        let Some(peer) = outcome.peer() else { continue };
        let peer = peer.name.replace('<', "&lt;");
        let row = outcome.row;
        let ratio = outcome.ratio();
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
