//! The points-to analysis: which roots each pointer can have.
//!
//! It is flow-insensitive and works by inclusion, as Andersen's does. Phis and selects unite their
//! choices. Integers carry roots too, since LLVM freely turns a pointer into an `i64` and back; one that no
//! pointer went into has the root [`Root::ADDRESS`].
//!
//! The shader's own arrays are followed field by field, by the residues of their offsets. After
//! `s[i].p = a; s[i].n = 5` on structs of 16 bytes, the stores lie at 0 and at 8 modulo 16, so a load of
//! `s[j].p` finds only `a`. What buffers hold is not followed: a pointer loaded from one is a device address.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::copies::Copied;
use super::members::{self, Members, Reach, USE_HEAP};
use super::residue::{Residue, Residues};
use super::root::{Root, Roots, insert_all};
use super::setting::Setting;
use super::view::stored_size;
use crate::error::{Error, ErrorCode, Limit, Result};
use crate::ir::{DefUse, Function, Node, Op, Type, Value, Variable};
use crate::options::Handles;

const ROOTS: Limit = Limit { what: "variables that one pointer can point to", max: 256 };
const WORK: Limit = Limit { what: "steps to trace pointers through memory", max: 20_000_000 };

/// A mask below this leaves too few bits for a pointer.
const SMALL_MASK: u64 = 1 << 16;

/// The roots of each pointer.
pub struct RootTable(Vec<Roots>);

impl RootTable {
    /// A pointer that nothing defines is null.
    pub fn of(&self, value: Value) -> &[Root] {
        match self.0.get(value.index()) {
            Some(roots) if !roots.is_empty() => roots,
            _ => &[Root::NULL],
        }
    }
}

/// What is known of a function before its roots are.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub function: &'a Function,
    pub residues: &'a Residues,
    pub members: &'a Members,
    pub variables: &'a [Variable],
}

/// Whether a load of this type can be a whole pointer or handle.
pub fn is_pointer_sized(ty: Type) -> bool {
    stored_size(ty) == 8 && !ty.is_float()
}

/// Traces every pointer of a function. `tables` lists the pointers that constant arrays start with.
pub fn find<'t>(
    facts: Facts,
    graph: &DefUse,
    tables: impl Iterator<Item = (Root, &'t [(u64, Root)])>,
    setting: &Setting,
) -> Result<RootTable> {
    let function = facts.function;
    let leaves_registers = |&value: &Value| match &function[value] {
        node if node.op == Op::LOAD => node.ty.is_pointer(),
        node if node.op == Op::STORE => function[node.args[1]].ty.is_pointer(),
        node => matches!(node.op, Op::INTTOPTR | Op::PTRTOINT),
    };
    let mut tracer = Tracer {
        facts,
        graph,
        setting,
        integers: !facts.members.bound.is_empty() || graph.values.iter().any(leaves_registers),
        table: function.nodes.0.iter().map(|_| Roots::new()).collect(),
        contents: FxHashMap::default(),
        work: 0,
    };
    for (table, pointers) in tables {
        tracer.record(table, Residue::ANY, 1, &[Root::NULL]);
        for &(at, target) in pointers {
            tracer.record(table, Residue::exactly(at as i64), 8, &[target]);
        }
    }
    let with_op = |op| graph.values.iter().copied().filter(move |&value| function[value].op == op);
    graph.solve(graph.values.iter().copied(), |value| tracer.update(value))?;
    // A store can give a load new roots, which can reach further stores.
    while tracer.integers && tracer.record_stores(with_op(Op::STORE))? {
        graph.solve(with_op(Op::LOAD), |value| tracer.update(value))?;
    }
    if tracer.integers {
        with_op(Op::INTTOPTR).try_for_each(|cast| tracer.check_cast(cast))?;
    }
    Ok(RootTable(tracer.table))
}

