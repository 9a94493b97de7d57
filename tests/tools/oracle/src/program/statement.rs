//! The work inside a block. No statement can give poison or touch memory outside the thread's slices:
//! a pointer register is always 0, 8, 16 or 24 bytes into one, and an access stays within 32 of that.

use super::{BOOKKEEPING, BOOL, FLOATS, LONG, SPACES, Type, Value, WORD, Writer};

const INTEGER_PREDICATES: [&str; 10] =
    ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];
const FLOAT_PREDICATES: [&str; 10] =
    ["oeq", "one", "olt", "ole", "ogt", "une", "ult", "uge", "ord", "uno"];

/// Intrinsics of any integer type, with their count of operands. 0 stands for one and a `false`.
const LLVM_INTRINSICS: [(&str, usize); 15] = [
    ("smin", 2),
    ("smax", 2),
    ("umin", 2),
    ("umax", 2),
    ("sadd.sat", 2),
    ("uadd.sat", 2),
    ("ssub.sat", 2),
    ("usub.sat", 2),
    ("fshl", 3),
    ("fshr", 3),
    ("ctpop", 1),
    ("bitreverse", 1),
    ("abs", 0),
    ("ctlz", 0),
    ("cttz", 0),
];
const AIR_INTRINSICS: [(&str, usize); 6] =
    [("mul_hi", 2), ("hadd", 2), ("rhadd", 2), ("abs_diff", 2), ("mad_sat", 3), ("clamp", 3)];

impl Type {
    /// As the names of intrinsics spell it.
    fn suffix(self) -> String {
        match self {
            Type::Int(1, bits) => format!("i{bits}"),
            Type::Int(lanes, bits) => format!("v{lanes}i{bits}"),
            Type::Float(_, suffix) => suffix.into(),
            Type::Pointer(space) => format!("p{space}"),
        }
    }

    pub(super) fn constant(self, number: i64) -> Value {
        let name = match self {
            Type::Int(1, bits) => (number << (64 - bits) >> (64 - bits)).to_string(),
            Type::Int(lanes, bits) => format!(
                "<{}>",
                vec![Type::Int(1, bits).constant(number).to_string(); lanes].join(", ")
            ),
            _ => unreachable!("only integers have constants"),
        };
        Value { ty: self, name }
    }
}

impl Writer {
    fn binary(&mut self, operation: &str, a: &Value, b: &Value) -> Value {
        self.emit(a.ty, format!("{operation} {a}, {}", b.name))
    }

    fn call(&mut self, result: Option<Type>, name: &str, operands: &[Value]) -> Value {
        let list =
            |show: fn(&Value) -> String| operands.iter().map(show).collect::<Vec<_>>().join(", ");
        let returned = result.map_or("void".into(), |ty| ty.to_string());
        self.declarations.insert(format!(
            "declare {returned} @{name}({})",
            list(|operand| operand.ty.to_string())
        ));
        let call = format!("call {returned} @{name}({})", list(Value::to_string));
        match result {
            Some(ty) => self.emit(ty, call),
            None => {
                self.lines.push(call);
                operands[0].clone()
            }
        }
    }

    /// Any number as any other type of number, keeping as much of it as fits.
    pub(super) fn cast(&mut self, value: &Value, to: Type) -> Value {
        let sign = self.pick(&["s", "u"]);
        match (value.ty, to) {
            (from, to) if from == to => value.clone(),
            (Type::Int(1, from), Type::Int(1, bits)) => {
                let operation = if bits < from {
                    "trunc"
                } else if sign == "s" {
                    "sext"
                } else {
                    "zext"
                };
                self.emit(to, format!("{operation} {value} to {to}"))
            }
            (Type::Int(lanes @ 2.., bits), _) => {
                let mut digest = LONG.constant(1);
                for lane in 0..lanes {
                    let part = self
                        .emit(Type::Int(1, bits), format!("extractelement {value}, i32 {lane}"));
                    let (part, scaled) =
                        (self.cast(&part, LONG), self.binary("mul", &digest, &LONG.constant(8191)));
                    digest = self.binary("add", &scaled, &part);
                }
                self.cast(&digest, to)
            }
            (_, Type::Int(lanes @ 2.., bits)) => {
                let wide = self.cast(value, LONG);
                (0..lanes).fold(Value { ty: to, name: "poison".into() }, |vector, lane| {
                    let part = self.binary("lshr", &wide, &LONG.constant(5 * lane as i64));
                    let part = self.cast(&part, Type::Int(1, bits));
                    self.emit(to, format!("insertelement {vector}, {part}, i32 {lane}"))
                })
            }
            (Type::Float(_, from), Type::Float(_, suffix)) => self.call(
                Some(to),
                &format!("air.convert.f.{suffix}.f.{from}"),
                std::slice::from_ref(value),
            ),
            (Type::Float(_, from), _) => {
                let whole = Type::Int(1, self.pick(&[8, 16, 32, 64]));
                let name = format!("air.convert.{sign}.{}.f.{from}", whole.suffix());
                let converted = self.call(Some(whole), &name, std::slice::from_ref(value));
                self.cast(&converted, to)
            }
            _ => {
                let whole = Type::Int(1, self.pick(&[8, 8, 16, 32, 64]));
                let operand = self.cast(value, whole);
                self.call(
                    Some(to),
                    &format!("air.convert.f.{}.{sign}.{}", to.suffix(), whole.suffix()),
                    &[operand],
                )
            }
        }
    }

