//! Walks a structured function and lowers each of its instructions into the e-graph.

use super::Trace;
use super::expand::{Call, Item, Items, Machine, Setting, Sink};
use super::graph::{Graph, saturate};
use crate::error::{Error, Limit, Result};
use crate::ir::{
    Effect, Flags, Imm, Loop, Op, RegionId, Routine, RoutineId, Select, Statement, Structured,
    Type, Types, Value,
};

/// SPIR-V allows 1,023 levels, and rules may add a few.
const NESTING: Limit = Limit { what: "nested branches and loops", max: 1000 };

/// The cases that SPIR-V allows in one `OpSwitch`.
const MOST_CASES: usize = 16_383;

/// The function in SPIR-V's ops and the target's types, and the notes that its rules made.
pub fn lower(
    function: &Structured,
    types: &mut Types,
    setting: Setting<'_>,
    trace: Option<&mut Trace>,
) -> Result<(Structured, Vec<String>)> {
    let (mut lowered, notes) = expand(function, types, setting, trace)?;
    let (rules, options) = (setting.cx.rules, setting.cx.options);
    lowered.remove_dead_code(rules);
    if options.simplify && options.saturate {
        saturate(&mut lowered, types, setting)?;
        lowered.remove_dead_code(rules);
    }
    if setting.cx.target.quirks.contains(crate::target::STALE_LOOP_VALUES) {
        super::late_exit::run(&mut lowered);
    }
    Ok((lowered, notes))
}

fn expand<'a>(
    function: &Structured,
    types: &'a mut Types,
    setting: Setting<'a>,
    trace: Option<&'a mut Trace>,
) -> Result<(Structured, Vec<String>)> {
    let mut graph = Graph::new(setting.cx.rules, types, setting.cx.options.simplify);
    graph.reserve(function.nodes.count());
    graph.makes_routines = true;
    let machine = Machine::new(graph, setting, trace)?;
    let items = vec![Item::Unbound; function.nodes.count()];
    let mut walk = Walk {
        machine,
        function,
        items,
        uses: function.use_counts(),
        routines: Vec::new(),
        depth: 0,
    };
    function.routines.iter().try_for_each(|routine| walk.routine(routine))?;
    walk.region(Structured::ROOT)?;
    let Machine { sink: graph, trace, notes, .. } = walk.machine;
    if let Some(trace) = trace {
        trace.made_by.extend(graph.provenance());
        trace.dot = trace.dot.take().map(|_| graph.dot());
    }
    Ok((graph.out, notes))
}

struct Walk<'a, 'f> {
    machine: Machine<'a, Graph<'a>>,
    function: &'f Structured,
    /// By value of the input: what it has become.
    items: Vec<Item>,
    /// By value of the input: how often it is used.
    uses: Vec<u32>,
    /// By routine of the input: its number in the output.
    routines: Vec<RoutineId>,
    depth: usize,
}

impl Walk<'_, '_> {
    #[inline]
    fn item(&mut self, value: Value) -> Result<Item> {
        match self.items[value.index()] {
            Item::Unbound => self.leaf(value),
            item => Ok(item),
        }
    }

    /// Lowers a leaf at its first use. It holds in every region.
    fn leaf(&mut self, value: Value) -> Result<Item> {
        let node = &self.function.nodes[value];
        let item = match (node.op, node.imm) {
            (Op::CONST, _) => Item::constant(node.ty, node.imm.bits()),
            (Op::UNDEF, _) => return self.machine.undefined(node.ty),
            (_, Imm::Variable(id)) => self.machine.sink.handle(node.ty, id),
            _ => return Err(Error::internal(format!("%{} is used before it is lowered", value.0))),
        };
        self.items[value.index()] = item;
        Ok(item)
    }

    #[inline(always)]
    fn items(&mut self, values: &[Value]) -> Result<Items> {
        let mut items = Items::new();
        for &value in values {
            items.push(self.item(value)?);
        }
        Ok(items)
    }

    fn define(&mut self, values: &[Value], items: &[Item]) {
        for (value, &item) in values.iter().zip(items) {
            self.items[value.index()] = item;
        }
    }

    fn routine(&mut self, routine: &Routine) -> Result<()> {
        let mut open = self.machine.sink.open_routine();
        for &param in &routine.params {
            let ty = self.function.nodes[param].ty;
            self.items[param.index()] = self.machine.routine_parameter(&mut open, ty)?;
        }
        let result = self.region(routine.body)?[0];
        self.routines.push(self.machine.close_routine(open, result)?);
        Ok(())
    }

    /// Lowers a region's statements where the output stands, and gives its yields.
    fn region(&mut self, id: RegionId) -> Result<Items> {
        self.depth += 1;
        NESTING.check(self.depth)?;
        let region = &self.function[id];
        for statement in &region.body {
            match statement {
                Statement::Node(value) => self.node(*value)?,
                Statement::Select(select) => self.select(select)?,
                Statement::Loop(each) => self.repeat(each)?,
            }
        }
        self.depth -= 1;
        self.items(&region.yields)
    }

