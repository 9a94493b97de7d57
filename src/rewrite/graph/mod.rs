//! The e-graph: the sink that lowering writes to.
//!
//! An e-graph keeps *terms*, which are ops on other terms, in *classes* of terms that are known to be
//! equal. This one is an [`egg::EGraph`], used as an *acyclic e-graph*, the way Cranelift does:
//!
//! 1. A new term is looked up first, so equal computations are one (global value numbering).
//! 2. If it is new, its op's `simplify` rules are tried once. Their results join its class.
//! 3. The cheapest form is chosen at once. It refers only to earlier terms, so no search is left to do.
//! 4. A chosen term is written to the output, or *placed*, when something first needs it there.
//!
//! ```text
//! t = x * 8        the class {x * 8, x << 3}, of which x << 3 is chosen
//! u = t >> 3       a pattern sees both forms of t, and gives x & 0x1fffffff
//! store u          places u; nothing needs t
//! ```
//!
//! Ops with effects are no terms. They go straight into the output, in order, and each result is a leaf.
//!
//! | File | Job |
//! |---|---|
//! | `term`, `analysis` | What egg is given: the language, and constants and known bits |
//! | `simplify` | Steps 1 to 3 |
//! | `place`, `scopes`, `regions` | Step 4, and the selections and loops of the output |
//! | `routines` | Long expansions as functions |
//! | `replay` | Lowerings that are interpreted only once |
//! | `saturate`, `extract` | Equality saturation of the finished function, on request |

mod analysis;
mod dot;
mod extract;
mod place;
mod regions;
mod replay;
mod routines;
mod saturate;
mod scopes;
mod simplify;
mod term;

use egg::{EGraph, Id};
use rustc_hash::FxHashMap;

use self::analysis::KnownBits;
pub(super) use self::saturate::saturate;
use self::scopes::{EVERYWHERE, Scopes};
use self::term::Term;
use super::expand::{Call, Item, Items, Machine, Sink};
use crate::error::Result;
use crate::ir::eval::Constant;
use crate::ir::{
    Effect, Flags, Imm, Node, Nodes, Op, Region, RegionId, Structured, Type, Types, Value,
    VariableId, map_short,
};
use crate::rules::Program;
use crate::rules::contract::Known;
use crate::rules::program::Code;

/// How many forms of one class a pattern is tried against.
const MAX_FORMS: usize = 16;

/// What is known of a term.
#[derive(Clone, Copy)]
struct Info {
    /// The chosen form of its class, which users refer to in its place.
    best: Id,
    /// The innermost region that it depends on. It can be computed only while that region is open.
    scope: RegionId,
    /// Where it was last computed. That value serves while the region is open.
    placed: Option<(RegionId, Value)>,
    /// Whether its class has other forms.
    has_forms: bool,
    /// Whether the input uses it more than once.
    is_shared: bool,
    /// Whether its op is declared `local`.
    is_local: bool,
    /// The [`Node::origin`] of its instruction.
    origin: u32,
}

/// The e-graph, and the function that is being written from it.
pub(super) struct Graph<'a> {
    rules: &'a Program,
    types: &'a mut Types,
    terms: EGraph<Term, KnownBits<'a>>,
    /// Finds a constant quicker than the graph does.
    constants: FxHashMap<(Type, u64), Id>,
    /// By term.
    info: Vec<Info>,
    /// By term, when tracing: the rules that led to it.
    paths: Vec<Vec<u32>>,
    /// The term that each instruction of the output came from, when tracing.
    sources: Vec<(Value, Id)>,
    pub out: Structured,
    scopes: Scopes,
    search: simplify::Search,
    recorder: replay::Recorder,
    /// Whether long expansions may become routines.
    pub makes_routines: bool,
    seen: FxHashMap<routines::Signature, routines::Seen>,
    /// Counts the ops that have effects or read the shader's variables, which no routine of a rule may.
    impure_ops: u32,
    construct: Option<Op>,
    pub select: Option<Op>,
}

