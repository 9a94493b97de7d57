//! Checks an instruction before it is written, and asks for what it needs.
//!
//! SPIR-V's grammar says how its operands are laid out, and the `constraint` declarations of the rules
//! say which types and constants they may have. Both see only types and constants, so each distinct
//! call is checked once.

use rspirv::grammar::{
    GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, LogicalOperand, OperandKind, ext_inst_table,
};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use spirv::StorageClass;

use super::grammar::{self, Word};
use super::input::EmitInput;
use super::needs::{Needs, What};
use super::ops::Encoding;
use super::pointer::Pointers;
use crate::error::Result;
use crate::ir::{Node, Op, Type, Value, map_short};
use crate::rewrite::Argument;
use crate::rules::declared::{Declaration, Subject};
use crate::rules::program::Operand;

type Arguments = SmallVec<[Argument; 4]>;

/// What has been checked so far.
pub struct Admitted {
    /// By op: whether all of its calls are alike to the checks, and one has passed.
    always: Vec<bool>,
    /// The other calls: each op with its result type, its mask of named operands and its operands.
    calls: FxHashSet<(Op, Type, u32, Arguments)>,
}

impl Admitted {
    pub fn new(ops: usize) -> Admitted {
        Admitted { always: vec![false; ops], calls: FxHashSet::default() }
    }

    #[inline]
    pub fn admit(
        &mut self,
        input: &EmitInput,
        pointers: &Pointers,
        needs: &mut Needs,
        encoding: Encoding,
        node: &Node,
    ) -> Result<()> {
        if self.always[usize::from(node.op.0)] {
            return Ok(());
        }
        let arguments = map_short(&node.args, |arg| argument(input, pointers, arg));
        let call = (node.op, node.ty, node.imm.mask(), arguments);
        if !self.calls.contains(&call) {
            self.check_call(input, needs, encoding, node, &call.3)?;
            self.calls.insert(call);
        }
        Ok(())
    }

    fn check_call(
        &mut self,
        input: &EmitInput,
        needs: &mut Needs,
        encoding: Encoding,
        node: &Node,
        arguments: &[Argument],
    ) -> Result<()> {
        let rules = input.cx.rules;
        let declared = rules.operands_of(node.op).iter();
        let present = declared.filter(|it| it.mask == 0 || it.mask & node.imm.mask() != 0);
        let given: SmallVec<[_; 8]> = present.zip(arguments.iter().copied()).collect();
        let (subject, entry) = match encoding {
            Encoding::Spirv(op) if grammar::is_structural(op) => {
                return Err(input.misused(node, "shapes the module, so no rule may write it"));
            }
            Encoding::Spirv(op) => {
                let it = INSTRUCTION_TABLE.get(op);
                let gives = it.operands.iter().any(|operand| operand.kind == OperandKind::IdResult);
                if gives == (node.ty == Type::VOID) {
                    let how =
                        if gives { "has a result in SPIR-V" } else { "has no result in SPIR-V" };
                    return Err(input.misused(node, how));
                }
                (
                    Subject::Instruction(op as u32),
                    Some((it.operands, it.capabilities, it.extensions)),
                )
            }
            Encoding::Glsl(number) => {
                let it = GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(number);
                (Subject::Glsl(number), it.map(|it| (it.operands, it.capabilities, it.extensions)))
            }
            Encoding::Extended(set, number) => {
                let it = ext_inst_table(rules.str(set)).and_then(|it| it.lookup_opcode(number));
                (Subject::Op(node.op.0), it.map(|it| (it.operands, it.capabilities, it.extensions)))
            }
            Encoding::Own(_) | Encoding::Other => (Subject::Op(node.op.0), None),
        };
        let enumerants = match entry {
            Some((operands, ..)) => check_grammar(input, node, operands, &given)?,
            None => Vec::new(),
        };
        let (mut is_constrained, what) = (false, What("", rules.op_name(node.op)));
        for constraint in rules.all_about(subject) {
            let arguments = bind(input, constraint, &given, node.ty);
            needs.meet(constraint, &arguments, what)?;
            is_constrained = true;
        }
        for enumerant in &enumerants {
            needs.enumerant(enumerant)?;
        }
        if let Some((_, capabilities, extensions)) = entry {
            needs.any_of(capabilities, extensions)?;
        }
        let is_plain = rules.operands_of(node.op).iter().all(|it| !it.optional && !it.literal);
        self.always[usize::from(node.op.0)] = is_plain && !is_constrained && enumerants.is_empty();
        Ok(())
    }
}

fn argument(input: &EmitInput, pointers: &Pointers, value: Value) -> Argument {
    let node = input.node(value);
    match node.ty {
        Type::VOID => Argument::Absent,
        ty if ty.is_pointer() => match pointers.get(&value) {
            Some(pointer) => Argument::Pointer(pointer.class as u32, pointer.pointee),
            None => Argument::Pointer(StorageClass::UniformConstant as u32, Type::VOID),
        },
        ty if node.op == Op::CONST => Argument::Splat(ty, node.imm.bits()),
        ty if ty.is_vector() && input.is_constant(value) => Argument::Vector(ty),
        ty => Argument::Value(ty),
    }
}

fn check_grammar(
    input: &EmitInput,
    node: &Node,
    operands: &[LogicalOperand],
    given: &[(&Operand, Argument)],
) -> Result<Vec<rspirv::dr::Operand>> {
    let mut words = SmallVec::<[Word; 8]>::new();
    let first_named = given.iter().position(|(declared, _)| declared.mask != 0);
    for (at, &(declared, argument)) in given.iter().enumerate() {
        words.extend((first_named == Some(at)).then(|| Word::Literal(node.imm.mask())));
        words.push(match argument {
            Argument::Splat(_, bits) if declared.literal => Word::Literal(bits as u32),
            _ if declared.literal => return Err(input.misused(node, "takes a constant")),
            Argument::Splat(Type::I32 | Type::S32, bits) => Word::Id(Some(bits as u32)),
            _ => Word::Id(None),
        });
    }
    grammar::check(operands, &words).map_err(|how| input.misused(node, &how))
}

/// The arguments of a constraint. A parameter with a capital takes the named operand that it
/// spells, such as `Lod`. The others take the plain operands in order, and the result type is last.
fn bind(
    input: &EmitInput,
    constraint: &Declaration,
    given: &[(&Operand, Argument)],
    ty: Type,
) -> Arguments {
    let rules = input.cx.rules;
    let mut plain = given.iter().filter(|(declared, _)| declared.mask == 0).map(|it| it.1);
    let fill = |name: &str| {
        if !name.starts_with(char::is_uppercase) {
            return plain.next().unwrap_or(Argument::Absent);
        }
        let mut named = given.iter().filter(|it| rules.str(it.0.name) == name).map(|it| it.1);
        match (named.next(), named.next()) {
            (Some(a), Some(b)) => Argument::Pair(type_of(a), type_of(b)),
            (only, _) => only.unwrap_or(Argument::Absent),
        }
    };
    rules.params_of(constraint).map(fill).chain([Argument::Type(ty)]).collect()
}

fn type_of(argument: Argument) -> Type {
    match argument {
        Argument::Value(ty) | Argument::Splat(ty, _) | Argument::Vector(ty) => ty,
        _ => Type::VOID,
    }
}