/// Refuses a store whose value would mean nothing to whoever reads the buffer later. A device address
/// does mean something, and so does a handle in the heap.
pub fn check_escape(
    facts: Facts,
    roots: &RootTable,
    store: Value,
    copied: &Copied,
    setting: &Setting,
) -> Result<()> {
    let Facts { function, variables, .. } = facts;
    let (pointer, value) = (function[store].args[0], function[store].args[1]);
    let to_buffer = |root: &Root| *root != Root::NULL && root.storage(variables).is_none();
    let is_whole = function[value].ty.bits() == 64 || copied.contains_key(&store);
    if !is_whole || !roots.of(pointer).iter().any(to_buffer) {
        return Ok(());
    }
    let refuse = |what: &str| {
        Error::unsupported(ErrorCode::PointerEscapes, format!("{what} is stored to a buffer"))
    };
    for root in roots.of(value).iter().filter(|root| root.origin(variables) > Root::ADDRESS) {
        let error = match root.variable(variables).and_then(Variable::count) {
            Some(_) if setting.cx.options.handles != Handles::Heap => {
                refuse("a texture or a sampler").with_help(USE_HEAP)
            }
            Some(1) if is_pointer_sized(function[value].ty) => continue,
            Some(1) => refuse("part of a bound texture's or sampler's handle"),
            Some(_) => refuse("one of an array of bound textures or samplers"),
            None if root.buffer(variables).is_some() => {
                refuse("a pointer into a buffer that is bound as a descriptor")
                    .with_help("use the option `buffers = address`")
            }
            None => refuse("a pointer to the shader's own memory"),
        };
        return Err(error);
    }
    Ok(())
}

/// Pointers, or bits of them, that were stored to some bytes of an array.
struct Stored {
    at: Residue,
    size: u64,
    roots: Roots,
}

struct Tracer<'a> {
    facts: Facts<'a>,
    graph: &'a DefUse,
    setting: &'a Setting<'a>,
    /// Whether integers are traced too. Most functions never turn a pointer into bits.
    integers: bool,
    table: Vec<Roots>,
    contents: FxHashMap<Root, Vec<Stored>>,
    work: usize,
}

