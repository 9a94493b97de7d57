//! Types. Scalars, vectors and pointers are packed into the handle, so every question about them
//! is answered without a table; arrays and structs are interned in [`Types`].

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// What a type is, or what each lane of a vector is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// No value: the result of a store, or an absent operand.
    Void,
    /// `i1`.
    Bool,
    /// A signless integer of two or more bits.
    Int,
    /// An integer that SPIR-V declares signed. Only texels and stage variables need one.
    Signed,
    /// An IEEE float.
    Float,
    /// The top half of an `f32`.
    BFloat,
    /// A pointer or an opaque handle. Pointee types are not kept.
    Pointer,
    /// An array or a struct in [`Types`].
    Aggregate,
    /// A type that a rule file declares, or a string, in [`Types`]. It has no size and no lanes.
    Opaque,
}

/// One of AIR's address spaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Space(pub u16);

impl Space {
    /// Metal's `thread`: private memory.
    pub const THREAD: Space = Space(0);
    /// Metal's `device`. Textures are here too.
    pub const DEVICE: Space = Space(1);
    /// Metal's `constant`. Samplers are here too.
    pub const CONSTANT: Space = Space(2);
    /// Metal's `threadgroup`.
    pub const THREADGROUP: Space = Space(3);
}

/// A type: the kind in bits 0-2, then either an aggregate's index, or the width (a pointer's address
/// space) in bits 3-18 and the lane count in bits 19-31. An opaque type is void with a width: one
/// more than its index.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Type(u32);

#[allow(missing_docs)]
impl Type {
    pub const VOID: Type = Type::pack(Kind::Void, 0);
    pub const BOOL: Type = Type::pack(Kind::Bool, 1);
    pub const I8: Type = Type::int(8);
    pub const I16: Type = Type::int(16);
    pub const I32: Type = Type::int(32);
    pub const I64: Type = Type::int(64);
    pub const S32: Type = Type::pack(Kind::Signed, 32);
    pub const F16: Type = Type::float(16);
    pub const F32: Type = Type::float(32);
    pub const F64: Type = Type::float(64);
    pub const BF16: Type = Type::pack(Kind::BFloat, 16);
    /// The most lanes that a handle can count.
    pub const MAX_LANES: u32 = (1 << 13) - 1;
}

impl Type {
    const fn pack(kind: Kind, bits: u16) -> Type {
        Type(kind as u32 | (bits as u32) << 3 | 1 << 19)
    }

    /// The integer of this width; one bit is [`Type::BOOL`].
    #[inline]
    pub const fn int(bits: u16) -> Type {
        Type::pack(if bits == 1 { Kind::Bool } else { Kind::Int }, bits)
    }

    /// The IEEE float of this width.
    #[inline]
    pub const fn float(bits: u16) -> Type {
        Type::pack(Kind::Float, bits)
    }

    /// A pointer into this AIR address space.
    #[inline]
    pub const fn pointer(space: Space) -> Type {
        Type::pack(Kind::Pointer, space.0)
    }

    /// The opaque type with this index in [`Types`].
    pub const fn opaque(index: u16) -> Type {
        Type::pack(Kind::Void, index + 1)
    }

    /// Reads a type as intrinsic names and rules spell it: `f32`, `v4i16`, `bf16`, `bool`, `p1`.
    pub fn parse(text: &str) -> Option<Type> {
        let (lanes, scalar) = match text.strip_prefix('v') {
            Some("oid") => return Some(Type::VOID),
            Some(rest) => {
                let (count, scalar) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
                (count.parse().ok().filter(|n| (1..=Type::MAX_LANES).contains(n))?, scalar)
            }
            None => (1, text),
        };
        let element = match scalar {
            "bool" => Type::BOOL,
            "bf16" => Type::BF16,
            "f16" => Type::F16,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "s32" => Type::S32,
            _ => match scalar.split_at_checked(1)? {
                ("i", bits) => Type::int(bits.parse().ok().filter(|&bits| bits > 0)?),
                ("p", space) => Type::pointer(Space(space.parse().ok()?)),
                _ => return None,
            },
        };
        Some(element.with_lanes(lanes))
    }

    /// The kind of the type, or of its lanes.
    #[inline]
    pub const fn kind(self) -> Kind {
        use Kind::*;
        match self.0 & 7 {
            0 if self.0 >> 3 & 0xffff != 0 => Opaque,
            kind => [Void, Bool, Int, Signed, Float, BFloat, Pointer, Aggregate][kind as usize],
        }
    }

