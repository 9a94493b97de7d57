//! Function constants, and the constructors that derive other globals from them.
//!
//! A required constant that the caller left out makes its global unknown, and with it every global
//! that a constructor derives from it. That is an error only once something asks for such a global.

mod contents;
mod machine;

use std::collections::BTreeMap;

pub use contents::{Chunk, Datum, read};

use super::limits::{self, Work};
use crate::air::{Entry, FunctionConstant};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::ir::{Function, Global, Kind, Module, Op, Type};
use crate::options::{ConstantType, ConstantValue, MissingConstants};
use crate::rewrite::Folder;

/// The address space that only constructors write.
const CONSTANT_SPACE: u16 = 2;

/// What the function constants decided.
#[derive(Clone, Debug, Default)]
pub struct Constants {
    /// For the global of each function constant, whether the caller set it.
    defined: BTreeMap<u32, bool>,
    /// For each global whose contents are not known, the error that using it is.
    unknown: BTreeMap<u32, Error>,
}

/// Sets the function constants and runs the constructors, so that globals hold their final bytes.
pub fn constants(module: &mut Module, entry: &Entry, cx: Context<'_>) -> Result<Constants> {
    let mut constants = Constants::default();
    for global in &mut module.globals {
        global.pointers.sort_unstable_by_key(|pointer| pointer.at);
    }
    for constant in &entry.constants {
        constants.set(&mut module.globals[constant.global as usize], constant, cx)?;
    }
    let mut folder = Folder::new(cx, entry.stage);
    let (mut work, mut steps) = (Work::new(limits::STEPS), Work::new(limits::CONSTRUCTOR_STEPS));
    for constructor in std::mem::take(&mut module.constructors) {
        let function = super::flatten(module, constructor, &constants, &mut folder, &mut work, cx)?;
        machine::run(&function, module, &mut constants.unknown, &mut folder, &mut steps, cx)?;
    }
    for global in module.globals.iter_mut().filter(|global| global.space == CONSTANT_SPACE) {
        global.constant = true;
    }
    Ok(constants)
}

impl Constants {
    fn set(
        &mut self,
        global: &mut Global,
        constant: &FunctionConstant,
        cx: Context<'_>,
    ) -> Result<()> {
        let FunctionConstant { name, index, .. } = constant;
        let given = cx.options.constant(*index, name);
        let bytes = given.map(|value| encode(value, global.ty, constant)).transpose()?;
        (global.bytes, global.constant) = (Some(bytes.unwrap_or_default()), true);
        self.defined.insert(constant.global, given.is_some());
        let strict = cx.options.missing_constants == MissingConstants::Error;
        if given.is_none() && constant.required && strict {
            let ty = &constant.type_name;
            let message =
                format!("function constant {index} (`{ty} {name}`) is used and has no value");
            let help = format!("pass `--constant {index}=VALUE`, or `--missing-constants zero`");
            let error = Error::invalid("missing-constant", message).with_help(help);
            self.unknown.insert(constant.global, error);
        }
        Ok(())
    }

    /// The integer that a predicate or slot global holds after the constructors.
    pub fn value(&self, module: &Module, global: u32) -> Result<u64> {
        self.require(global)?;
        let bytes = module.globals[global as usize].bytes.as_deref().unwrap_or_default();
        Ok(bytes.iter().take(8).rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Whether the argument or output with this predicate global exists.
    pub fn enabled(&self, module: &Module, predicate: u32) -> Result<bool> {
        Ok(self.value(module, predicate)? != 0)
    }

    fn require(&self, global: u32) -> Result<()> {
        self.unknown.get(&global).cloned().map_or(Ok(()), Err)
    }

    pub(super) fn is_known(&self, global: u32) -> bool {
        !self.unknown.contains_key(&global)
    }

    /// Whether the caller set the function constant with this global, if it is one.
    pub(super) fn is_defined(&self, global: u32) -> Option<bool> {
        self.defined.get(&global).copied()
    }

    /// Refuses a flat function that can still reach an unknown global.
    pub(super) fn check_uses(&self, module: &Module, function: &Function) -> Result<()> {
        if self.unknown.is_empty() {
            return Ok(());
        }
        let used = function.nodes.0.iter().rev().filter(|node| node.op == Op::GLOBAL);
        let mut todo: Vec<u32> = used.map(|node| node.imm as u32).collect();
        let mut seen = vec![false; module.globals.len()];
        while let Some(global) = todo.pop() {
            if !std::mem::replace(&mut seen[global as usize], true) {
                self.require(global)?;
                todo.extend(module.globals[global as usize].pointers.iter().map(|to| to.global));
            }
        }
        Ok(())
    }
}

/// The bytes of a value for a constant whose global has the type `ty`.
fn encode(value: &ConstantValue, ty: Type, constant: &FunctionConstant) -> Result<Vec<u8>> {
    let FunctionConstant { name, index, type_name, .. } = constant;
    let wrong = |why: &str| {
        let message = format!("cannot set function constant {index} (`{type_name} {name}`): {why}");
        Error::invalid("constant", message)
    };
    let lane = match (ty.kind(), ty.bits()) {
        (Kind::Bool, _) => ConstantType::Bool,
        (Kind::Int, 8) if type_name.starts_with("bool") => ConstantType::Bool,
        (Kind::Int, bits @ (8 | 16 | 32 | 64)) => ConstantType::Int(bits),
        (Kind::Float, 16) => ConstantType::Half,
        (Kind::Float, 32) => ConstantType::Float,
        (Kind::Float, 64) => ConstantType::Double,
        (Kind::BFloat, _) => ConstantType::Bfloat,
        _ => return Err(wrong("it is not a scalar or a vector")),
    };
    let bytes = value.bytes(lane, ty.lanes() as usize).map_err(|error| wrong(error.message()))?;
    if !ty.is_bool() {
        return Ok(bytes);
    }
    let pack = |lanes: &[u8]| lanes.iter().rfold(0, |bits, &lane| bits << 1 | u8::from(lane != 0));
    Ok(bytes.chunks(8).map(pack).collect())
}
