//! Calls of intersection functions. Metal's driver makes them while it traces a ray. Here the shader
//! does, in a loop over the candidates of a ray query, which `rules/rays/intersect.m2v` sketches.
//!
//! A function's arguments are read from a record by `input.hit.KIND`, and its results are written back
//! by `output.hit.KIND`. Rules lower both, so this file knows no built-in by name.

use crate::air::{Argument, Entry, Number, Stage};
use crate::error::{Error, ErrorCode, Limit, Result};
use crate::ir::{
    Aggregate, BlockId, Edge, Exit, Function, FunctionId, Imm, Module, Node, Op, Space, Type, Value,
};

const CALLS: Limit = Limit { what: "arguments in calls of intersection functions", max: 1 << 18 };

/// What `intersector.next` gives when no candidate is left.
const END: u64 = u32::MAX as u64;

/// The size of a hit in `rules/rays/hits.m2v`.
const HIT_BYTES: u32 = 256;

/// Metal's limit.
const BUFFER_SLOTS: u32 = 31;

/// Whether a function is the intrinsic that traces a ray and calls intersection functions.
pub fn is_intersect(function: &Function) -> bool {
    let stem = function.name.strip_prefix("air.").and_then(|name| name.split('.').next());
    function.blocks.is_empty() && matches!(stem, Some("intersect" | "intersect_direct_access"))
}

/// Whether an argument takes a buffer's slot.
fn is_bound(input: &Argument) -> bool {
    input.location.is_some()
}

/// Writes a function that is not in the module yet.
struct Writer<'a> {
    module: &'a mut Module,
    function: Function,
    block: BlockId,
}

impl<'a> Writer<'a> {
    /// Starts the body of a declaration, and gives its parameters.
    fn new(module: &'a mut Module, mut function: Function) -> (Self, Vec<Value>) {
        let block = function.add_block();
        let params = function.params.clone();
        let params = params.into_iter().map(|ty| function.add_param(block, ty)).collect();
        (Writer { module, function, block }, params)
    }

    fn append(&mut self, node: Node) -> Value {
        self.function.append(self.block, node)
    }

    fn integer(&mut self, value: u32) -> Value {
        self.function.nodes.constant(Type::I32, value.into())
    }

    fn intrinsic(&mut self, name: String, result: Type, args: &[Value]) -> Value {
        let call = self.module.call_intrinsic(name, result, &self.function.nodes, args);
        self.append(call)
    }

    /// Ends the block, and goes on in `next`.
    fn leave(&mut self, exit: Exit, next: BlockId) {
        self.function[std::mem::replace(&mut self.block, next)].exit = exit;
    }

    /// Calls an intersection function on a hit. `resource` gives its payload and its buffers.
    fn call(
        &mut self,
        callee: &Entry,
        hit: Value,
        mut resource: impl FnMut(&mut Self, &Argument, Type) -> Value,
    ) -> Result<()> {
        let Function { params, result, .. } = &self.module.functions[callee.function];
        let (params, result) = (params.clone(), *result);
        let mut args = Vec::with_capacity(params.len());
        for (input, ty) in callee.inputs.iter().zip(params) {
            args.push(match input {
                _ if input.unused => self.function.nodes.constant(ty, 0),
                _ if input.kind == "payload" || is_bound(input) => resource(self, input, ty),
                _ => self.intrinsic(format!("input.hit.{}", input.kind), ty, &[hit]),
            });
        }
        let returned = self.append(Node::new(Op::CALL, result, &args).with_imm(callee.function));
        let fields = match self.module.types.aggregate(result) {
            Some(Aggregate::Struct { fields, .. }) => Some(fields.to_vec()),
            _ => None,
        };
        let count = fields.as_ref().map_or(usize::from(result != Type::VOID), Vec::len);
        if count != callee.outputs.len() {
            let name = callee.name.escape_debug();
            let message = format!("the metadata of `{name}` does not describe each output");
            return Err(Error::invalid(ErrorCode::Metadata, message));
        }
        for (index, output) in (0..).zip(&callee.outputs) {
            let value = fields.as_ref().map_or(returned, |fields| {
                let args = [returned, self.integer(index)];
                self.append(Node::new(Op::EXTRACT, fields[index as usize], &args))
            });
            self.intrinsic(format!("output.hit.{}", output.kind), Type::VOID, &[hit, value]);
        }
        Ok(())
    }

    /// The payload of a query, or a buffer of its table.
    fn resource_of(&mut self, query: Value, input: &Argument, ty: Type) -> Value {
        let slot = match input.location {
            None => return self.intrinsic("intersector.payload".into(), ty, &[query]),
            Some(Number::Literal(slot)) => self.integer(slot),
            Some(Number::Global(global)) => {
                let pointer = Type::pointer(self.module.globals[global].space);
                let at = self.function.nodes.add(Node::global(pointer, global));
                self.append(Node::new(Op::LOAD, Type::I32, &[at]).with_imm(Imm::of_align(4)))
            }
        };
        self.intrinsic("intersector.buffer".into(), ty, &[query, slot])
    }
}

