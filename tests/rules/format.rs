//! `m2v fmt`.

use std::fs;

use m2v::RuleSet;
use m2v::unstable::rules::format::format;

use crate::{assert_has, folder_with, m2v_in};

const TIDY: &str = include_str!("format/tidy.m2v");
const UNTIDY: &str = include_str!("format/untidy.m2v");

#[test]
fn layout_is_set_and_comments_are_kept() {
    assert_eq!(format(UNTIDY).unwrap(), TIDY);
    assert_eq!(format(TIDY).unwrap(), TIDY);
}

#[test]
fn the_built_in_rules_come_back_from_losing_their_indentation() {
    for (name, text) in RuleSet::built_in().files() {
        let flat: String = text.lines().map(|line| format!("{}\n", line.trim_start())).collect();
        let formatted = format(&flat).unwrap();
        let visible = |text: &str| text.split_whitespace().collect::<String>();
        assert_eq!(visible(&formatted), visible(text), "{name}");
        assert_eq!(format(&formatted).unwrap(), formatted, "{name}");
    }
}

#[test]
fn check_names_a_file_and_leaves_it() {
    let crlf = TIDY.replace('\n', "\r\n");
    let folder = folder_with(&[("set/a.m2v", UNTIDY), ("set/b.m2v", &crlf)]);
    let read = || fs::read_to_string(folder.path().join("set/a.m2v")).unwrap();
    let ran = m2v_in(folder.path(), "fmt --check set");
    assert_eq!((ran.status, ran.stderr.as_str()), (Some(1), "set/a.m2v:1: not formatted\n"));
    assert_eq!(read(), UNTIDY);
    assert_eq!(m2v_in(folder.path(), "fmt set").status, Some(0));
    assert_eq!(read(), TIDY);
    assert_eq!(m2v_in(folder.path(), "fmt --check set").status, Some(0));
}

#[test]
fn a_file_with_a_syntax_error_is_left_alone() {
    let folder = folder_with(&[("a.m2v", "fn  f(x) => ;")]);
    let ran = m2v_in(folder.path(), "fmt a.m2v");
    assert_eq!(ran.status, Some(1));
    assert_has(&ran.stderr, "a.m2v:1:13");
    assert_eq!(fs::read_to_string(folder.path().join("a.m2v")).unwrap(), "fn  f(x) => ;");
}