impl<'a> Graph<'a> {
    pub fn new(rules: &'a Program, types: &'a mut Types, simplifies: bool) -> Graph<'a> {
        let mut out = Structured::new(Nodes::default());
        out.add_region(Region::default());
        let construct = rules.contract.op(Known::Construct);
        Graph {
            rules,
            types,
            terms: EGraph::new(KnownBits { rules, construct }),
            constants: FxHashMap::default(),
            info: Vec::new(),
            paths: Vec::new(),
            sources: Vec::new(),
            out,
            scopes: Scopes::new(),
            search: simplify::Search::new(simplifies),
            recorder: Default::default(),
            makes_routines: false,
            seen: FxHashMap::default(),
            impure_ops: 0,
            construct,
            select: rules.contract.op(Known::Select),
        }
    }

    /// Makes room for the lowering of this many values. Most become one or two terms.
    pub fn reserve(&mut self, values: usize) {
        self.info.reserve(2 * values);
        self.out.nodes.0.reserve(2 * values);
    }

    #[inline]
    fn term(&self, id: Id) -> &Term {
        self.terms.id_to_node(id)
    }

    #[inline]
    fn info(&self, id: Id) -> &Info {
        &self.info[usize::from(id)]
    }

    #[inline]
    fn info_mut(&mut self, id: Id) -> &mut Info {
        &mut self.info[usize::from(id)]
    }

    /// Whether all that the term depends on is visible here.
    #[inline]
    fn is_available(&self, id: Id) -> bool {
        self.scopes.is_open(self.info(id).scope)
    }

    #[inline]
    fn item(&self, id: Id) -> Item {
        match self.term(id) {
            term if term.op == Op::CONST => Item::constant(term.ty, term.imm.bits()),
            term => Item::Value(term.ty, usize::from(id) as u32),
        }
    }

    /// The term of an item whose type is native.
    #[inline]
    fn id(&mut self, item: Item) -> Id {
        match item {
            Item::Value(_, value) => id(value),
            Item::Const(ty, bits) => self.constant_id(ty, bits),
            _ => self.constant_id(Type::VOID, 0),
        }
    }

    fn constant_id(&mut self, ty: Type, bits: u64) -> Id {
        self.constants.get(&(ty, bits)).copied().unwrap_or_else(|| {
            let id = self.leaf(Op::CONST, ty, Imm::of_bits(bits), EVERYWHERE);
            self.constants.insert((ty, bits), id);
            id
        })
    }

    /// Adds a term unless an equal one is there. Says whether it is new.
    fn intern(&mut self, term: &Term, scope: RegionId, origin: u32) -> (Id, bool) {
        let id = self.terms.add_uncanonical(term.clone());
        let is_new = usize::from(id) == self.info.len();
        if is_new {
            self.info.push(Info {
                best: id,
                scope,
                placed: None,
                has_forms: false,
                is_shared: false,
                is_local: self.rules.op(term.op).local,
                origin,
            });
        }
        (id, is_new)
    }

    fn leaf(&mut self, op: Op, ty: Type, imm: Imm, scope: RegionId) -> Id {
        self.intern(&Term::new(op, ty, imm), scope, 0).0
    }

    /// The leaf for a value of the output that is defined in the current region.
    pub fn opaque(&mut self, value: Value) -> Item {
        let region = self.scopes.current();
        let id = self.leaf(Op::PARAM, self.out.nodes[value].ty, Imm::Value(value), region);
        self.info_mut(id).placed = Some((region, value));
        self.item(id)
    }

    /// Notes that the input has several uses for an item, so that rewriting one does not free it.
    #[inline]
    pub fn share(&mut self, item: Item) {
        if let Item::Value(_, value) = item {
            self.info_mut(id(value)).is_shared = true;
        }
    }

    /// The rules that led to each instruction of the output.
    pub fn provenance(&self) -> impl Iterator<Item = (Value, Vec<u32>)> {
        self.sources
            .iter()
            .filter_map(|&(value, id)| Some((value, self.paths.get(usize::from(id))?.clone())))
    }
}

fn id(value: u32) -> Id {
    Id::from(value as usize)
}

