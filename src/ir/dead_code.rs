//! Dead-code elimination: what must stay in any form of a function, and mark-and-sweep on the
//! structured form.
//!
//! Marking starts from the statements that must stay and follows operands. A marked value also marks
//! the selections and loops around it, and those mark their conditions. So a cycle of loop parameters
//! that feeds nothing else is never reached, and goes.

use super::{Effect, Flags, Node, Op, OpTable, RegionId, Site, Statement, Structured, Value};

impl Node {
    /// The effect of its op. A call may do anything, but that of a routine only computes.
    #[inline]
    pub fn effect(&self, ops: &impl OpTable) -> Effect {
        if self.imm.routine().is_some() { Effect::Guarded } else { ops.effect(self.op) }
    }

    /// Whether it stays although nothing uses its result.
    #[inline]
    pub fn must_stay(&self, ops: &impl OpTable) -> bool {
        self.op == Op::REFUSE
            || self.flags.contains(Flags::VOLATILE)
            || self.effect(ops) == Effect::Writes
    }
}

/// How a value comes about.
#[derive(Clone, Copy)]
enum Definer {
    Leaf,
    Node(RegionId),
    /// The result with this index of a selection or a loop.
    Result(Site, usize),
    /// The parameter with this index of a loop.
    Param(Site, usize),
}

struct Marks<'a> {
    function: &'a Structured,
    definers: Vec<Definer>,
    /// By region: the statement around it.
    owners: Vec<Option<Site>>,
    values: Vec<bool>,
    /// By region: whether the statement around it must stay.
    regions: Vec<bool>,
    todo: Vec<Value>,
}

impl Structured {
    /// Keeps what effects and the root's yields need. A loop that nothing needs goes too: Metal lets a
    /// compiler assume that it ends.
    pub fn remove_dead_code(&mut self, ops: &impl OpTable) {
        self.keep_needed(|function, statement| {
            matches!(statement, Statement::Node(value) if function.nodes[*value].must_stay(ops))
        });
    }

    /// Keeps the nodes and loops that `stays` picks, the root's yields, and whatever those need.
    pub fn keep_needed(&mut self, stays: impl Fn(&Structured, &Statement) -> bool) {
        let mut marks = Marks::new(self);
        let statements = self.regions.iter().flat_map(|region| &region.body);
        statements.filter(|it| stays(self, it)).for_each(|it| marks.need_statement(it));
        let (values, regions) = marks.finish();
        sweep(self, &values, &regions);
    }
}

/// Drops the values and the statements around regions that are not marked.
fn sweep(function: &mut Structured, values: &[bool], regions: &[bool]) {
    let mut dropped_yields = Vec::new();
    for region in &mut function.regions {
        region.body.retain_mut(|statement| {
            let live = |values_of: &[Value]| {
                values_of.iter().map(|value| values[value.index()]).collect::<Vec<_>>()
            };
            match statement {
                Statement::Node(value) => return values[value.index()],
                Statement::Select(it) if it.results.iter().all(|it| values[it.index()]) => {}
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
            statement.regions().iter().any(|region| regions[region.0 as usize])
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
    fn new(function: &'a Structured) -> Marks<'a> {
        let mut marks = Marks {
            function,
            definers: vec![Definer::Leaf; function.nodes.count()],
            owners: vec![None; function.regions.len()],
            values: vec![false; function.nodes.count()],
            regions: vec![false; function.regions.len()],
            todo: Vec::new(),
        };
        for (id, region) in (0..).map(RegionId).zip(&function.regions) {
            for (position, statement) in region.body.iter().enumerate() {
                marks.index((id, position), statement);
            }
        }
        for body in function.routines.iter().map(|routine| routine.body).chain([Structured::ROOT]) {
            function[body].yields.iter().for_each(|&value| marks.need(value));
        }
        marks
    }

    fn index(&mut self, site: Site, statement: &Statement) {
        let (params, results): (&[Value], &[Value]) = match statement {
            Statement::Node(value) => {
                self.definers[value.index()] = Definer::Node(site.0);
                return;
            }
            Statement::Select(select) => (&[], &select.results),
            Statement::Loop(each) => (&each.params, &each.results),
        };
        for (index, param) in params.iter().enumerate() {
            self.definers[param.index()] = Definer::Param(site, index);
        }
        for (index, result) in results.iter().enumerate() {
            self.definers[result.index()] = Definer::Result(site, index);
        }
        statement.regions().iter().for_each(|region| self.owners[region.0 as usize] = Some(site));
    }

    #[inline]
    fn need_statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Node(value) => self.need(*value),
            Statement::Loop(each) => {
                each.params.iter().for_each(|&param| self.need(param));
                self.need_region(each.body);
            }
            Statement::Select(_) => {}
        }
    }

    /// Marks all that the marked values need, and gives the marks of values and of regions.
    fn finish(mut self) -> (Vec<bool>, Vec<bool>) {
        while let Some(value) = self.todo.pop() {
            self.follow(value);
        }
        (self.values, self.regions)
    }

    #[inline]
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
        match self.definers[value.index()] {
            Definer::Leaf => {}
            Definer::Node(region) => {
                function.nodes[value].args.iter().for_each(|&arg| self.need(arg));
                if !self.regions[region.index()] {
                    self.need_region(region);
                }
            }
            definer @ (Definer::Result(site, index) | Definer::Param(site, index)) => {
                match (self.statement(site), definer) {
                    (Statement::Loop(each), Definer::Result(..)) => self.need(each.exits[index]),
                    (Statement::Loop(each), _) => {
                        self.need(each.inits[index]);
                        self.need(function[each.body].yields[index]);
                    }
                    (select, _) => select
                        .regions()
                        .iter()
                        .for_each(|&arm| self.need(function[arm].yields[index])),
                }
                self.statement(site)
                    .regions()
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