    #[inline(never)]
    fn node(&mut self, value: Value) -> Result<()> {
        let node = &self.function.nodes[value];
        let mut operands = self.items(&node.args)?;
        for _ in node.args.len()..self.machine.rules.operands_of(node.op).len() {
            operands.push(Item::Absent);
        }
        self.machine.begin(node.flags, node.origin);
        self.machine.instruction.site = value.0;
        let result = match node.imm.routine().map(|id| self.routines[id.index()]) {
            Some(id) => self.machine.call_routine(id, node.ty, &operands, Effect::Guarded)?,
            None => self.machine.apply_or_replay(Call {
                op: node.op,
                ty: node.ty,
                operands: &operands,
            })?,
        };
        self.machine.sink.keep(&[result]);
        if self.uses[value.index()] > 1 {
            self.machine.sink.share(result);
        }
        self.items[value.index()] = result;
        Ok(())
    }

    fn select(&mut self, select: &Select) -> Result<()> {
        let selector = self.item(select.selector)?;
        if let Item::Const(ty, bits) = selector {
            let taken = match ty {
                Type::BOOL => usize::from(bits == 0),
                _ => select
                    .cases
                    .iter()
                    .position(|cases| cases.contains(&bits))
                    .unwrap_or(select.cases.len()),
            };
            let results = self.region(select.arms[taken])?;
            self.define(&select.results, &results);
            return Ok(());
        }
        let (selector, cases) = self.narrow_switch(selector, &select.cases)?;
        let results = self.switch(selector, cases, &select.arms)?;
        self.define(&select.results, &results);
        Ok(())
    }

    /// Lowers the arms and joins them. The cases that one `OpSwitch` has no room for go to another
    /// in its default arm.
    fn switch(&mut self, on: Item, mut cases: Vec<Vec<u64>>, arms: &[RegionId]) -> Result<Items> {
        let mut room = MOST_CASES;
        let fitting = cases.iter().map_while(|it| room.checked_sub(it.len()).map(|it| room = it));
        let fitting = fitting.count();
        let mut rest = cases.split_off(fitting);
        // An arm that alone has too many cases is in both switches.
        if let (0, Some(first)) = (fitting, rest.first_mut()) {
            cases.push(first.split_off(first.len() - MOST_CASES));
        }
        let here = if rest.is_empty() { arms } else { &arms[..cases.len()] };
        let mut joined = Vec::with_capacity(here.len() + 1);
        for &arm in here {
            self.machine.sink.open_arm();
            let yields = self.region(arm)?;
            joined.push((self.machine.sink.close_arm(&yields), yields));
        }
        if !rest.is_empty() {
            self.machine.sink.open_arm();
            let yields = self.switch(on, rest, &arms[fitting..])?;
            joined.push((self.machine.sink.close_arm(&yields), yields));
        }
        self.machine.begin(Flags::NONE, 0);
        self.machine.join_arms(on, cases, &joined)
    }

    /// A switch on more than 32 bits as one on the number of its arm, where the target may have no
    /// such integers. No rule sees a switch, so none can do this.
    fn narrow_switch(&mut self, on: Item, cases: &[Vec<u64>]) -> Result<(Item, Vec<Vec<u64>>)> {
        if on.ty().bits() <= 32 || self.machine.setting.cx.target.assumes("shaderInt64") {
            return Ok((on, cases.to_vec()));
        }
        self.machine.begin(Flags::NONE, 0);
        let mut taken = Item::Const(Type::I32, cases.len() as u64);
        for (arm, values) in (0..).zip(cases) {
            for &value in values {
                let operands = &[on, Item::Const(on.ty(), value)];
                let equal = self.machine.apply(Call { op: Op::EQ, ty: Type::BOOL, operands })?;
                let operands = &[equal, Item::Const(Type::I32, arm), taken];
                taken = self.machine.apply(Call { op: Op::SELECT, ty: Type::I32, operands })?;
            }
        }
        self.machine.sink.keep(&[taken]);
        Ok((taken, (0..cases.len() as u64).map(|arm| vec![arm]).collect()))
    }

    fn repeat(&mut self, each: &Loop) -> Result<()> {
        let inits = self.items(&each.inits)?;
        let (open, variables) = self.machine.begin_loop(&inits)?;
        self.define(&each.params, &variables);
        let next = self.region(each.body)?;
        let (repeat, exits) = (self.item(each.repeat)?, self.items(&each.exits)?);
        let results = self.machine.end_loop(open, &next, repeat, &exits)?;
        self.define(&each.results, &results);
        Ok(())
    }
}