impl Machine<'_, Graph<'_>> {
    /// Fills in the term for a call. SPIR-V's absent operands are dropped, and its named ones form a mask.
    #[inline]
    fn fill(&mut self, term: &mut Term, call: Call<'_>) {
        let (info, graph) = (self.rules.op(call.op), &mut self.sink);
        graph.impure_ops += u32::from(info.code == Code::Emitter || info.effect > Effect::Guarded);
        let (declared, mut mask) = (self.rules.operands_of(call.op), 0);
        for (at, &operand) in call.operands.iter().enumerate() {
            if !matches!(operand, Item::Absent) || matches!(info.code, Code::Emitter) {
                term.args.push(graph.id(operand));
                mask |= declared.get(at).map_or(0, |it| it.mask);
            }
        }
        term.imm = Imm::of_mask(mask);
        // One order for commuting operands, constants last, makes `a + b` and `b + a` one term.
        if let (true, [a, b, ..]) = (info.commutative, &mut term.args[..]) {
            let rank = |id: Id| (graph.term(id).op == Op::CONST, id);
            if rank(*a) > rank(*b) {
                std::mem::swap(a, b);
            }
        }
        // Flags are part of a term's identity, so only an op that they can change keeps them.
        let only_moves_bits = info.cost == 0 || Some(call.op) == graph.select;
        let computes = call.ty.is_float()
            || call.operands.first().is_some_and(|operand| operand.ty().is_float());
        if computes && !only_moves_bits && info.effect <= Effect::Guarded {
            term.flags = self.instruction.flags.only(Flags::FAST);
        } else if info.loads || info.stores {
            term.flags = self.instruction.flags.only(Flags::VOLATILE);
        }
    }

    /// Adds an op that stays.
    fn add_term(&mut self, call: Call<'_>) -> Result<Item> {
        if let Some(item) = self.see_through(call) {
            return Ok(item);
        }
        let term = &mut Term::new(call.op, call.ty, Imm::None);
        self.fill(term, call);
        match self.rules.op(call.op).effect {
            Effect::Writes => Ok(self.add_ordered(term)),
            _ if term.flags.contains(Flags::VOLATILE) || term.ty == Type::VOID => {
                Ok(self.add_ordered(term))
            }
            effect => self.add_floating(term, call, effect),
        }
    }

    /// Appends an op that keeps its place among the effects.
    fn add_ordered(&mut self, term: &Term) -> Item {
        let origin = self.instruction.origin();
        let graph = &mut self.sink;
        let args = map_short(&term.args, |arg| graph.place(arg));
        let value = graph.append(Node {
            op: term.op,
            flags: term.flags,
            ty: term.ty,
            imm: term.imm,
            args,
            origin,
        });
        graph.scopes.epoch += 1;
        if let Some(trace) = &mut self.trace {
            trace.made_by.insert(value, self.instruction.path());
        }
        if term.ty == Type::VOID { Item::Absent } else { self.sink.opaque(value) }
    }

    /// What needs no rule, since splitting vectors and building structs rely on it: a member of a
    /// whole that was just built, and a select on a constant.
    fn see_through(&self, call: Call<'_>) -> Option<Item> {
        let graph = &self.sink;
        match *call.operands {
            [Item::Value(_, whole), Item::Const(_, index)] if call.op == self.operators.extract => {
                let whole = graph.term(id(whole));
                let built = Some(whole.op) == graph.construct
                    && whole.args.len() as u64 == graph.types.member_count(whole.ty);
                whole.args.get(index as usize).filter(|_| built).map(|&member| graph.item(member))
            }
            [condition, a, b] if Some(call.op) == graph.select => {
                condition.known().map(|holds| if holds { a } else { b })
            }
            _ => None,
        }
    }
}

