//! The module so far, with the id of each value and the block being written.
//!
//! Every part of the emitter writes through this, and keeps what only it needs to itself.

use rustc_hash::FxHashMap;
use spirv::{Op as Spv, StorageClass};

use super::admit::Admitted;
use super::input::EmitInput;
use super::ops::Encoding;
use super::pointer::Pointers;
use super::section::{Id, Words};
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::ir::{Node, Op, Opaque, Type, Value};
use crate::rules::program::Operand;

/// A [`Writer`] that knows the values of the function.
pub struct Assembler<'a> {
    pub input: &'a EmitInput<'a>,
    pub out: Writer<'a>,
    /// What each pointer that has been written points to.
    pub pointers: Pointers,
    /// For the reflection.
    pub notes: Vec<String>,
    admitted: Admitted,
    /// The id of each value, or 0 until it has one.
    ids: Vec<Id>,
    /// The results of selections that became breaks, with the values that they stand for.
    aliases: FxHashMap<Value, Value>,
    /// The label of the block being written.
    block: Id,
    /// If that block is a loop's header, its merge block and continue target.
    unfinished_header: Option<[Id; 2]>,
}

impl<'a> Assembler<'a> {
    pub fn new(input: &'a EmitInput<'a>, out: Writer<'a>) -> Assembler<'a> {
        Assembler {
            input,
            out,
            pointers: Pointers::default(),
            notes: Vec::new(),
            admitted: Admitted::new(input.cx.rules.ops.len()),
            ids: vec![0; input.function.nodes.count()],
            aliases: FxHashMap::default(),
            block: Writer::START,
            unfinished_header: None,
        }
    }

    /// Checks an instruction that is about to be written, and asks for what it needs.
    #[inline]
    pub fn admit(&mut self, encoding: Encoding, node: &Node) -> Result<()> {
        self.admitted.admit(self.input, &self.pointers, &mut self.out.needs, encoding, node)
    }

    pub fn define(&mut self, value: Value, id: Id) {
        self.ids[value.index()] = id;
    }

    /// Lets `value` stand for `source`, which may not have an id yet.
    pub fn alias(&mut self, value: Value, source: Value) {
        self.aliases.insert(value, source);
    }

    /// The id of a value that has been written, or of a constant.
    #[inline]
    pub fn id(&mut self, value: Value) -> Result<Id> {
        match self.ids[value.index()] {
            0 => self.first_id(value),
            id => Ok(id),
        }
    }

    /// Gives an id to a constant or an alias at its first use.
    fn first_id(&mut self, value: Value) -> Result<Id> {
        let mut source = value;
        while let (0, Some(&next)) = (self.ids[source.index()], self.aliases.get(&source)) {
            source = next;
        }
        if self.ids[source.index()] == 0 {
            self.ids[source.index()] = self.constant(source)?;
        }
        self.ids[value.index()] = self.ids[source.index()];
        Ok(self.ids[value.index()])
    }

    pub fn ids(&mut self, values: &[Value]) -> Result<Words> {
        let mut ids = Words::new();
        for &value in values {
            ids.push(self.id(value)?);
        }
        Ok(ids)
    }

    fn constant(&mut self, value: Value) -> Result<Id> {
        let input = self.input;
        let node = input.node(value);
        if node.op == Op::CONST {
            return self.out.constant(node.ty, node.imm.bits());
        }
        let ty = self.out.ty(node.ty)?;
        if node.op == Op::UNDEF {
            return Ok(self.out.shared_constant(Spv::Undef, ty, &[]));
        }
        if !input.is_constant(value) {
            let name = input.cx.rules.op_name(node.op);
            return Err(Error::internal(format!("a value of `{name}` is used before it is made")));
        }
        let encoding = input.encoding(node.op);
        self.admit(encoding, node).map_err(|error| input.blame(node, error))?;
        let lanes = node.args.iter().map(|&lane| self.id(lane)).collect::<Result<Words>>()?;
        Ok(self.out.shared_constant(Spv::ConstantComposite, ty, &lanes))
    }

    /// The id for an operand that is no pointer: a type, a string or a value.
    #[inline]
    pub fn operand_id(&mut self, declared: &Operand, value: Value) -> Result<u32> {
        let ty = self.input.node(value).ty;
        match self.out.types.opaque(ty) {
            _ if declared.names_type => self.out.declare_type(ty),
            Some(Opaque::Text(text)) => Ok(self.out.string(text)),
            _ => self.id(value),
        }
    }

    pub fn pointer_from(
        &mut self,
        op: Spv,
        class: StorageClass,
        pointee: Type,
        operands: &[Id],
    ) -> Result<Id> {
        let pointee = self.out.ty(pointee)?;
        let ty = self.out.pointer_type(class, pointee);
        Ok(self.out.compute(op, ty, operands))
    }

    pub fn label(&mut self, label: Id) {
        self.out.code.put(Spv::Label, &[label]);
        self.block = label;
    }

    /// Ends the block. A loop's header says so just before its branch.
    pub fn branch(&mut self, op: Spv, operands: &[u32]) {
        if let Some([merge, latch]) = self.unfinished_header.take() {
            self.out.code.put(Spv::LoopMerge, &[merge, latch, 0]);
        }
        self.out.code.put(op, operands);
    }

    /// Makes the block the header of a selection, and gives its merge label.
    pub fn start_selection(&mut self) -> Id {
        if self.unfinished_header.is_some() {
            let next = self.out.id();
            self.branch(Spv::Branch, &[next]);
            self.label(next);
        }
        let merge = self.out.id();
        self.out.code.put(Spv::SelectionMerge, &[merge, 0]);
        merge
    }

    /// The label of the block being written.
    pub fn block(&self) -> Id {
        self.block
    }

    /// Makes the block the header of a loop.
    pub fn start_loop(&mut self, merge: Id, latch: Id) {
        self.unfinished_header = Some([merge, latch]);
    }
}
