//! The words of a SPIR-V module, section by section, with types and constants written once.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Op, StorageClass};

use super::grammar::{self, Word};
use super::needs::{Needs, What, misuse};
use super::pairs::PAIR;
use super::section::{Id, MAIN, Section, Words, string};
use crate::error::{Error, ErrorCode, Limit, Result};
use crate::ir::{Aggregate, Kind, Opaque, Type, TypeOperand, Types};
use crate::rewrite::Argument;
use crate::rules::Program;
use crate::rules::declared::Named;

/// SPIR-V counts an instruction's words in 16 bits.
const INSTRUCTION_WORDS: Limit = Limit { what: "words in one SPIR-V instruction", max: 0xffff };
/// The bound that SPIR-V promises every consumer takes.
const IDS: Limit = Limit { what: "ids in a SPIR-V module", max: 0x3f_ffff };

/// A module being written.
pub struct Writer<'a> {
    pub needs: Needs<'a>,
    /// Whether 64-bit integers are declared as [`PAIR`]s.
    pub in_pairs: bool,
    /// Whether the module uses the Vulkan memory model.
    pub vulkan_model: bool,
    pub globals: Section,
    /// The variables of `main`, and then its code and the other functions.
    pub locals: Section,
    pub code: Section,
    names: Section,
    decorations: Section,
    pub types: &'a Types,
    rules: &'a Program,
    next_id: Id,
    /// The extended instruction sets, and the strings.
    imports: Vec<(&'a str, Id)>,
    strings: Vec<(&'a str, Id)>,
    type_ids: FxHashMap<Type, Id>,
    declared: FxHashMap<(Op, Words), Id>,
    /// The global variables that the entry point lists.
    interface: Vec<Id>,
}

impl<'a> Writer<'a> {
    /// The label of the entry point's first block.
    pub const START: Id = 2;

    pub fn new(needs: Needs<'a>, types: &'a Types, rules: &'a Program) -> Writer<'a> {
        Writer {
            needs,
            in_pairs: false,
            vulkan_model: false,
            globals: Section::default(),
            locals: Section::default(),
            code: Section::default(),
            names: Section::default(),
            decorations: Section::default(),
            types,
            rules,
            next_id: Writer::START + 1,
            imports: Vec::new(),
            strings: Vec::new(),
            type_ids: FxHashMap::default(),
            declared: FxHashMap::default(),
            interface: Vec::new(),
        }
    }

    pub fn id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    /// The import of an extended instruction set.
    pub fn import(&mut self, set: &'a str) -> Result<Id> {
        if let Some(&(_, id)) = self.imports.iter().find(|(known, _)| *known == set) {
            return Ok(id);
        }
        let it = self.rules.named(Named::InstructionSet, set);
        let it = it.ok_or_else(|| misuse(format!("no `instructions` declares the set `{set}`")))?;
        self.needs.meet(it, &[], What("the instruction set ", set))?;
        let id = self.id();
        self.imports.push((set, id));
        Ok(id)
    }

    /// The `OpString` of a text.
    pub fn string(&mut self, text: &'a str) -> Id {
        if let Some(&(_, id)) = self.strings.iter().find(|(known, _)| *known == text) {
            return id;
        }
        let id = self.id();
        self.strings.push((text, id));
        id
    }

    pub fn name(&mut self, id: Id, name: &str) {
        self.names.put_parts(Op::Name as u32, &[id], &string(name));
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.put_parts(Op::Decorate as u32, &[id, decoration as u32], operands);
    }

    pub fn mode(&mut self, mode: spirv::ExecutionMode, operands: &[u32]) {
        self.needs.modes.put_parts(Op::ExecutionMode as u32, &[MAIN, mode as u32], operands);
    }

    /// Appends an instruction that has a result to the code.
    pub fn compute(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.code.put_parts(op as u32, &[ty, id], operands);
        id
    }

    /// A type that is not shared with its twins, because it gets decorations of its own.
    pub fn distinct_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        self.globals.put_parts(op as u32, &[id], operands);
        id
    }

    /// The type that this instruction declares.
    pub fn shared_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let key = (op, Words::from_slice(operands));
        let known = self.declared.get(&key).copied();
        known.unwrap_or_else(|| {
            let id = self.distinct_type(op, operands);
            self.declared.insert(key, id);
            id
        })
    }

    /// A constant or a variable that is not shared with its twins.
    pub fn distinct_global(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.globals.put_parts(op as u32, &[ty, id], operands);
        id
    }

    /// The constant that this instruction declares.
    pub fn shared_constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let key = (op, std::iter::once(ty).chain(operands.iter().copied()).collect());
        let known = self.declared.get(&key).copied();
        known.unwrap_or_else(|| {
            let id = self.distinct_global(op, ty, operands);
            self.declared.insert(key, id);
            id
        })
    }

    /// A `Block` struct whose members lie at these offsets.
    pub fn block_type(&mut self, members: &[(Id, u32)]) -> Id {
        let types: Words = members.iter().map(|&(ty, _)| ty).collect();
        let block = self.distinct_type(Op::TypeStruct, &types);
        self.decorate(block, Decoration::Block, &[]);
        for (index, &(_, offset)) in (0..).zip(members) {
            let operands = [block, index, Decoration::Offset as u32, offset];
            self.decorations.put(Op::MemberDecorate, &operands);
        }
        block
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.shared_type(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn array_type(&mut self, element: Id, length: u32) -> Result<Id> {
        let length = self.uint(length)?;
        Ok(self.shared_type(Op::TypeArray, &[element, length]))
    }

    /// Whether the module has values of this type.
    pub fn uses(&self, ty: Type) -> bool {
        self.type_ids.contains_key(&ty)
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&mut self, ty: Type) -> Result<Id> {
        match self.type_ids.get(&ty) {
            Some(&id) if !ty.is_opaque() => Ok(id),
            _ => self.rare_type(ty),
        }
    }

    /// The type of a value that is new, or that the rules declare.
    fn rare_type(&mut self, ty: Type) -> Result<Id> {
        if let Some(&Opaque::Declared(index, _)) = self.types.opaque(ty)
            && let it = self.rules.declaration(index)
            && it.traits.in_place
        {
            let name = self.rules.str(it.name);
            return Err(misuse(format!(
                "a `{name}` stays in its variable, so no value can be one"
            )));
        }
        self.declare_type(ty)
    }

    /// Any type, that of a variable too.
    pub fn declare_type(&mut self, ty: Type) -> Result<Id> {
        if let Some(&id) = self.type_ids.get(&ty) {
            return Ok(id);
        }
        let id = match self.types.aggregate(ty) {
            _ if ty.is_opaque() => self.opaque_type(ty)?,
            Some(Aggregate::Struct { fields, .. }) if !fields.iter().any(|f| f.is_aggregate()) => {
                let fields = fields.iter().map(|&field| self.ty(field));
                let fields = fields.collect::<Result<Words>>()?;
                self.distinct_type(Op::TypeStruct, &fields)
            }
            _ if self.in_pairs && ty.element() == Type::I64 => match self.ty(PAIR)? {
                pair if ty.is_vector() => self.array_type(pair, ty.lanes())?,
                pair => pair,
            },
            _ if (2..=4).contains(&ty.lanes()) => {
                let element = self.ty(ty.element())?;
                self.shared_type(Op::TypeVector, &[element, ty.lanes()])
            }
            _ => self.scalar_type(ty)?,
        };
        self.type_ids.insert(ty, id);
        Ok(id)
    }

    fn scalar_type(&mut self, ty: Type) -> Result<Id> {
        let bits = ty.bits();
        let (op, operands, capability): (_, &[u32], _) = match (ty.kind(), bits) {
            _ if ty.is_vector() => return Err(no_such_type(ty)),
            (Kind::Void, _) => (Op::TypeVoid, &[], Capability::Shader),
            (Kind::Bool, _) => (Op::TypeBool, &[], Capability::Shader),
            (Kind::Signed, 32) => (Op::TypeInt, &[32, 1], Capability::Shader),
            (Kind::Int, 8) => (Op::TypeInt, &[8, 0], Capability::Int8),
            (Kind::Int, 16) => (Op::TypeInt, &[16, 0], Capability::Int16),
            (Kind::Int, 32) => (Op::TypeInt, &[32, 0], Capability::Shader),
            (Kind::Int, 64) => (Op::TypeInt, &[64, 0], Capability::Int64),
            (Kind::Float, 16) => (Op::TypeFloat, &[16], Capability::Float16),
            (Kind::Float, 32) => (Op::TypeFloat, &[32], Capability::Shader),
            (Kind::Float, 64) => (Op::TypeFloat, &[64], Capability::Float64),
            _ => return Err(no_such_type(ty)),
        };
        self.needs.capability(capability)?;
        Ok(self.shared_type(op, operands))
    }

    /// A type that the rules declare. The grammar says which of its numbers are ids of constants.
    fn opaque_type(&mut self, ty: Type) -> Result<Id> {
        let (Some(Opaque::Declared(index, operands)), false) =
            (self.types.opaque(ty), ty.is_vector())
        else {
            return Err(misuse("a string is used where a value is due".into()));
        };
        let it = self.rules.declaration(*index);
        let (name, op) = (self.rules.str(it.name), Op::from_u32(it.opcode).unwrap_or(Op::TypeVoid));
        let entry = INSTRUCTION_TABLE.get(op);
        let is_id = |at: usize| {
            let operand = entry.operands.get(at + 1).or(entry.operands.last());
            operand.is_some_and(|it| matches!(it.kind, OperandKind::IdRef | OperandKind::IdScope))
        };
        let (mut arguments, mut checked) = (Vec::new(), Vec::new());
        for (at, &operand) in operands.iter().enumerate() {
            let (argument, word) = match operand {
                TypeOperand::Type(ty) => (Argument::Type(ty), Word::Id(None)),
                TypeOperand::Number(it) if is_id(at) => (Argument::Number(it), Word::Id(Some(it))),
                TypeOperand::Number(it) => (Argument::Number(it), Word::Literal(it)),
            };
            arguments.push(argument);
            checked.push(word);
        }
        let enumerants = grammar::check(entry.operands, &checked);
        let enumerants = enumerants.map_err(|how| misuse(format!("`{name}` {how}")))?;
        self.needs.meet(it, &arguments, What("", name))?;
        enumerants.iter().try_for_each(|enumerant| self.needs.enumerant(enumerant))?;
        self.needs.any_of(entry.capabilities, entry.extensions)?;
        let word = |(at, operand): (usize, &TypeOperand)| match *operand {
            TypeOperand::Type(ty) => self.ty(ty),
            TypeOperand::Number(number) if is_id(at) => self.uint(number),
            TypeOperand::Number(number) => Ok(number),
        };
        let words = operands.iter().enumerate().map(word).collect::<Result<Words>>()?;
        Ok(self.shared_type(op, &words))
    }

    /// The constant with these bits in each lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Result<Id> {
        let id = self.ty(ty)?;
        Ok(match ty.kind() {
            Kind::Aggregate | Kind::Opaque => self.shared_constant(Op::ConstantNull, id, &[]),
            _ if ty.is_vector() => {
                let lanes = [self.constant(ty.element(), bits)?; 4];
                self.shared_constant(Op::ConstantComposite, id, &lanes[..ty.lanes() as usize])
            }
            _ if self.in_pairs && ty == Type::I64 => {
                let words = [self.uint(bits as u32)?, self.uint((bits >> 32) as u32)?];
                self.shared_constant(Op::ConstantComposite, id, &words)
            }
            Kind::Void => return Err(Error::internal("an absent operand is used as a value")),
            Kind::Bool if bits & 1 == 0 => self.shared_constant(Op::ConstantFalse, id, &[]),
            Kind::Bool => self.shared_constant(Op::ConstantTrue, id, &[]),
            _ => self.shared_constant(Op::Constant, id, &literal(ty, bits)),
        })
    }

    pub fn uint(&mut self, value: u32) -> Result<Id> {
        self.constant(Type::I32, value.into())
    }

    /// A variable that holds a `pointee`.
    pub fn variable(&mut self, class: StorageClass, pointee: Id, initializer: Option<Id>) -> Id {
        let ty = self.pointer_type(class, pointee);
        let id = self.id();
        let head = [ty, id, class as u32];
        if class == StorageClass::Function {
            self.locals.put_parts(Op::Variable as u32, &head, initializer.as_slice());
            return id;
        }
        self.globals.put_parts(Op::Variable as u32, &head, initializer.as_slice());
        if self.needs.spirv >= (1, 4) || matches!(class, StorageClass::Input | StorageClass::Output)
        {
            self.interface.push(id);
        }
        id
    }

    /// The whole module.
    pub fn finish(mut self, model: spirv::ExecutionModel) -> Result<Vec<u32>> {
        let void = self.ty(Type::VOID)?;
        let signature = self.shared_type(Op::TypeFunction, &[void]);
        let mut start = Section::default();
        start.put(Op::Function, &[void, MAIN, 0, signature]);
        start.put(Op::Label, &[Writer::START]);

        IDS.check(self.next_id as usize)?;
        let (major, minor) = self.needs.spirv;
        let version = u32::from(major) << 16 | u32::from(minor) << 8;
        let (preamble, mut strings) = (self.preamble(model), Section::default());
        for &(text, id) in &self.strings {
            strings.put_parts(Op::String as u32, &[id], &string(text));
        }
        let sections = [
            &preamble,
            &self.needs.modes,
            &strings,
            &self.names,
            &self.decorations,
            &self.globals,
            &start,
            &self.locals,
            &self.code,
        ];
        let mut words = vec![spirv::MAGIC_NUMBER, version, 0, self.next_id, 0];
        words.reserve_exact(sections.iter().map(|section| section.words.len()).sum());
        for section in sections {
            INSTRUCTION_WORDS.check(section.longest)?;
            words.extend_from_slice(&section.words);
        }
        Ok(words)
    }

    fn preamble(&self, model: spirv::ExecutionModel) -> Section {
        let mut section = Section::default();
        for &capability in &self.needs.capabilities {
            section.put(Op::Capability, &[capability as u32]);
        }
        for extension in &self.needs.spirv_extensions {
            section.put(Op::Extension, &string(extension));
        }
        for &(set, id) in &self.imports {
            section.put_parts(Op::ExtInstImport as u32, &[id], &string(set));
        }
        let addressing = match self.needs.has(Capability::PhysicalStorageBufferAddresses) {
            true => spirv::AddressingModel::PhysicalStorageBuffer64,
            false => spirv::AddressingModel::Logical,
        };
        let memory = if self.vulkan_model {
            spirv::MemoryModel::Vulkan
        } else {
            spirv::MemoryModel::GLSL450
        };
        section.put(Op::MemoryModel, &[addressing as u32, memory as u32]);
        let mut entry = vec![model as u32, MAIN];
        entry.extend(string(crate::reflection::ENTRY_POINT));
        section.put_parts(Op::EntryPoint as u32, &entry, &self.interface);
        section
    }
}

/// A number of a scalar type as literal words.
pub fn literal(ty: Type, bits: u64) -> Words {
    let bits = bits & ty.mask();
    Words::from_slice(&[bits as u32, (bits >> 32) as u32][..ty.bits().div_ceil(32).min(2) as usize])
}

fn no_such_type(ty: Type) -> Error {
    Error::unsupported(
        ErrorCode::Type,
        format!("a value of type {ty} is left, and SPIR-V has none"),
    )
}
