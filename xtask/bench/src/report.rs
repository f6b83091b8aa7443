//! The table and `bench.json`.

use serde_json::{Map, Value, json};

use crate::contender::Role;
use crate::race::{Figure, Outcome};
use crate::rounds::Spread;

pub fn print_heading() {
    print!("{:<28}{:<18}{:>15}{:>11}{:>13}", "case", "", "cost", "over ours", "allocations");
    println!("{:>9}{:>9}{:>8}", "median", "worst", "rounds");
}

pub fn print(outcome: &Outcome) {
    let Outcome { case, ours, others } = outcome;
    for figure in [ours].into_iter().chain(others) {
        let (title, name) = match figure.role {
            Role::Ours => (case.name, figure.name.to_owned()),
            Role::Peer | Role::Tenth => ("", figure.name.to_owned()),
            Role::Floor => ("", format!("floor: {}", figure.name)),
        };
        let cost = format!("{:.2} {}", figure.cost, case.unit.name);
        let ratio = figure.cost / ours.cost;
        let allocations = figure.allocations.map(|count| format!("{count:.0}")).unwrap_or_default();
        let spread = figure.spread.map_or_else(String::new, |Spread { rounds, median, worst }| {
            format!("{:>+8.0}%{:>+8.0}%{rounds:>8}", median * 100.0, worst * 100.0)
        });
        println!("{title:<28}{name:<18}{cost:>15}{ratio:>10.2}x{allocations:>13}{spread}");
    }
    let verdict = |is_met| if is_met { "met" } else { "MISSED" };
    if let Some((ratio, target)) = outcome.lead().zip(case.target) {
        println!("{:<28}best peer {ratio:.2}x, target {target}x: {}", "", verdict(ratio >= target));
    }
    if let Some((tenth, limit)) = with_role(others, Role::Tenth).next().zip(case.target) {
        let growth = ours.cost / tenth.cost;
        println!("{:<28}grows {growth:.2}x, limit {limit}x: {}", "", verdict(growth <= limit));
    }
}

impl Outcome {
    /// The best peer's cost over ours.
    pub fn lead(&self) -> Option<f64> {
        with_role(&self.others, Role::Peer).map(|peer| peer.cost / self.ours.cost).reduce(f64::min)
    }
}

pub fn json(outcomes: &[Outcome]) -> String {
    let rows = outcomes.iter().map(|Outcome { case, ours, others }| {
        let costs = |role| -> Map<_, _> {
            with_role(others, role).map(|figure| (figure.name.into(), figure.cost.into())).collect()
        };
        let spreads = [ours].into_iter().chain(others).filter_map(|figure| {
            let Spread { rounds, median, worst } = figure.spread?;
            Some((
                figure.name.into(),
                json!({ "rounds": rounds, "median": median, "worst": worst }),
            ))
        });
        json!({
            "case": case.name,
            "unit": case.unit.name,
            "ours": ours.cost,
            "peers": costs(Role::Peer),
            "floors": costs(Role::Floor),
            "tenth": with_role(others, Role::Tenth).next().map(|figure| figure.cost),
            "allocations": ours.allocations,
            "spread": spreads.collect::<Map<_, _>>(),
        })
    });
    format!("{:#}\n", rows.collect::<Value>())
}

fn with_role(figures: &[Figure], role: Role) -> impl Iterator<Item = &Figure> {
    figures.iter().filter(move |figure| figure.role == role)
}
