//! Passes values out of regions, so that every use sees its definition.
//!
//! In a graph, a definition only has to dominate its uses. In a tree it must also lie in a region around
//! them, so the value becomes a result of each statement in between, as in loop-closed SSA form:
//!
//! ```text
//! go = if a { x = f(); true } else { false }      go, x' = if a { true, f() } else { false, undef }
//! if go { use(x) }                                if go { use(x') }
//! ```

use rustc_hash::FxHashMap;

use super::YIELDS;
use crate::error::{Error, Result};
use crate::ir::{Node, Op, Outline, RegionId, Statement, Structured, Type, Value};

/// Makes results of the values that are used after their region has ended. A lane must have run a
/// definition before it uses it, and in the last round of any loop that ends between the two.
pub fn pass_out(code: &mut Structured) -> Result<()> {
    let outline = Outline::new(code);
    let order = outline.order.clone();
    let mut scope = Scope {
        code,
        outline,
        results: FxHashMap::default(),
        undefined: FxHashMap::default(),
        yields: 0,
    };
    for region in order {
        for index in 0..scope.code[region].body.len() {
            scope.statement(region, index)?;
        }
        scope.each(region, |code, nth| code[region].yields.get_mut(nth))?;
    }
    Ok(())
}

struct Scope<'a> {
    code: &'a mut Structured,
    outline: Outline,
    /// The result that carries a value out of its own region.
    results: FxHashMap<Value, Value>,
    undefined: FxHashMap<Type, Value>,
    yields: usize,
}

impl Scope<'_> {
    fn statement(&mut self, region: RegionId, index: usize) -> Result<()> {
        let is_visible = |&arg: &Value| self.outline.contains(self.outline.scope_of(arg), region);
        if let Statement::Node(value) = self.code[region].body[index]
            && self.code.nodes[value].args.iter().all(is_visible)
        {
            return Ok(());
        }
        if let Statement::Loop(repeated) = &self.code[region].body[index] {
            self.each(repeated.body, |code, nth| match &mut code[region].body[index] {
                Statement::Loop(repeated) => match nth.checked_sub(1) {
                    None => Some(&mut repeated.repeat),
                    Some(nth) => repeated.exits.get_mut(nth),
                },
                _ => None,
            })?;
        }
        self.each(region, |code, nth| match &mut code.regions[region.0 as usize].body[index] {
            Statement::Node(value) => code.nodes[*value].args.get_mut(nth),
            Statement::Select(select) => (nth == 0).then_some(&mut select.selector),
            Statement::Loop(repeated) => repeated.inits.get_mut(nth),
        })
    }

    /// Makes a list of uses visible in a region. The list is looked up anew each time, since passing
    /// a value out changes the function.
    fn each(
        &mut self,
        region: RegionId,
        uses: impl Fn(&mut Structured, usize) -> Option<&mut Value>,
    ) -> Result<()> {
        let mut nth = 0;
        while let Some(&mut value) = uses(self.code, nth) {
            let visible = self.visible(value, region)?;
            if let Some(used) = uses(self.code, nth) {
                *used = visible;
            }
            nth += 1;
        }
        Ok(())
    }

    fn visible(&mut self, mut value: Value, region: RegionId) -> Result<Value> {
        while !self.outline.contains(self.outline.scope_of(value), region) {
            value = match self.results.get(&value) {
                Some(&result) => result,
                None => self.add_result(value)?,
            };
        }
        Ok(value)
    }

    fn add_result(&mut self, value: Value) -> Result<Value> {
        let (inner, ty) = (self.outline.scope_of(value), self.code.nodes[value].ty);
        let lost = || Error::internal("a value is used outside the function");
        let (outer, index) = self.outline.owner(inner).ok_or_else(lost)?;
        let nodes = &mut self.code.nodes;
        // A flag is combined with others in lanes that never set it.
        let unset =
            if ty.is_bool() { Node::constant(ty, 0) } else { Node::new(Op::UNDEF, ty, &[]) };
        let unset = *self.undefined.entry(ty).or_insert_with(|| nodes.add(unset));
        let result = nodes.param(ty);
        self.outline.define(result, outer);
        self.results.insert(value, result);
        let arms = match &mut self.code[outer].body[index] {
            Statement::Select(select) => {
                select.results.push(result);
                select.arms.clone()
            }
            Statement::Loop(repeated) => {
                repeated.exits.push(value);
                repeated.results.push(result);
                Vec::new()
            }
            Statement::Node(_) => return Err(lost()),
        };
        self.yields += arms.len().max(1);
        YIELDS.check(self.yields)?;
        for arm in arms {
            self.code[arm].yields.push(if arm == inner { value } else { unset });
        }
        Ok(result)
    }
}
