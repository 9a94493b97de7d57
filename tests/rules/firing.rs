//! No built-in rule is dead: each fires in an inline test, or expands for a call made up to fit it.

use m2v::RuleSet;
use m2v::unstable::rules::check::{Settings, check};
use m2v::unstable::rules::{built_in, layer};

#[test]
fn every_shipped_rule_fires() {
    let optional = RuleSet::shipped_names().into_iter().filter_map(RuleSet::shipped);
    let mut idle = Vec::new();
    for set in optional.chain([RuleSet::built_in()]) {
        let compiler = layer(&[set], built_in::compiler).unwrap();
        let fired =
            check(&compiler, &Settings { extra_guesses: 3000, ..Settings::default() }).fired;
        let (program, last) = (&compiler.program, compiler.symbols.layers - 1);
        let rules = program
            .rules
            .iter()
            .zip(0..)
            .filter(|(rule, index)| rule.layer == last && !fired.contains(index));
        idle.extend(rules.map(|(rule, _)| {
            format!("{} ({})", program.str(rule.name), program.locate(rule.place))
        }));
    }
    assert_eq!(idle, [""; 0]);
}
