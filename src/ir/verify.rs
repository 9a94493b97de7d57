//! Checks that a function is well formed: every use is dominated by its definition, and every
//! operand, edge and result has the type that it must have. Runs in release builds too.

use super::{
    Dominators, Exit, Function, Module, Node, Nodes, Op, OpTable, RegionId, Statement, Structured,
    Type, Types, Value, map_short,
};

/// What is wrong, for the caller to blame on the input or on a pass.
pub type Verdict = Result<(), String>;

fn require(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

fn same_types(nodes: &Nodes, a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| nodes[a].ty == nodes[b].ty)
}

/// Checks the reachable blocks of a function of `module`.
pub fn function(function: &Function, module: &Module, rules: &dyn OpTable) -> Verdict {
    const NOWHERE: (u32, u32) = (u32::MAX, 0);
    let nodes = &function.nodes;
    let dominators = Dominators::new(function);
    let mut defined = vec![NOWHERE; nodes.count()];
    for &id in dominators.order() {
        for (position, value) in (0..).zip(function[id].params.iter().chain(&function[id].body)) {
            let before = std::mem::replace(&mut defined[value.index()], (id.0, position));
            require(before == NOWHERE, || format!("%{} is defined twice", value.0))?;
        }
    }
    for &id in dominators.order() {
        let block = &function[id];
        let available = |value: Value, position: u32| {
            let holds = match defined.get(value.index()) {
                None => false,
                Some(&NOWHERE) => nodes[value].is_leaf(),
                Some(&(definer, at)) if definer == id.0 => at < position,
                Some(&(definer, _)) => dominators.dominates(super::BlockId(definer), id),
            };
            require(holds, || {
                format!("%{} is used in b{} where it may not be defined", value.0, id.0)
            })
        };
        for (position, &value) in (block.params.len() as u32..).zip(&block.body) {
            let node = &nodes[value];
            node.args.iter().try_for_each(|&arg| available(arg, position))?;
            require(well_typed(node, nodes, module), || {
                mistyped(value, nodes, &module.types, rules)
            })?;
        }
        block.exit.operand().into_iter().try_for_each(|value| available(value, u32::MAX))?;
        for edge in block.exit.edges() {
            edge.args.iter().try_for_each(|&arg| available(arg, u32::MAX))?;
            let fits = edge.to != Function::ENTRY
                && same_types(nodes, &edge.args, &function[edge.to].params);
            require(fits, || format!("the edge from b{} does not fit b{}", id.0, edge.to.0))?;
        }
        let operand = block.exit.operand().map_or(Type::VOID, |value| nodes[value].ty);
        let fits = match &block.exit {
            Exit::Branch { .. } => operand == Type::BOOL,
            Exit::Switch { cases, edges, .. } => {
                is_integer(operand) && !operand.is_vector() && edges.len() == cases.len() + 1
            }
            Exit::Return(_) => operand == function.result,
            Exit::Jump(_) | Exit::Unreachable => true,
        };
        require(fits, || format!("b{} cannot end on a value of type {operand}", id.0))?;
    }
    Ok(())
}

fn mistyped(value: Value, nodes: &Nodes, types: &Types, rules: &dyn OpTable) -> String {
    let node = &nodes[value];
    let operands: Vec<_> = node.args.iter().map(|&arg| types.describe(nodes[arg].ty)).collect();
    let (name, result) = (rules.name(node.op), types.describe(node.ty));
    format!("%{} is ill-typed: {name}({}) -> {result}", value.0, operands.join(", "))
}

fn is_integer(ty: Type) -> bool {
    ty.is_int() || ty.is_bool()
}

