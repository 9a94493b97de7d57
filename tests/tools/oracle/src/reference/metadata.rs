//! What a module's metadata says about its kernel.

use super::llvm::{Module, Value};

/// Where the value of one of the kernel's parameters comes from.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// `buffer`, or the name of a built-in.
    pub kind: String,
    pub slot: u32,
    /// It exists only if the byte in this global is not zero after the constructors.
    pub condition: Option<usize>,
    pub in_threadgroup: bool,
}

pub struct Metadata {
    pub entry: Value,
    pub parameters: Vec<Parameter>,
    /// The index of each function constant, and the number of its global.
    pub constants: Vec<(u32, usize)>,
}

impl Metadata {
    /// `globals` gives globals their numbers.
    pub fn read(module: &Module, globals: &[Value]) -> Result<Metadata, String> {
        let number = |global: Value| globals.iter().position(|&known| known == global);
        let kernel = module.metadata(c"air.kernel").first().ok_or("it is not a kernel")?.operands();
        let entry = kernel[0];
        let parameter = |(node, param): (Value, Value)| {
            let fields = node.operands();
            let after = |key: &str| {
                let found = fields.iter().position(|field| field.as_text().as_deref() == Some(key));
                found.map(|at| fields[at + 1])
            };
            let condition =
                after("air.function_constant").and_then(|node| number(node.operands()[0]));
            let kind =
                fields[if condition.is_some() { 3 } else { 1 }].as_text().unwrap_or_default();
            let slot = after("air.location_index").map_or(Some(0), Value::as_integer);
            Ok(Parameter {
                kind: kind.trim_start_matches("air.").to_owned(),
                slot: slot.ok_or("a function constant chooses a slot")? as u32,
                condition,
                in_threadgroup: param.ty().is_pointer() && param.ty().space() == 3,
            })
        };
        let parameters = kernel[2].operands().into_iter().zip(entry.params()).map(parameter);
        let constants = module.metadata(c"air.function_constants").into_iter().filter_map(|node| {
            let fields = node.operands();
            Some((fields[3].as_integer()? as u32, number(fields[0])?))
        });
        Ok(Metadata {
            entry,
            parameters: parameters.collect::<Result<_, String>>()?,
            constants: constants.collect(),
        })
    }
}
