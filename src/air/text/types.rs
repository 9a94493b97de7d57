//! Types in text.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::syntax::{Pair, Parts, Rule, count, unquote};
use crate::air::build::{Builder, foreign, ill_formed, integer_type, pointer_type, vector_type};
use crate::air::limits::NESTING;
use crate::error::Result;
use crate::ir::{Aggregate, Type};

/// The named types: each one's definition, and its IR type once it has been used.
#[derive(Default)]
pub struct Types<'a>(FxHashMap<Cow<'a, [u8]>, (Pair<'a>, Option<Type>)>);

impl<'a> Types<'a> {
    pub fn define(&mut self, definition: Pair<'a>) -> Result<()> {
        let mut parts = Parts::of(definition);
        let name = parts.need()?;
        match self.0.insert(unquote(&name), (parts.need()?, None)) {
            Some(_) => Err(ill_formed(format!("`{}` is defined twice", name.as_str()))),
            None => Ok(()),
        }
    }

    /// The IR type. Functions and metadata are void.
    pub fn get(&mut self, ty: Pair<'a>, builder: &mut Builder<'_>) -> Result<Type> {
        self.resolve(Parts::of(ty), builder, 0)
    }

    /// The type that a typed pointer points to.
    pub fn pointee(&mut self, pointer: Pair<'a>, builder: &mut Builder<'_>) -> Result<Type> {
        let mut parts = Parts::of(pointer);
        match parts.0.next_back() {
            Some(last) if last.as_rule() == Rule::pointer => self.resolve(parts, builder, 0),
            _ => Err(ill_formed("the type that this pointer points to must be given")),
        }
    }

    /// The result of a call, which is written alone or as part of the callee's type.
    pub fn result(&mut self, ty: Pair<'a>, builder: &mut Builder<'_>) -> Result<Type> {
        let mut parts = Parts::of(ty);
        let mut last = parts.0.clone().rev().map(|part| part.as_rule());
        let suffixes = match (last.next(), last.next()) {
            (Some(Rule::signature), _) => 1,
            (Some(Rule::pointer), Some(Rule::signature)) => 2,
            _ => 0,
        };
        parts.0.by_ref().rev().take(suffixes).for_each(drop);
        self.resolve(parts, builder, 0)
    }

    /// Only the last part matters: a pointer's type says nothing of what it points to.
    fn resolve(
        &mut self,
        mut ty: Parts<'a>,
        builder: &mut Builder<'_>,
        depth: usize,
    ) -> Result<Type> {
        let last = ty.0.next_back().map_or_else(|| ty.need(), Ok)?;
        self.part(last, builder, depth)
    }

    fn part(&mut self, part: Pair<'a>, builder: &mut Builder<'_>, depth: usize) -> Result<Type> {
        NESTING.check(depth)?;
        let (rule, mut parts) = (part.as_rule(), Parts::of(part.clone()));
        match rule {
            Rule::scalar => scalar(part.as_str()),
            Rule::pointer | Rule::opaque_pointer => pointer_type(parts.number(Rule::space)?),
            Rule::local => self.named(&part, builder, depth),
            Rule::ty => self.resolve(parts, builder, depth),
            Rule::array | Rule::vector => {
                let length = count(&parts.need()?)?;
                let element = self.part(parts.need()?, builder, depth + 1)?;
                match rule {
                    Rule::vector => vector_type(element, length),
                    _ => builder.aggregate_type(Aggregate::Array { element, length }),
                }
            }
            Rule::structure | Rule::packed | Rule::opaque => {
                let packed = rule == Rule::packed;
                let fields = if packed { Parts::of(parts.need()?) } else { parts };
                let fields = fields.0.map(|field| self.part(field, builder, depth + 1));
                let fields = fields.collect::<Result<_>>()?;
                builder.aggregate_type(Aggregate::Struct { fields, packed })
            }
            _ => Ok(Type::VOID),
        }
    }

    fn named(&mut self, name: &Pair<'a>, builder: &mut Builder<'_>, depth: usize) -> Result<Type> {
        let key = unquote(name);
        let definition = match self.0.get(&key) {
            Some(&(_, Some(ty))) => return Ok(ty),
            Some((definition, None)) => definition.clone(),
            None => return Err(ill_formed(format!("there is no type `{}`", name.as_str()))),
        };
        let ty = self.part(definition.clone(), builder, depth + 1)?;
        self.0.insert(key, (definition, Some(ty)));
        Ok(ty)
    }
}

fn scalar(name: &str) -> Result<Type> {
    match name {
        "void" | "metadata" => Ok(Type::VOID),
        "half" => Ok(Type::F16),
        "bfloat" => Ok(Type::BF16),
        "float" => Ok(Type::F32),
        "double" => Ok(Type::F64),
        _ => match name.strip_prefix('i').and_then(|bits| bits.parse().ok()) {
            Some(bits) => integer_type(bits),
            None => Err(foreign(&format!("the type `{name}`"))),
        },
    }
}
