//! Patterns for the names of intrinsics, compared as sets of names.

use std::collections::BTreeMap;

use crate::rules::program::{Head, NamePart, Program, Run};

/// In a spelling: one or more characters other than a dot.
pub const WORD: char = '\u{1}';
/// In a spelling: any text.
pub const REST: char = '\u{2}';

/// A name pattern with each of its choices written out.
#[derive(Clone, Debug)]
pub struct Spellings {
    /// Each may hold [`WORD`] and [`REST`].
    pub all: Vec<String>,
    /// The text that every name starts with.
    pub prefix: String,
}

impl Spellings {
    /// The spellings of the pattern with these parts.
    pub fn new(program: &Program, parts: Run) -> Spellings {
        let parts = &program.name_parts[parts.range()];
        let mut all = vec![String::new()];
        for part in parts {
            match *part {
                NamePart::Text(text) => all.iter_mut().for_each(|it| *it += program.str(text)),
                NamePart::Word(_) => all.iter_mut().for_each(|it| it.push(WORD)),
                NamePart::Rest => all.iter_mut().for_each(|it| it.push(REST)),
                NamePart::Choice(_, choices) => {
                    let choices = &program.choices[choices.range()];
                    let extend = |start: String| {
                        choices.iter().map(move |&it| start.clone() + program.str(it))
                    };
                    all = all.into_iter().flat_map(extend).collect();
                }
            }
        }
        let prefix = match parts.first() {
            Some(&NamePart::Text(text)) => program.str(text).into(),
            _ => String::new(),
        };
        Spellings { all, prefix }
    }

    /// A quick test that fails only if no name matches both.
    pub fn may_meet(&self, other: &Spellings) -> bool {
        self.prefix.starts_with(&other.prefix) || other.prefix.starts_with(&self.prefix)
    }

    /// Whether every name that `other` matches is matched by this one.
    pub fn covers(&self, other: &Spellings) -> bool {
        self.may_meet(other)
            && other.all.iter().all(|name| self.all.iter().any(|it| matches(it, name)))
    }
}

/// Whether a spelling matches a name, or every name of another spelling.
pub fn matches(spelling: &str, name: &str) -> bool {
    let shared =
        spelling.bytes().zip(name.bytes()).take_while(|&(a, b)| a == b && a > REST as u8).count();
    let (spelling, name) = (&spelling.as_bytes()[shared..], &name.as_bytes()[shared..]);
    if spelling.first().is_none_or(|&first| first > REST as u8) {
        return spelling.is_empty() && name.is_empty();
    }
    // Whether the spelling so far can have taken this many bytes of the name.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for &wanted in spelling {
        let mut before = reached[0];
        reached[0] &= char::from(wanted) == REST;
        for (at, &byte) in name.iter().enumerate() {
            let (was, goes_on) = (reached[at + 1], reached[at]);
            reached[at + 1] = match char::from(wanted) {
                REST => was || goes_on,
                WORD => (before || goes_on) && byte != b'.' && char::from(byte) != REST,
                _ => before && byte == wanted,
            };
            before = was;
        }
    }
    reached[name.len()]
}

/// The names that the lowerings of intrinsics match.
pub struct Heads {
    /// Rules by the prefix of their spellings, each with its index.
    by_prefix: BTreeMap<String, Vec<(usize, Spellings)>>,
}

impl Heads {
    /// Those of a program.
    pub fn new(program: &Program) -> Heads {
        let mut by_prefix: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (index, rule) in program.rules.iter().enumerate() {
            if let Head::Intrinsic { name, .. } = rule.head {
                let spellings = Spellings::new(program, name);
                by_prefix.entry(spellings.prefix.clone()).or_default().push((index, spellings));
            }
        }
        Heads { by_prefix }
    }

    /// The texts that the names start with.
    pub fn prefixes(&self) -> impl Iterator<Item = &str> {
        self.by_prefix.keys().map(String::as_str)
    }

    /// The rules that may lower a call by this name. A `{…}` in it could be any text.
    pub fn candidates<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        let (known, is_whole) =
            name.split_once('{').map_or((name, true), |(start, _)| (start, false));
        let shorter = (0..known.len()).filter_map(|end| self.by_prefix.get(known.get(..end)?));
        let longer =
            self.by_prefix.range(known.to_owned()..).take_while(move |it| it.0.starts_with(known));
        let fits = move |spelling: &String| match spelling.split([WORD, REST]).next() {
            Some(start) if !is_whole => start.starts_with(known) || known.starts_with(start),
            _ => matches(spelling, name),
        };
        let rules = shorter.chain(longer.map(|(_, rules)| rules)).flatten();
        rules.filter(move |(_, spellings)| spellings.all.iter().any(fits)).map(|(index, _)| *index)
    }

    /// Names that rules lower, with the open parts filled in from `name`, to suggest in its place.
    pub fn spelled_like(&self, name: &str) -> Vec<String> {
        let parts: Vec<&str> = name.split('.').collect();
        let fill = |spelling: &String| {
            let filled = spelling.split('.').enumerate().map(|(at, part)| match parts.get(at) {
                Some(given) if part.contains([WORD, REST]) => given,
                _ => part,
            });
            filled.collect::<Vec<_>>().join(".")
        };
        let spellings = self.by_prefix.values().flatten().flat_map(|(_, it)| &it.all);
        spellings.map(fill).filter(|it| !it.contains([WORD, REST])).collect()
    }
}
