//! `cargo test -p framemill --example tileset --features gltf`

mod errors;
mod fixtures;
mod holes;
mod tours;

use crate::{Command, parse_arguments};

#[test]
fn arguments_are_checked() {
    let parse = |line: &str| parse_arguments(lexopt::Parser::from_args(line.split_whitespace()));
    let tour = Command::Tour { file: "a.json".into(), budget: 512 << 10 };
    assert_eq!(parse("a.json --budget-mib 0.5").unwrap(), tour);
    assert_eq!(parse("--budget-mib=0.5 a.json").unwrap(), tour);
    assert_eq!(parse("--help").unwrap(), Command::Help);
    for line in ["", "a.json", "--budget-mib 1", "a b --budget-mib 1", "a --budget 1"] {
        assert!(parse(line).is_err(), "{line}");
    }
    for budget in ["0", "-1", "nan", "inf", "1,5", ""] {
        assert!(parse(&format!("a.json --budget-mib {budget}")).is_err(), "{budget}");
    }
}