    /// The width of one lane. Pointers have 64 bits; void and aggregates have none.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            _ if self.has_tag(Kind::Pointer) => 64,
            _ if self.has_tag(Kind::Aggregate) || self.has_tag(Kind::Void) => 0,
            _ => self.0 >> 3 & 0xffff,
        }
    }

    /// Quicker than [`Type::kind`]. An opaque type has the tag of void.
    #[inline]
    const fn has_tag(self, kind: Kind) -> bool {
        self.0 & 7 == kind as u32
    }

    /// Ones in the low [`Type::bits`] bits.
    #[inline]
    pub const fn mask(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// A pointer's address space.
    #[inline]
    pub const fn space(self) -> Option<Space> {
        if self.is_pointer() { Some(Space((self.0 >> 3) as u16)) } else { None }
    }

    /// The lane count: 1 for all but vectors. A one-lane vector is its scalar.
    #[inline]
    pub const fn lanes(self) -> u32 {
        if self.is_aggregate() { 1 } else { self.0 >> 19 }
    }

    /// The same element with another lane count, at most [`Type::MAX_LANES`].
    #[inline]
    pub const fn with_lanes(self, lanes: u32) -> Type {
        if self.is_aggregate() { self } else { Type(self.0 & ((1 << 19) - 1) | lanes << 19) }
    }

    /// The type of one lane.
    #[inline]
    pub const fn element(self) -> Type {
        self.with_lanes(1)
    }

    /// Whether there are several lanes.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.lanes() > 1
    }

    /// Whether lanes are integers of two or more bits.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.has_tag(Kind::Int) || self.has_tag(Kind::Signed)
    }

    /// Whether lanes are `i1`.
    #[inline]
    pub const fn is_bool(self) -> bool {
        self.has_tag(Kind::Bool)
    }

    /// Whether lanes are floats, bfloat included.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.has_tag(Kind::Float) || self.has_tag(Kind::BFloat)
    }

    /// Whether lanes are pointers.
    #[inline]
    pub const fn is_pointer(self) -> bool {
        self.has_tag(Kind::Pointer)
    }

    /// Whether this is an array or a struct.
    #[inline]
    pub const fn is_aggregate(self) -> bool {
        self.has_tag(Kind::Aggregate)
    }

    /// Whether a rule file declares it, or it is that of a string.
    #[inline]
    pub const fn is_opaque(self) -> bool {
        matches!(self.kind(), Kind::Opaque)
    }

    /// The handle as a number.
    #[inline]
    pub const fn to_raw(self) -> u64 {
        self.0 as u64
    }

    /// The inverse of [`Type::to_raw`].
    #[inline]
    pub const fn from_raw(raw: u64) -> Type {
        Type(raw as u32)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            write!(out, "v{}", self.lanes())?;
        }
        match self.kind() {
            Kind::Void => write!(out, "void"),
            Kind::Bool => write!(out, "bool"),
            Kind::Int => write!(out, "i{}", self.bits()),
            Kind::Signed => write!(out, "s{}", self.bits()),
            Kind::Float => write!(out, "f{}", self.bits()),
            Kind::BFloat => write!(out, "bf16"),
            Kind::Pointer => write!(out, "p{}", self.space().unwrap_or_default().0),
            Kind::Aggregate => write!(out, "aggregate{}", self.0 >> 3),
            Kind::Opaque => write!(out, "opaque{}", (self.0 >> 3 & 0xffff) - 1),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// An array or a struct. Equal shapes are one type, whatever their names were.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Aggregate {
    Array { element: Type, length: u64 },
    Struct { fields: Vec<Type>, packed: bool },
}

/// What an opaque type stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Opaque {
    /// The declaration with this index, given these operands.
    Declared(u16, Vec<TypeOperand>),
    /// A string. Each is the one value of a type of its own, so it passes through every stage as a
    /// constant.
    Text(String),
}

/// An operand of a declared type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum TypeOperand {
    Type(Type),
    Number(u32),
}

/// Where an aggregate lies in memory. Sizes saturate, so a hostile type cannot wrap around.
#[derive(Clone, Debug)]
struct Layout {
    size: u64,
    align: u64,
    offsets: Vec<u64>,
}

/// The aggregates of a module, and the memory layout of every type.
#[derive(Clone, Debug, Default)]
pub struct Types {
    aggregates: Vec<(Aggregate, Layout)>,
    index: FxHashMap<Aggregate, Type>,
    opaques: Vec<Opaque>,
}

impl Types {
    /// The most opaque types of one function. They are found by a linear search.
    pub const MAX_OPAQUES: usize = 4096;

