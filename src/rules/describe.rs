//! Rules as text for people: documentation, and the table of intrinsics.

use std::fmt::Write;

use super::front::Compiler;
use super::front::source::Span;
use super::program::{Head, NamePart, Program, Run};
use super::walk;

/// The `///` lines above an item. An item with none has those of the `for` that it opens.
pub fn documentation(compiler: &Compiler, item: Span) -> String {
    let before = &compiler.sources[usize::from(item.file)].text[..item.start as usize];
    let above = before.trim_end_matches([' ', '\t']).lines().rev().map(str::trim);
    let above = above.skip_while(|line| line.starts_with("for "));
    let mut lines: Vec<&str> =
        above.map_while(|line| line.strip_prefix("///")).map(str::trim).collect();
    lines.reverse();
    lines.join("\n")
}

/// An item as it is written, up to its body.
pub fn header(compiler: &Compiler, item: Span) -> &str {
    let text = &compiler.sources[usize::from(item.file)].text[item.range()];
    text.split("=>").next().unwrap_or(text).trim_end()
}

/// The pattern for an intrinsic's name, with `*` for each part that is open.
pub fn name_pattern(program: &Program, parts: Run) -> String {
    let spell = |part: &NamePart| match *part {
        NamePart::Text(text) => program.str(text).to_owned(),
        NamePart::Word(_) => "*".into(),
        NamePart::Rest => "…".into(),
        NamePart::Choice(_, choices) => {
            let choices: Vec<_> =
                program.choices[choices.range()].iter().map(|&it| program.str(it)).collect();
            format!("{{{}}}", choices.join(","))
        }
    };
    program.name_parts[parts.range()].iter().map(spell).collect()
}

/// Every intrinsic that has a rule, by file, as Markdown.
pub fn intrinsic_table(compiler: &Compiler) -> String {
    let program = &compiler.program;
    // The rules that one item expands to share a row.
    let mut rows: Vec<(Span, Vec<String>, bool)> = Vec::new();
    for (rule, written) in program.rules.iter().zip(&compiler.map.rules) {
        let Head::Intrinsic { name, .. } = rule.head else { continue };
        let name = format!("`{}`", name_pattern(program, name));
        match rows.iter_mut().rfind(|row| row.0 == written.item) {
            Some((_, names, _)) if names.contains(&name) => {}
            Some((_, names, _)) => names.push(name),
            None => rows.push((written.item, vec![name], walk::always_refuses(program, rule))),
        }
    }
    let mut out = String::from(
        "# Intrinsics\n\n`m2v rules table` writes this page from the rules. In a name, `*` is any part \
         with no dot, such as a type;\n`{a,b}` is one of those texts; `…` is any text. `input.*` and \
         `output.*` are the inputs and outputs of a stage.\n",
    );
    for file in rows.chunk_by(|a, b| a.0.file == b.0.file) {
        let name = &compiler.sources[usize::from(file[0].0.file)].name;
        let _ = write!(out, "\n## {name}\n\n| Intrinsic | Notes |\n|---|---|\n");
        for (item, names, refuses) in file {
            let notes = documentation(compiler, *item).replace('\n', " ").replace('|', "\\|");
            let refused = if *refuses { "**Refused.** " } else { "" };
            let _ = writeln!(
                out,
                "| {} | {} |",
                names.join(", "),
                format!("{refused}{notes}").trim_end()
            );
        }
    }
    out
}
