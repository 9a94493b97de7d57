//! One walk over the function, for what must be known before its first instruction is written.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::Op as Spv;

use super::arithmetic::{self, Arithmetic};
use super::ops::{Encoding, Encodings, Own};
use super::pairs;
use crate::ir::{
    Effect, Flags, Imm, Op, RoutineId, Statement, Structured, Type, Value, VariableId,
};
use crate::rules::Program;

/// How many selections and loops test each value.
#[derive(Clone, Default)]
pub struct BranchTests(FxHashMap<Value, u32>);

impl BranchTests {
    /// Takes back a test that a break has made needless.
    pub fn forget(&mut self, value: Value) {
        self.0.entry(value).and_modify(|count| *count -= 1);
    }

    /// Whether a value was tested, and every test has been taken back.
    pub fn are_forgotten(&self, value: Value) -> bool {
        self.0.get(&value) == Some(&0)
    }
}

/// What a function contains.
#[derive(Default)]
pub struct Survey {
    /// For each value, whether it is used other than as the condition of a branch.
    pub is_operand: Vec<bool>,
    pub tests: BranchTests,
    /// The routines that it calls, directly or not.
    pub routines: BTreeSet<RoutineId>,
    /// Its `emit.push` nodes.
    pub pushes: Vec<Value>,
    /// The textures whose texels it reaches with atomics, which need a format.
    pub atomic_textures: BTreeSet<VariableId>,
    /// The storage images of which it uses a level other than the first.
    pub leveled_textures: BTreeSet<VariableId>,
    /// Whether any float arithmetic, or any conversion, lacks a fast-math flag.
    pub exact_arithmetic: bool,
    pub exact_conversions: bool,
    pub rounds_to_half: bool,
    /// Whether it converts a float to or from a half.
    pub converts_half: bool,
    /// Whether pairs of words cannot stand for its 64-bit integers.
    pub needs_int64: bool,
    /// Whether a result depends on neighbouring lanes.
    pub convergent: bool,
    /// Whether it writes a buffer or a texture.
    pub writes_resources: bool,
}

impl Survey {
    pub fn of(
        function: &Structured,
        rules: &Program,
        encodings: &Encodings,
        is_array: impl Fn(VariableId) -> bool,
    ) -> Survey {
        let nodes = &function.nodes;
        let mut survey = Survey { is_operand: vec![false; nodes.count()], ..Survey::default() };
        let mut regions = vec![Structured::ROOT];
        while let Some(region) = regions.pop() {
            survey.mark(&function[region].yields);
            for statement in &function[region].body {
                match statement {
                    Statement::Select(select) => {
                        *survey.tests.0.entry(select.selector).or_default() += 1;
                        survey.needs_int64 |= nodes[select.selector].ty == Type::I64;
                        regions.extend(&select.arms);
                    }
                    Statement::Loop(looped) => {
                        *survey.tests.0.entry(looped.repeat).or_default() += 1;
                        survey.mark(&looped.inits);
                        survey.mark(&looped.exits);
                        regions.push(looped.body);
                    }
                    &Statement::Node(value) => {
                        let (node, info) = (&nodes[value], rules.op(nodes[value].op));
                        survey.mark(&node.args);
                        if let Imm::Routine(id) = node.imm
                            && let Some(routine) = function.routines.get(id.index())
                            && survey.routines.insert(id)
                        {
                            regions.push(routine.body);
                        }
                        survey.convergent |= info.effect == Effect::Convergent;
                        survey.writes_resources |=
                            info.stores && !root(function, value).is_some_and(&is_array);
                        survey.visit(function, value, encodings.of(node.op));
                    }
                }
            }
        }
        survey
    }

    fn mark(&mut self, values: &[Value]) {
        for value in values {
            self.is_operand[value.index()] = true;
        }
    }

    fn visit(&mut self, function: &Structured, value: Value, encoding: Encoding) {
        let node = &function.nodes[value];
        match encoding {
            Encoding::Own(Own::Level) => self.leveled_textures.extend(root(function, value)),
            Encoding::Own(Own::Push) => self.pushes.push(value),
            Encoding::Spirv(Spv::ImageTexelPointer) => {
                self.atomic_textures.extend(root(function, value))
            }
            Encoding::Spirv(Spv::FConvert) => {
                self.rounds_to_half |= node.ty.element() == Type::F16;
                self.converts_half |= [node.ty, function.nodes[node.args[0]].ty]
                    .iter()
                    .any(|ty| ty.element() == Type::F16);
            }
            _ => {}
        }
        self.needs_int64 = self.needs_int64 || pairs::needs_int64(encoding, node, &function.nodes);
        let exact = !node.flags.contains(Flags::FAST);
        match arithmetic::classify(encoding, node, &function.nodes) {
            Some((Arithmetic::Conversion, _)) => self.exact_conversions |= exact,
            Some(_) => self.exact_arithmetic |= exact,
            None => {}
        }
    }
}

/// The variable that a chain of first operands with pointer types leads to.
pub fn root(function: &Structured, mut value: Value) -> Option<VariableId> {
    loop {
        value = *function.nodes[value].args.first()?;
        match &function.nodes[value] {
            node if node.op == Op::VARIABLE => return node.imm.variable(),
            node if !node.ty.is_pointer() => return None,
            _ => {}
        }
    }
}