/// Checks the core ops. The others are checked against their signatures when rules make them.
fn well_typed(node: &Node, nodes: &Nodes, module: &Module) -> bool {
    if !node.op.is_core() {
        return true;
    }
    let args = map_short(&node.args, |arg| nodes[arg].ty);
    let (ty, types) = (node.ty, &module.types);
    let callee = || module.functions.get(node.imm.function()?.index());
    let address = |ty: Type| ty.is_pointer() && !ty.is_vector();
    let index = |ty: Type| is_integer(ty) && !ty.is_vector();
    let member = |whole: Type, at: Value| match nodes.as_constant(at) {
        Some(at) if whole.is_aggregate() => types.member(whole, at).map(|(member, _)| member),
        _ => (!whole.is_aggregate()).then_some(whole.element()),
    };
    match (node.op, &args[..]) {
        (Op::CALL, _) if node.imm.routine().is_some() => {
            let routine = node.imm.routine().and_then(|id| module.routines.get(id.index()));
            routine.is_some_and(|routine| routine.params == args[..] && routine.result == ty)
        }
        (Op::CALL, _) => callee().is_some_and(|callee| {
            // A call of an intrinsic is matched by its own types, which rules check.
            callee.blocks.is_empty() || callee.params == args[..] && callee.result == ty
        }),
        (Op::REFUSE, _) => true,
        (Op::COPY, &[a]) => a == ty,
        (Op::DEFINED, &[a]) => address(a) && ty == Type::BOOL,
        (Op::ALLOCA, [] | [_]) => address(ty) && args.iter().all(|&count| index(count)),
        (Op::GEP | Op::PTR_ADD, [base, steps @ ..]) => {
            base.is_pointer() && ty.is_pointer() && steps.iter().all(|&step| is_integer(step))
        }
        (Op::LOAD, &[from]) => address(from) && ty != Type::VOID,
        (Op::STORE, &[to, value]) => address(to) && value != Type::VOID,
        (Op::MEMCPY, &[to, from, bytes]) => address(to) && address(from) && index(bytes),
        (Op::MEMSET, &[to, byte, bytes]) => address(to) && byte == Type::I8 && index(bytes),
        (Op::BUILD, _) => {
            types.member_count(ty) == args.len() as u64
                && (0..)
                    .zip(&args)
                    .all(|(at, &arg)| types.member(ty, at).is_some_and(|(member, _)| member == arg))
        }
        (Op::EXTRACT, &[whole, at]) => index(at) && member(whole, node.args[1]) == Some(ty),
        (Op::INSERT, &[whole, part, at]) => {
            index(at) && whole == ty && member(whole, node.args[2]) == Some(part)
        }
        (Op::SHUFFLE, [a, b, lanes @ ..]) => {
            a == b
                && !a.is_aggregate()
                && a.element() == ty.element()
                && lanes.len() == ty.lanes() as usize
        }
        (Op::SELECT, &[c, a, b]) => {
            a == ty && b == ty && (c == Type::BOOL || c == Type::BOOL.with_lanes(ty.lanes()))
        }
        (_, &[a, b]) if node.op.is_integer_binary() => a == ty && b == ty && is_integer(ty),
        (_, &[a, b]) if node.op.is_float_binary() => a == ty && b == ty && ty.is_float(),
        (Op::FNEG, &[a]) => a == ty && ty.is_float(),
        (_, &[a, b]) if node.op.is_comparison() => {
            let comparable = if node.op.is_integer_comparison() {
                is_integer(a) || a.is_pointer()
            } else {
                a.is_float()
            };
            a == b && comparable && ty == Type::BOOL.with_lanes(a.lanes())
        }
        (Op::BITCAST, &[a]) => {
            a.is_pointer() == ty.is_pointer()
                && ty.bits() > 0
                && a.bits() * a.lanes() == ty.bits() * ty.lanes()
        }
        (op, &[a]) if op.is_cast() => a.lanes() == ty.lanes() && converts(op, a, ty),
        _ => false,
    }
}

