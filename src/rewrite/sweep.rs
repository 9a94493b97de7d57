//! Removes from a structured function whatever no effect depends on.

use crate::ir::{Effect, Op, RegionId, Statement, Structured, Value};
use crate::rules::Program;

/// A statement, by its region and its position there.
#[derive(Clone, Copy)]
struct Site(RegionId, usize);

/// How a value comes about.
#[derive(Clone, Copy)]
enum Source {
    Leaf,
    Node(RegionId),
    /// The result with this index of a selection or a loop.
    Result(Site, usize),
    /// The parameter with this index of a loop.
    Param(Site, usize),
}

struct Marks<'a> {
    function: &'a Structured,
    sources: Vec<Source>,
    /// By region: the statement around it.
    owners: Vec<Option<Site>>,
    values: Vec<bool>,
    /// By region: whether the statement around it must stay.
    regions: Vec<bool>,
    todo: Vec<Value>,
}

fn regions_of(statement: &Statement) -> &[RegionId] {
    match statement {
        Statement::Node(_) => &[],
        Statement::Select(select) => &select.arms,
        Statement::Loop(each) => std::slice::from_ref(&each.body),
    }
}

/// Keeps what writes and the root's yields need. A loop that nothing needs goes too: Metal lets a
/// compiler assume that it ends.
pub(super) fn run(function: &mut Structured, rules: &Program) {
    let mut marks = Marks::new(function, rules);
    while let Some(value) = marks.todo.pop() {
        marks.follow(value);
    }
    let Marks { values, regions, .. } = marks;
    let mut dropped_yields = Vec::new();
    for region in &mut function.regions {
        region.body.retain_mut(|statement| {
            let live = |values_of: &[Value]| {
                values_of.iter().map(|value| values[value.index()]).collect::<Vec<_>>()
            };
            match statement {
                Statement::Node(value) => return values[value.index()],
                Statement::Select(select) => {
                    let kept = live(&select.results);
                    retain(&mut select.results, &kept);
                    dropped_yields.extend(select.arms.iter().map(|&arm| (arm, kept.clone())));
                }
                Statement::Loop(each) => {
                    let (params, results) = (live(&each.params), live(&each.results));
                    [&mut each.params, &mut each.inits]
                        .into_iter()
                        .for_each(|list| retain(list, &params));
                    [&mut each.results, &mut each.exits]
                        .into_iter()
                        .for_each(|list| retain(list, &results));
                    dropped_yields.push((each.body, params));
                }
            }
            regions_of(statement).iter().any(|region| regions[region.0 as usize])
        });
    }
    for (region, kept) in dropped_yields {
        retain(&mut function[region].yields, &kept);
    }
}

fn retain(values: &mut Vec<Value>, kept: &[bool]) {
    let mut kept = kept.iter();
    values.retain(|_| kept.next() == Some(&true));
}

impl<'a> Marks<'a> {
    fn new(function: &'a Structured, rules: &Program) -> Marks<'a> {
        let mut marks = Marks {
            function,
            sources: vec![Source::Leaf; function.nodes.count()],
            owners: vec![None; function.regions.len()],
            values: vec![false; function.nodes.count()],
            regions: vec![false; function.regions.len()],
            todo: Vec::new(),
        };
        for (id, region) in (0..).map(RegionId).zip(&function.regions) {
            for (position, statement) in region.body.iter().enumerate() {
                marks.index(Site(id, position), statement, rules);
            }
        }
        for body in function.routines.iter().map(|routine| routine.body).chain([Structured::ROOT]) {
            function[body].yields.iter().for_each(|&value| marks.need(value));
        }
        marks
    }

    fn index(&mut self, site: Site, statement: &Statement, rules: &Program) {
        let (params, results): (&[Value], &[Value]) = match statement {
            Statement::Node(value) => {
                self.sources[value.index()] = Source::Node(site.0);
                let op = self.function.nodes[*value].op;
                if rules.op(op).effect == Effect::Writes && op != Op::CALL {
                    self.need(*value);
                }
                return;
            }
            Statement::Select(select) => (&[], &select.results),
            Statement::Loop(each) => (&each.params, &each.results),
        };
        for (index, param) in params.iter().enumerate() {
            self.sources[param.index()] = Source::Param(site, index);
        }
        for (index, result) in results.iter().enumerate() {
            self.sources[result.index()] = Source::Result(site, index);
        }
        regions_of(statement).iter().for_each(|region| self.owners[region.0 as usize] = Some(site));
    }

    fn need(&mut self, value: Value) {
        if !std::mem::replace(&mut self.values[value.index()], true) {
            self.todo.push(value);
        }
    }

    fn statement(&self, site: Site) -> &'a Statement {
        &self.function[site.0].body[site.1]
    }

    fn follow(&mut self, value: Value) {
        let function = self.function;
        match self.sources[value.index()] {
            Source::Leaf => {}
            Source::Node(region) => {
                function.nodes[value].args.iter().for_each(|&arg| self.need(arg));
                self.need_region(region);
            }
            source @ (Source::Result(site, index) | Source::Param(site, index)) => {
                match (self.statement(site), source) {
                    (Statement::Loop(each), Source::Result(..)) => self.need(each.exits[index]),
                    (Statement::Loop(each), _) => {
                        self.need(each.inits[index]);
                        self.need(function[each.body].yields[index]);
                    }
                    (select, _) => regions_of(select)
                        .iter()
                        .for_each(|&arm| self.need(function[arm].yields[index])),
                }
                regions_of(self.statement(site))
                    .iter()
                    .take(1)
                    .for_each(|&region| self.need_region(region));
            }
        }
    }

    /// Keeps the statements around a region, and what steers them.
    fn need_region(&mut self, mut region: RegionId) {
        while let Some(site) = self.owners[region.0 as usize]
            && !std::mem::replace(&mut self.regions[region.0 as usize], true)
        {
            match self.statement(site) {
                Statement::Select(select) => self.need(select.selector),
                Statement::Loop(each) => self.need(each.repeat),
                Statement::Node(_) => {}
            }
            region = site.0;
        }
    }
}