impl Sink for Graph<'_> {
    const LOWERS: bool = true;
    type Arm = regions::Arm;
    type Loop = regions::OpenLoop;

    fn types(&mut self) -> &mut Types {
        self.types
    }

    fn add(machine: &mut Machine<'_, Self>, call: Call<'_>) -> Result<Item> {
        machine.add_and_record(call)
    }

    #[inline]
    fn lower(machine: &mut Machine<'_, Self>, call: Call<'_>) -> Result<Item> {
        let info = machine.rules.op(call.op);
        let is_intermediate = info.code == Code::None && !call.op.is_core();
        if is_intermediate && info.effect == Effect::Pure && machine.sink.makes_routines {
            machine.lower_or_call(call)
        } else {
            machine.lower(call)
        }
    }

    fn undefined(&mut self, ty: Type) -> u32 {
        self.recorder.spoil();
        usize::from(self.leaf(Op::UNDEF, ty, Imm::None, EVERYWHERE)) as u32
    }

    fn handle(&mut self, ty: Type, variable: VariableId) -> Item {
        self.recorder.spoil();
        let id = self.leaf(Op::VARIABLE, ty, variable.into(), EVERYWHERE);
        self.item(id)
    }

    #[inline]
    fn has_form(&self, value: u32, op: Op) -> bool {
        self.recorder.spoil();
        self.term(id(value)).op == op || self.info(id(value)).has_forms
    }

    fn form(&self, value: u32, op: Op, nth: usize) -> Option<Items> {
        self.recorder.spoil();
        let (value, best) = (id(value), |&arg: &Id| self.info(arg).best);
        let forms = if self.info(value).has_forms {
            &self.terms[value].nodes[..]
        } else {
            std::slice::from_ref(self.term(value))
        };
        let usable = |term: &&Term| {
            term.op == op
                && term.imm == Imm::None
                && term.args.iter().all(|arg| self.is_available(best(arg)))
        };
        let form = forms.iter().filter(usable).take(MAX_FORMS).nth(nth)?;
        let mut operands = Items::new();
        form.args.iter().for_each(|arg| operands.push(self.item(best(arg))));
        Some(operands)
    }

    fn constant(&self, value: u32) -> Option<Constant> {
        let term = Some(self.term(id(value))).filter(|term| Some(term.op) == self.construct)?;
        let lanes = term.args.iter().map(|&lane| self.term(lane));
        Constant::collect(
            term.ty,
            lanes.map(|lane| (lane.op == Op::CONST).then_some(lane.imm.bits())),
        )
    }

    fn known_zeros(&self, value: u32) -> u64 {
        self.recorder.spoil();
        self.terms[id(value)].data.zeros
    }

    #[inline]
    fn is_shared(&self, value: u32) -> bool {
        self.info(id(value)).is_shared
    }

    #[inline]
    fn note_comparison(&self) {
        self.recorder.spoil();
    }

    /// Sees through the ops that take a handle first and give one, such as an index into an array.
    fn variable(&self, value: u32) -> Option<VariableId> {
        let inner = |term: &&Term| {
            term.args.first().map(|&arg| self.term(arg)).filter(|_| term.ty.is_pointer())
        };
        let root = std::iter::successors(Some(self.term(id(value))), inner).last()?;
        root.imm.variable()
    }

    fn keep(&mut self, live: &[Item]) {
        for item in live {
            if let Item::Value(_, value) = *item
                && self.is_available(id(value))
            {
                self.place(id(value));
            }
        }
    }

    fn open_arm(&mut self) {
        self.open_region();
    }

    fn close_arm(&mut self, yields: &[Item]) -> Self::Arm {
        self.finish_arm(yields)
    }

    fn join(
        machine: &mut Machine<'_, Self>,
        condition: Item,
        arms: Vec<(Self::Arm, Items)>,
    ) -> Result<Items> {
        machine.join_arms(condition, Vec::new(), &arms)
    }

    fn open_loop(machine: &mut Machine<'_, Self>, inits: &[Item]) -> Result<(Self::Loop, Items)> {
        machine.begin_loop(inits)
    }

    fn close_loop(
        machine: &mut Machine<'_, Self>,
        open: Self::Loop,
        next: &[Item],
        repeat: Item,
    ) -> Result<Items> {
        machine.end_loop(open, next, repeat, next)
    }
}
