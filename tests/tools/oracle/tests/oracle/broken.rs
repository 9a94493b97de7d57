//! The oracle notices wrong lowerings. `--nocapture` shows what caught each.

use m2v::{Options, RuleSet, Translator};
use m2v_oracle::device::{self, Failure};

use crate::agreement::{KERNELS, PROGRAMS};
use crate::common;

#[test]
fn broken_lowerings_are_caught() {
    let device = common::device();
    let translator = |rules: &[RuleSet]| Translator::new(rules, device.target().clone()).unwrap();
    let translate = |translator: &Translator, record| {
        device::translate(translator, &Options::default(), record).unwrap()
    };
    let sound = translator(&[]);
    let records: Vec<_> = PROGRAMS
        .iter()
        .chain(KERNELS.iter())
        .map(|(name, record)| (name, record, translate(&sound, record)))
        .collect();

    let lowerings: Vec<_> = include_str!("broken.m2v").split("\nlower ").skip(1).collect();
    let mut missed = Vec::new();
    for lowering in &lowerings {
        let (rule, _) = lowering.split_once(':').unwrap();
        let broken =
            translator(&[RuleSet::new("broken").with_file(rule, format!("lower {lowering}"))]);
        let caught = records.iter().find(|(_, record, right)| {
            let wrong = translate(&broken, record);
            wrong.words != right.words
                && matches!(device::check(device, &wrong, &record.case), Err(Failure::Differs(_)))
        });
        println!("{rule}: {}", caught.map_or("missed", |(name, ..)| name));
        missed.extend(caught.is_none().then_some(rule));
    }
    assert_eq!(lowerings.len(), 20);
    assert!(missed.len() <= 2, "missed {missed:?}");
}
