//! Removes pointers.
//!
//! A pointer becomes an offset into a *root*: a buffer, an array, a handle, null, or the space of
//! device addresses. Where it can have several roots it also carries a tag. Loads and stores become
//! ops on a root and an index, which `rules/memory/` lowers.
//!
//! | Step | File |
//! |---|---|
//! | Copies and fills become loads and stores | `copies` |
//! | Globals and private objects become arrays | `arrays` |
//! | Alignments, roots and upper bounds of pointers | `residue`, `roots`, `members`, `extent` |
//! | Each pointer as a tag and an offset | `pointer`, `offset` |
//! | The elements of arrays, and what the reflection says of buffers | `arrays`, `access` |
//! | Adjacent accesses are gathered, then cut to the views that the target has | `runs`, `view`, `transfer` |
//! | Other ops get one root for each pointer | `operands` |

mod access;
mod arrays;
mod bytes;
mod code;
mod copies;
mod extent;
mod graph;
mod members;
mod offset;
mod operands;
mod pointer;
mod residue;
mod roots;
mod runs;
mod transfer;
mod view;

use crate::context::Context;
use crate::error::{Limit, Result};
use crate::ir::{Function, Module, Op, Variable};

/// Copies and pointers with several roots multiply the size of a function.
const VALUES: Limit = Limit { what: "values after pointers are removed", max: 1 << 21 };

/// Replaces every pointer of a prepared function, adds its arrays to `variables`, and records how
/// it uses each buffer.
pub fn run(
    function: &mut Function,
    module: &Module,
    variables: &mut Vec<Variable>,
    cx: Context,
) -> Result<()> {
    let setting = Setting::new(cx)?;
    let copied = copies::expand(function, variables, &setting)?;
    let mut arrays = arrays::Arrays::declare(function, module, variables)?;

    let graph = graph::Graph::new(function);
    let residues = residue::Residues::find(function, &graph, cx)?;
    let members = members::Members::new(function, &graph, &residues, variables);
    let facts = roots::Facts { function, residues: &residues, members: &members, variables };
    let roots = roots::find(facts, &graph, &arrays, &copied, &setting)?;
    let bounds = extent::Bounds::find(function, &graph, &setting);

    let mut code = code::Code::new(function);
    let known = pointer::Known { roots: &roots, residues: &residues, members: &members, variables };
    let pointers = pointer::resolve(&mut code, &graph, known, &setting)?;
    let accesses = access::Accesses::find(code.function, &graph.order, known, &copied, &setting)?;
    arrays.choose_elements(&accesses, variables, &setting.features)?;

    let mut lowering = transfer::Lowering {
        code,
        pointers: &pointers,
        roots: &roots,
        accesses: &accesses,
        arrays: &arrays,
        variables,
        setting: &setting,
        views: Default::default(),
    };
    for &block in &graph.order {
        cx.proceed()?;
        lowering.rewrite(block)?;
    }
    let transfer::Lowering { code, views, .. } = lowering;
    code.finish(cx.rules);
    accesses.describe_buffers(variables, &bounds, &views);
    Ok(())
}

/// What the rules, the target and the options mean for this pass.
struct Setting<'a> {
    cx: Context<'a>,
    ops: Ops,
    features: view::Features,
    /// Whether the shader checks each access itself.
    guard: bool,
}

impl<'a> Setting<'a> {
    fn new(cx: Context<'a>) -> Result<Setting<'a>> {
        let guard = cx.options.fact("bounds_guard").is_some_and(|value| value != 0);
        Ok(Setting { cx, ops: Ops::find(cx)?, features: view::Features::of(cx.target), guard })
    }
}

/// The ops that this pass reads and writes. `rules/memory/ops.m2v` says what each means.
struct Ops {
    index: Op,
    space: Op,
    coherent_load: Op,
    coherent_store: Op,
    /// The ops whose first operand is AIR's memory flags.
    fences: [Op; 3],
    base: Op,
    within: Op,
    covers: Op,
    load: Op,
    load_constant: Op,
    store: Op,
    store_bits: Op,
    element_of: Op,
}

impl Ops {
    fn find(cx: Context) -> Result<Ops> {
        Ok(Ops {
            index: cx.op("memory.index")?,
            space: cx.op("memory.space")?,
            coherent_load: cx.op("memory.coherent_load")?,
            coherent_store: cx.op("memory.coherent_store")?,
            fences: [
                cx.op("memory.barrier")?,
                cx.op("memory.simd_barrier")?,
                cx.op("memory.fence")?,
            ],
            base: cx.op("memory.base")?,
            within: cx.op("memory.within")?,
            covers: cx.op("memory.covers")?,
            load: cx.op("memory.load")?,
            load_constant: cx.op("memory.load_constant")?,
            store: cx.op("memory.store")?,
            store_bits: cx.op("memory.store_bits")?,
            element_of: cx.op("emit.at")?,
        })
    }
}