    /// The index of a register that holds a number.
    fn number(&mut self) -> usize {
        self.rng.usize(BOOKKEEPING..self.registers.len() - SPACES.len())
    }

    /// Some register as this type, or now and then a constant.
    pub(super) fn operand(&mut self, ty: Type) -> Value {
        if matches!(ty, Type::Int(..)) && self.rng.u8(..5) == 0 {
            let (random, power) = (self.rng.i64(..), 1 << self.rng.u32(..63));
            return ty.constant(self.pick(&[0, 1, -1, 2, 3, 8, 255, power, power - 1, random]));
        }
        let index = self.number();
        self.cast(&self.registers[index].clone(), ty)
    }

    fn condition(&mut self) -> Value {
        let index = self.rng.usize(BOOKKEEPING..self.registers.len());
        let register = self.registers[index].clone();
        let (operation, a, b) = match register.ty {
            Type::Pointer(space) => ("icmp eq".into(), register, self.fresh_pointer(space)),
            Type::Float(..) => (
                format!("fcmp {}", self.pick(&FLOAT_PREDICATES)),
                self.operand(register.ty),
                register,
            ),
            Type::Int(_, bits) => {
                let ty = Type::Int(1, bits);
                (
                    format!("icmp {}", self.pick(&INTEGER_PREDICATES)),
                    self.cast(&register, ty),
                    self.operand(ty),
                )
            }
        };
        self.emit(BOOL, format!("{operation} {a}, {}", b.name))
    }

    /// `base` plus an index from 0 to `count - 1`, in steps of a type. `count` is a power of two.
    fn step(&mut self, base: &Value, element: Type, count: i64) -> Value {
        let width = self.pick(&[WORD, LONG]);
        let index = if self.rng.bool() {
            width.constant(self.rng.i64(..) & (count - 1))
        } else {
            let any = self.operand(width);
            self.binary("and", &any, &width.constant(count - 1))
        };
        self.emit(base.ty, format!("getelementptr inbounds {element}, {base}, {index}"))
    }

    pub(super) fn fresh_pointer(&mut self, space: usize) -> Value {
        let name = self.pick(match space {
            0 => &["%first", "%second"],
            1 => &["%left", "%right"],
            _ => &["%shared", "%shared"],
        });
        self.step(&Value { ty: Type::Pointer(space), name: name.into() }, LONG, 4)
    }

    /// The index of a register that holds a pointer.
    fn pointer(&mut self) -> usize {
        self.registers.len() - 1 - self.rng.usize(..SPACES.len())
    }

    /// An address for a value of some size, that value's type, and the alignment.
    fn place(&mut self) -> (Value, Type, usize) {
        let (lanes, bits) = self.pick(&[
            (1, 8),
            (1, 16),
            (1, 32),
            (1, 64),
            (2, 8),
            (4, 8),
            (2, 16),
            (3, 16),
            (3, 32),
            (4, 32),
            (1, 24),
            (1, 48),
        ]);
        let unit = if bits % 24 == 0 { 8 } else { bits };
        let index = self.pointer();
        (
            self.step(&self.registers[index].clone(), Type::Int(1, unit), 128 / unit as i64),
            Type::Int(lanes, bits),
            unit / 8,
        )
    }

    pub(super) fn statement(&mut self) {
        match self.rng.u8(..12) {
            0 | 1 => {
                let (at, ty, alignment) = self.place();
                let value = self.operand(ty);
                self.lines.push(format!("store {value}, {at}, align {alignment}"));
            }
            2 | 3 => {
                let index = self.pointer();
                let old = self.registers[index].clone();
                let Type::Pointer(space) = old.ty else {
                    unreachable!("the last registers are pointers")
                };
                let new = self.fresh_pointer(space);
                self.registers[index] = if self.rng.bool() { new } else { self.select(&new, &old) };
            }
            4 if self.rng.bool() => self.copy(),
            _ => {
                let index = self.number();
                let old = self.registers[index].clone();
                self.registers[index] = match old.ty {
                    Type::Int(lanes, bits) => {
                        // The old value stays mixed in, or registers would soon all be zero.
                        let new = self.integer(&old, lanes, bits);
                        let mix = self.pick(&["add", "xor", "sub"]);
                        if self.rng.u8(..6) == 0 { new } else { self.binary(mix, &old, &new) }
                    }
                    _ => self.float(&old),
                };
            }
        }
    }