    /// The handle of this opaque type, unless there are too many.
    pub fn intern_opaque(&mut self, opaque: Opaque) -> Option<Type> {
        let known = self.opaques.iter().position(|known| *known == opaque);
        let index =
            known.or(Some(self.opaques.len()).filter(|&count| count < Types::MAX_OPAQUES))?;
        if known.is_none() {
            self.opaques.push(opaque);
        }
        Some(Type::opaque(index as u16))
    }

    /// What an opaque type stands for.
    #[inline]
    pub fn opaque(&self, ty: Type) -> Option<&Opaque> {
        self.opaques.get((ty.0 >> 3 & 0xffff).checked_sub(1).filter(|_| ty.is_opaque())? as usize)
    }

    /// The handle of this aggregate.
    pub fn intern(&mut self, aggregate: Aggregate) -> Type {
        if let Some(&known) = self.index.get(&aggregate) {
            return known;
        }
        let ty = Type(Kind::Aggregate as u32 | (self.aggregates.len() as u32) << 3);
        self.aggregates.push((aggregate.clone(), self.lay_out(&aggregate)));
        self.index.insert(aggregate, ty);
        ty
    }

    fn lay_out(&self, aggregate: &Aggregate) -> Layout {
        let round = |size: u64, align| size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        match aggregate {
            &Aggregate::Array { element, length } => Layout {
                size: self.size(element).saturating_mul(length),
                align: self.align(element),
                offsets: Vec::new(),
            },
            Aggregate::Struct { fields, packed } => {
                let (mut size, mut align, mut offsets) = (0, 1, Vec::with_capacity(fields.len()));
                for &field in fields {
                    let field_align = if *packed { 1 } else { self.align(field) };
                    size = round(size, field_align);
                    offsets.push(size);
                    size = size.saturating_add(self.size(field));
                    align = align.max(field_align);
                }
                Layout { size: round(size, align), align, offsets }
            }
        }
    }

    fn entry(&self, ty: Type) -> Option<&(Aggregate, Layout)> {
        self.aggregates.get((ty.0 >> 3) as usize).filter(|_| ty.is_aggregate())
    }

    /// The shape of an array or a struct.
    pub fn aggregate(&self, ty: Type) -> Option<&Aggregate> {
        self.entry(ty).map(|(aggregate, _)| aggregate)
    }

    /// Bytes from one array element of this type to the next: 16 for a `v3f32`.
    pub fn size(&self, ty: Type) -> u64 {
        match self.entry(ty) {
            Some((_, layout)) => layout.size,
            None if ty == Type::VOID => 0,
            None => self.stored_size(ty).next_power_of_two(),
        }
    }

    /// Bytes that a store of this type writes: 12 for a `v3f32`.
    pub fn stored_size(&self, ty: Type) -> u64 {
        match self.entry(ty) {
            Some((_, layout)) => layout.size,
            None => (u64::from(ty.bits()) * u64::from(ty.lanes())).div_ceil(8),
        }
    }

    /// The alignment of this type in bytes.
    pub fn align(&self, ty: Type) -> u64 {
        match self.entry(ty) {
            Some((_, layout)) => layout.align,
            None if ty.is_vector() => self.size(ty),
            None => self.size(ty).clamp(1, 8),
        }
    }

    /// How many fields, elements or lanes a type has.
    pub fn member_count(&self, ty: Type) -> u64 {
        match self.aggregate(ty) {
            Some(Aggregate::Array { length, .. }) => *length,
            Some(Aggregate::Struct { fields, .. }) => fields.len() as u64,
            None => u64::from(ty.lanes()),
        }
    }

    /// The type and byte offset of a field, an element or a lane.
    pub fn member(&self, ty: Type, index: u64) -> Option<(Type, u64)> {
        let element = match self.entry(ty) {
            _ if index >= self.member_count(ty) => return None,
            Some((Aggregate::Struct { fields, .. }, layout)) => {
                return Some((fields[index as usize], layout.offsets[index as usize]));
            }
            Some((Aggregate::Array { element, .. }, _)) => *element,
            None => ty.element(),
        };
        Some((element, self.size(element).saturating_mul(index)))
    }

    /// The type as text, with one level of an aggregate spelled out.
    pub fn describe(&self, ty: Type) -> String {
        match self.aggregate(ty) {
            Some(Aggregate::Array { element, length }) => format!("[{length} x {element}]"),
            Some(Aggregate::Struct { fields, .. }) => {
                format!("{{{}}}", fields.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
            }
            None => ty.to_string(),
        }
    }
}