impl Tracer<'_> {
    fn is_traced(&self, ty: Type) -> bool {
        ty.is_pointer() || self.integers && ty.is_int()
    }

    fn roots(&self, value: Value) -> &[Root] {
        if self.is_traced(self.facts.function[value].ty) {
            &self.table[value.index()]
        } else {
            &[Root::ADDRESS]
        }
    }

    fn update(&mut self, value: Value) -> Result<bool> {
        self.setting.cx.proceed()?;
        let node = &self.facts.function[value];
        if !self.is_traced(node.ty) {
            return Ok(false);
        }
        let mut roots = self.compute(value, node)?;
        if matches!(node.op, Op::LOAD | Op::INTTOPTR) && node.ty.is_pointer() {
            let is_loaded =
                |root: &Root| *root == Root::ADDRESS || root.is_nested(self.facts.variables);
            if self.setting.guard && roots.iter().any(is_loaded) {
                roots.push(Root::NULL);
            }
            roots.retain(|root| root.fits(node.ty.space(), self.facts.variables));
        }
        let known = &mut self.table[value.index()];
        let changed = insert_all(known, roots);
        ROOTS.check(known.len())?;
        Ok(changed)
    }

    fn union(&self, values: impl Iterator<Item = Value>) -> Roots {
        let mut roots = Roots::new();
        for value in values {
            insert_all(&mut roots, self.roots(value).iter().copied());
        }
        roots
    }

    fn compute(&mut self, value: Value, node: &Node) -> Result<Roots> {
        let function = self.facts.function;
        let first = |count| node.args.iter().copied().take(count);
        // Roots are sorted, and only null comes before the root of plain numbers.
        let is_plain =
            |arg: Value| self.roots(arg).first().is_some_and(|&root| root <= Root::ADDRESS);
        let is_small = |arg| function.nodes.as_constant(arg).is_some_and(|mask| mask < SMALL_MASK);
        Ok(match node.op {
            Op::VARIABLE => smallvec![Root::of_leaf(node)],
            Op::CONST | Op::UNDEF if node.imm.bits() == 0 => smallvec![Root::NULL],
            Op::PARAM | Op::SELECT => self.union(self.graph.choices(function, value)),
            Op::PTR_ADD | Op::BITCAST | Op::PTRTOINT | Op::INTTOPTR => self.union(first(1)),
            Op::EXTRACT | Op::ZEXT | Op::SEXT | Op::TRUNC => self.union(first(1)),
            Op::INSERT => self.union(first(2)),
            Op::BUILD => self.union(first(4)),
            Op::LOAD => self.load(value, node)?,
            _ if node.ty.is_pointer() => smallvec![Root::OPAQUE],
            // `p & 15` tests an alignment, and is a plain number.
            Op::AND if is_small(node.args[1]) => smallvec![Root::ADDRESS],
            // The difference of two pointers is a plain number.
            Op::SUB if !is_plain(node.args[1]) => {
                smallvec![Root::ADDRESS; self.roots(node.args[1]).len().min(1)]
            }
            // Other arithmetic may move or align a pointer, so the result keeps its roots.
            Op::ADD
            | Op::SUB
            | Op::AND
            | Op::OR
            | Op::XOR
            | Op::SHL
            | Op::LSHR
            | Op::ASHR
            | Op::MUL
            | Op::UDIV => {
                let mut roots = self.union(first(2));
                roots.retain(|root| *root > Root::ADDRESS);
                roots.extend(first(2).all(is_plain).then_some(Root::ADDRESS));
                roots
            }
            _ => smallvec![Root::ADDRESS],
        })
    }

    fn load(&mut self, value: Value, node: &Node) -> Result<Roots> {
        let Facts { residues, members, variables, .. } = self.facts;
        let (pointer, size) = (node.args[0], stored_size(node.ty));
        let mut roots = Roots::new();
        for &root in &self.table[pointer.index()] {
            if root == Root::NULL {
                insert_all(&mut roots, [Root::NULL]);
            } else if root.storage(variables).is_some() {
                let contents = self.contents.get(&root).map_or(&[][..], Vec::as_slice);
                self.work += contents.len();
                let at = residues.of(pointer);
                let met = contents.iter().filter(|it| at.overlaps(size, it.at, it.size));
                insert_all(&mut roots, met.flat_map(|it| it.roots.iter().copied()));
            } else {
                let is_whole = is_pointer_sized(node.ty) && !members.raw.contains(&value);
                match is_whole.then(|| members.at(pointer, root, variables)) {
                    Some(Reach::Members(hits)) => insert_all(
                        &mut roots,
                        hits.iter().flat_map(|it| members::roots_of(it.member)),
                    ),
                    _ => insert_all(&mut roots, [Root::ADDRESS]),
                };
            }
        }
        WORK.check(self.work)?;
        Ok(roots)
    }

    fn record(&mut self, array: Root, at: Residue, size: u64, roots: &[Root]) -> bool {
        let contents = self.contents.entry(array).or_default();
        self.work += 1 + contents.len();
        let position = contents.iter().position(|it| it.at == at && it.size == size);
        let position = position.unwrap_or_else(|| {
            contents.push(Stored { at, size, roots: Roots::new() });
            contents.len() - 1
        });
        insert_all(&mut contents[position].roots, roots.iter().copied())
    }

    /// Whether the contents of any array grew.
    fn record_stores(&mut self, stores: impl Iterator<Item = Value>) -> Result<bool> {
        let Facts { function, residues, variables, .. } = self.facts;
        let mut grew = false;
        self.work += self.table.len();
        for store in stores {
            let (pointer, value) = (function[store].args[0], function[store].args[1]);
            if !self.is_traced(function[value].ty) {
                continue;
            }
            let (stored, size) =
                (self.table[value.index()].clone(), stored_size(function[value].ty));
            for array in self.table[pointer.index()].clone() {
                if array.storage(variables).is_some() {
                    grew |= self.record(array, residues.of(pointer), size, &stored);
                }
            }
            WORK.check(self.work)?;
        }
        Ok(grew)
    }

    fn check_cast(&self, cast: Value) -> Result<()> {
        let source = self.facts.function[cast].args[0];
        if self.roots(cast).is_empty() && !self.roots(source).is_empty() {
            let message = "a thread or threadgroup pointer is made from a number that no such pointer went into";
            return Err(Error::unsupported(ErrorCode::UntraceablePointer, message));
        }
        Ok(())
    }
}