    fn select(&mut self, a: &Value, b: &Value) -> Value {
        let condition = self.condition();
        self.emit(a.ty, format!("select {condition}, {a}, {b}"))
    }

    /// A `memmove` or a `memset`, whose length may be known only at run time.
    fn copy(&mut self) {
        let (to, from) = (self.place().0, self.place().0);
        let any = self.operand(LONG);
        let length = if self.rng.bool() {
            LONG.constant(self.rng.i64(0..=16))
        } else {
            self.binary("and", &any, &LONG.constant(15))
        };
        let (name, source) = if self.rng.bool() {
            (format!("llvm.memmove.{}.{}.i64", to.ty.suffix(), from.ty.suffix()), from)
        } else {
            (format!("llvm.memset.{}.i64", to.ty.suffix()), self.operand(Type::Int(1, 8)))
        };
        self.call(None, &name, &[to, source, length, BOOL.constant(0)]);
    }

    fn float(&mut self, old: &Value) -> Value {
        let ty = self.pick(&FLOATS);
        let (a, b) = (self.cast(old, ty), self.operand(ty));
        let result = match self.pick(&["fadd", "fsub", "fmul", "fdiv", "frem", "select"]) {
            "select" => self.select(&a, &b),
            operation => self.binary(operation, &a, &b),
        };
        self.cast(&result, old.ty)
    }

    fn integer(&mut self, old: &Value, lanes: usize, bits: usize) -> Value {
        let ty = old.ty;
        let (a, b) = (self.operand(ty), self.operand(ty));
        match self.rng.u8(..10) {
            0 | 1 => {
                let (at, loaded, alignment) = self.place();
                let value = self.emit(loaded, format!("load {loaded}, {at}, align {alignment}"));
                self.cast(&value, ty)
            }
            2 => self.select(&a, &b),
            3 if bits > 2 => {
                let count = self.binary("urem", &b, &ty.constant(bits as i64));
                let operation = self.pick(&["shl", "lshr", "ashr"]);
                self.binary(operation, &a, &count)
            }
            4 if bits > 2 => {
                // Never 0, and never -1.
                let cleared = self.binary("and", &b, &ty.constant(!2));
                let (divisor, operation) = (
                    self.binary("or", &cleared, &ty.constant(1)),
                    self.pick(&["udiv", "sdiv", "urem", "srem"]),
                );
                self.binary(operation, &a, &divisor)
            }
            5 | 6 if bits > 1 => self.intrinsic([a, b, old.clone()], bits),
            7 if lanes > 1 => {
                let mask: Vec<_> =
                    (0..lanes).map(|_| format!("i32 {}", self.rng.usize(..2 * lanes))).collect();
                self.emit(
                    ty,
                    format!("shufflevector {a}, {old}, <{lanes} x i32> <{}>", mask.join(", ")),
                )
            }
            8 if lanes > 1 => {
                let (any, part) = (self.operand(WORD), self.operand(Type::Int(1, bits)));
                let lane = self.binary("urem", &any, &WORD.constant(lanes as i64));
                self.emit(ty, format!("insertelement {a}, {part}, {lane}"))
            }
            _ => {
                let operation = self.pick(&["add", "sub", "mul", "and", "or", "xor"]);
                self.binary(operation, &a, &b)
            }
        }
    }

    fn intrinsic(&mut self, operands: [Value; 3], bits: usize) -> Value {
        let ty = operands[0].ty;
        if bits >= 8 && bits.is_power_of_two() && self.rng.u8(..3) == 0 {
            let ((name, count), sign) = (self.pick(&AIR_INTRINSICS), self.pick(&["s", "u"]));
            return self.call(
                Some(ty),
                &format!("air.{name}.{sign}.{}", ty.suffix()),
                &operands[..count],
            );
        }
        let (name, count) = self.pick(&LLVM_INTRINSICS);
        let flagged = [operands[0].clone(), BOOL.constant(0)];
        self.call(
            Some(ty),
            &format!("llvm.{name}.{}", ty.suffix()),
            if count == 0 { &flagged } else { &operands[..count] },
        )
    }
}
