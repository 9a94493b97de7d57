//! Drops the flags and results that nothing reads, and the selections that then do nothing.

use super::outline::{Outline, Place};
use crate::ir::{Node, Nodes, Op, Select, Statement, Structured, Type, Value};

/// Keeps every loop, the first `written` nodes, and whatever those need.
pub fn run(code: &mut Structured, written: usize) {
    let outline = Outline::new(code);
    let live = find_live(code, &outline, written);
    for &region in outline.order.iter().rev() {
        let old = std::mem::take(&mut code[region].body);
        let mut body = Vec::with_capacity(old.len());
        for statement in old {
            match statement {
                Statement::Node(value) if !live[value.index()] => {}
                Statement::Select(select) => sweep_select(code, select, &live, &mut body),
                kept => body.push(kept),
            }
        }
        code[region].body = body;
    }
}

fn find_live(code: &Structured, outline: &Outline, written: usize) -> Vec<bool> {
    let mut results: Vec<Option<(&Select, usize)>> = vec![None; code.nodes.count()];
    let (mut values, mut places): (Vec<Value>, Vec<Place>) = Default::default();
    for &region in &outline.order {
        for statement in &code[region].body {
            match statement {
                Statement::Node(value) if value.index() < written => values.push(*value),
                Statement::Node(_) => {}
                Statement::Select(select) => {
                    for (nth, result) in select.results.iter().enumerate() {
                        results[result.index()] = Some((select, nth));
                    }
                }
                Statement::Loop(repeated) => {
                    values.extend(repeated.inits.iter().chain(&code[repeated.body].yields));
                    values.push(repeated.repeat);
                    places.extend(outline.owner(region));
                }
            }
        }
    }
    let mut live = vec![false; code.nodes.count()];
    let mut entered = vec![false; code.regions.len()];
    loop {
        if let Some((region, index)) = places.pop() {
            if let Statement::Select(select) = &code[region].body[index] {
                values.push(select.selector);
            }
            if !std::mem::replace(&mut entered[region.0 as usize], true) {
                places.extend(outline.owner(region));
            }
            continue;
        }
        let Some(value) = values.pop() else { return live };
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        values.extend(&code.nodes[value].args);
        if let Some((select, nth)) = results[value.index()] {
            values.push(select.selector);
            values.extend(select.arms.iter().map(|&arm| code[arm].yields[nth]));
        }
        let home = outline.home(value);
        if !std::mem::replace(&mut entered[home.0 as usize], true) {
            places.extend(outline.owner(home));
        }
    }
}

fn sweep_select(
    code: &mut Structured,
    mut select: Box<Select>,
    live: &[bool],
    body: &mut Vec<Statement>,
) {
    for &arm in &select.arms {
        let mut results = select.results.iter();
        code[arm].yields.retain(|_| results.next().is_some_and(|result| live[result.index()]));
    }
    select.results.retain(|result| live[result.index()]);
    let is_switch = !code.nodes[select.selector].ty.is_bool();
    if select.arms.iter().any(|&arm| !code[arm].body.is_empty())
        || is_switch && !select.results.is_empty()
    {
        body.push(Statement::Select(select));
        return;
    }
    for (nth, &result) in select.results.iter().enumerate() {
        let [yes, no] = [0, 1].map(|arm| code[select.arms[arm]].yields[nth]);
        code.nodes[result] = choice(&code.nodes, select.selector, yes, no);
        body.push(Statement::Node(result));
    }
}

fn choice(nodes: &Nodes, condition: Value, yes: Value, no: Value) -> Node {
    match (nodes[yes].ty, nodes.as_constant(yes), nodes.as_constant(no)) {
        (Type::BOOL, Some(1), _) => Node::new(Op::OR, Type::BOOL, &[condition, no]),
        (Type::BOOL, _, Some(0)) => Node::new(Op::AND, Type::BOOL, &[condition, yes]),
        (ty, ..) => Node::new(Op::SELECT, ty, &[condition, yes, no]),
    }
}