fn converts(op: Op, from: Type, to: Type) -> bool {
    match op {
        Op::TRUNC => is_integer(from) && is_integer(to) && from.bits() > to.bits(),
        Op::ZEXT | Op::SEXT => is_integer(from) && is_integer(to) && from.bits() < to.bits(),
        Op::FPTRUNC | Op::FPEXT => from.is_float() && to.is_float(),
        Op::FPTOUI | Op::FPTOSI => from.is_float() && is_integer(to),
        Op::UITOFP | Op::SITOFP => is_integer(from) && to.is_float(),
        Op::PTRTOINT => from.is_pointer() && is_integer(to),
        _ => is_integer(from) && to.is_pointer(),
    }
}

/// Checks that each value of a structured function is used only where it is visible, and that each
/// region yields what its statement takes.
pub fn structured(function: &Structured) -> Verdict {
    enum Task<'a> {
        Enter(RegionId, &'a [Value]),
        Statements(&'a [Statement]),
        Nested(&'a Statement),
        Use(&'a [Value]),
        Leave,
        Define(&'a [Value]),
    }
    let nodes = &function.nodes;
    let mut visible: Vec<bool> = nodes.0.iter().map(Node::is_leaf).collect();
    let (mut defined, mut marks) = (Vec::new(), Vec::new());
    let mut todo = vec![Task::Enter(Structured::ROOT, &[])];
    for routine in &function.routines {
        todo.extend([Task::Leave, Task::Enter(routine.body, &routine.params)]);
    }
    while let Some(step) = todo.pop() {
        match step {
            Task::Enter(region, params) => {
                marks.push(defined.len());
                todo.push(Task::Use(&function[region].yields));
                todo.push(Task::Statements(&function[region].body));
                todo.push(Task::Define(params));
            }
            Task::Leave => {
                for value in defined.drain(marks.pop().unwrap_or(0)..) {
                    visible[Value::index(value)] = false;
                }
            }
            Task::Use(values) => all_visible(values, &visible)?,
            Task::Define(values) => {
                defined.extend(values);
                values.iter().for_each(|value| visible[value.index()] = true);
            }
            Task::Statements(mut statements) => {
                while let Some((first, rest)) = statements.split_first() {
                    let Statement::Node(value) = *first else {
                        todo.extend([Task::Statements(rest), Task::Nested(first)]);
                        break;
                    };
                    all_visible(&nodes[value].args, &visible)?;
                    defined.push(value);
                    visible[value.index()] = true;
                    statements = rest;
                }
            }
            Task::Nested(Statement::Node(_)) => {}
            Task::Nested(Statement::Select(select)) => {
                let arms = if nodes[select.selector].ty == Type::BOOL {
                    2
                } else {
                    select.cases.len() + 1
                };
                let fits =
                    |&arm: &RegionId| same_types(nodes, &function[arm].yields, &select.results);
                require(select.arms.len() == arms && select.arms.iter().all(fits), || {
                    format!("the arms of the selection on %{} do not fit it", select.selector.0)
                })?;
                todo.push(Task::Define(&select.results));
                todo.extend(
                    select.arms.iter().flat_map(|&arm| [Task::Leave, Task::Enter(arm, &[])]),
                );
                todo.push(Task::Use(std::slice::from_ref(&select.selector)));
            }
            Task::Nested(Statement::Loop(each)) => {
                let fits = same_types(nodes, &each.inits, &each.params)
                    && same_types(nodes, &function[each.body].yields, &each.params)
                    && same_types(nodes, &each.exits, &each.results)
                    && nodes[each.repeat].ty == Type::BOOL;
                require(fits, || {
                    format!("the loop on %{} has values that do not fit it", each.repeat.0)
                })?;
                todo.extend([Task::Define(&each.results), Task::Leave, Task::Use(&each.exits)]);
                todo.push(Task::Use(std::slice::from_ref(&each.repeat)));
                todo.extend([Task::Enter(each.body, &each.params), Task::Use(&each.inits)]);
            }
        }
    }
    Ok(())
}

#[inline]
fn all_visible(values: &[Value], visible: &[bool]) -> Verdict {
    match values.iter().find(|value| !visible[value.index()]) {
        Some(value) => Err(format!("%{} is used where it is not visible", value.0)),
        None => Ok(()),
    }
}