/// Gives each `intersect` of the module a body that calls these functions, numbered from 1.
pub fn define_intersects(module: &mut Module, functions: &[Entry]) -> Result<()> {
    let declared = FunctionId::all().zip(&module.functions).filter(|it| is_intersect(it.1));
    let declared: Vec<_> = declared.map(|(id, _)| id).filter(|_| !functions.is_empty()).collect();
    let each: usize = functions.iter().map(|it| 1 + it.inputs.len() + it.outputs.len()).sum();
    CALLS.check(declared.len().saturating_mul(each))?;
    for id in declared {
        let declaration = module.functions[id].clone();
        let (name, result) = (declaration.name.clone(), declaration.result);
        let (mut writer, params) = Writer::new(module, declaration);
        let [search, report, end] = [(); 3].map(|()| writer.function.add_block());
        let arms: Vec<_> = functions.iter().map(|_| writer.function.add_block()).collect();
        let jump = |to| Exit::Jump(Edge::new(to, &[]));

        let query =
            writer.intrinsic(format!("begin.{name}"), Type::pointer(Space::THREAD), &params);
        writer.leave(jump(search), search);
        let selector = writer.intrinsic("intersector.next".into(), Type::I32, &[query]);
        let cases = (1..=arms.len() as u64).chain([END]).collect();
        let edges = arms.iter().chain([&end, &report]).map(|&to| Edge::new(to, &[])).collect();
        writer.leave(Exit::Switch { selector, cases, edges }, report);
        writer.intrinsic("intersector.report".into(), Type::VOID, &[query]);
        writer.leave(jump(search), end);
        let found = writer.intrinsic(format!("end.{name}"), result, &[query]);
        writer.leave(Exit::Return((result != Type::VOID).then_some(found)), end);
        for (callee, arm) in functions.iter().zip(arms) {
            writer.block = arm;
            writer.call(callee, query, |it, input, ty| it.resource_of(query, input, ty))?;
            writer.leave(jump(report), end);
        }
        module.functions[id] = writer.function;
    }
    Ok(())
}

/// Turns an intersection function into a kernel, so that it can be translated and tested by itself.
/// Thread `n` calls it on element `n` of a buffer, which is a hit and then the payload. That buffer
/// takes the first slot that the function leaves free. Any other entry stays as it is.
pub fn wrap_intersection(module: &mut Module, entry: &mut Entry) -> Result<()> {
    if entry.stage != Stage::Intersection {
        return Ok(());
    }
    let is_free =
        |&slot: &u32| entry.inputs.iter().all(|it| it.location != Some(Number::Literal(slot)));
    let slot = (0..BUFFER_SLOTS).find(is_free).unwrap_or(BUFFER_SLOTS);
    let payload = entry.inputs.iter().find(|it| it.kind == "payload");
    let payload_bytes = payload.and_then(|it| it.type_size.or(it.buffer_size)).unwrap_or(0);
    let stride = HIT_BYTES.saturating_add(payload_bytes.div_ceil(16).saturating_mul(16));
    let hits = Argument {
        kind: "buffer".into(),
        name: "hits".into(),
        type_name: "hit".into(),
        location: Some(Number::Literal(slot)),
        space: Some(Space::DEVICE),
        type_size: Some(stride),
        type_align: Some(16),
        ..Argument::default()
    };
    let thread = Argument { kind: "thread_position_in_grid".into(), ..Argument::default() };

    let own = entry.inputs.iter().zip(&module.functions[entry.function].params);
    let own = own.filter(|(input, _)| is_bound(input) && !input.unused);
    let added = [(hits, Type::pointer(Space::DEVICE)), (thread, Type::I32)];
    let (inputs, params): (Vec<_>, Vec<_>) =
        added.into_iter().chain(own.map(|(input, &ty)| (input.clone(), ty))).unzip();

    let (mut writer, params) = Writer::new(module, Function::new(&*entry.name, params, Type::VOID));
    let (device, stride) = (Type::pointer(Space::DEVICE), writer.integer(stride));
    let offset = writer.append(Node::new(Op::MUL, Type::I32, &[params[1], stride]));
    let hit = writer.append(Node::new(Op::PTR_ADD, device, &[params[0], offset]));
    let mut buffers = params[2..].iter().copied();
    writer.call(entry, hit, |writer, input, ty| {
        let bound = if is_bound(input) { buffers.next() } else { None };
        bound.unwrap_or_else(|| {
            let args = [hit, writer.integer(HIT_BYTES)];
            let payload = writer.append(Node::new(Op::PTR_ADD, device, &args));
            writer.append(Node::new(Op::BITCAST, ty, &[payload]))
        })
    })?;
    writer.leave(Exit::Return(None), Function::ENTRY);
    let kernel = writer.function;
    entry.function = FunctionId::push(&mut module.functions, kernel);
    (entry.stage, entry.inputs, entry.outputs) = (Stage::Kernel, inputs, Vec::new());
    Ok(())
}
