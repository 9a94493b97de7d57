//! Binds an entry point's arguments and results to the variables of a Vulkan shader.
//!
//! [`bind`] appends a `main` without parameters, which makes each argument, calls the entry and hands
//! on each output. Resources are variables. Built-ins and stage variables are calls of `input.KIND` and
//! `output.KIND`, which rules lower, so this module knows none of them by name.

mod fetch;
mod heap;
mod imageblock;
mod implicit;
mod layouts;
mod members;
mod mesh;
mod metal;
mod patch;
mod ports;
mod resources;
mod samplers;
mod signature;
mod slots;
mod state;
mod varyings;

use std::collections::{BTreeMap, BTreeSet};

pub use heap::{HeapType, mark_texture_types};
pub use implicit::{define_default_log, number_texts, resolve_implicit};
pub use layouts::layouts;
pub use members::describe_members;
pub use patch::define_control_point_function;
pub use signature::describe;
pub use slots::Slots;
pub use varyings::runs_per_sample;

use crate::air::{self, Argument, Entry, Number};
use crate::context::Context;
use crate::error::{Error, ErrorCode, Limit, Result};
use crate::ir::{
    Constants, Exit, Function, FunctionId, Module, Node, Op, Type, Value, Variable, VariableId,
};
use crate::reflection::{
    Dependencies, FunctionConstant, LinkedFunction, Mesh, Patch, Stage, StageVariable,
};

const VARIABLES: Limit = Limit { what: "resources of one function", max: 1 << 13 };

/// What later stages need to know of an entry point.
#[derive(Clone, Debug)]
pub struct Interface {
    /// The function's name.
    pub name: String,
    /// Its stage.
    pub stage: Stage,
    /// The function that `bind` wrote.
    pub main: FunctionId,
    /// The variables that `main` names. Later passes take them and add their own.
    pub variables: Vec<Variable>,
    /// The files that `emit.line` refers to by number.
    pub source_files: Vec<std::sync::Arc<str>>,
    /// Its function constants.
    pub function_constants: Vec<FunctionConstant>,
    /// The functions that a table can hold.
    pub functions: Vec<LinkedFunction>,
    /// The pointers and handles of its argument buffers, with the variable of each.
    pub members: Vec<(VariableId, crate::reflection::Member)>,
    /// The pipeline state that it reads.
    pub depends_on: Dependencies,
    /// The most threads that it allows in a threadgroup.
    pub max_threads: Option<u32>,
    /// The name of each `[[threadgroup(n)]]`.
    pub threadgroup_names: BTreeMap<u32, String>,
    /// Whether it was compiled with fast math.
    pub fast_math: bool,
    /// Whether its position must be the same in every shader that computes it the same way.
    pub invariant: bool,
    /// How many clip distances it writes.
    pub clip_distances: u32,
    /// The variables in a raster order group.
    pub ordered: BTreeSet<VariableId>,
    /// What a mesh function puts out.
    pub mesh: Option<Mesh>,
    /// The size of the payload, if it has one.
    pub payload_bytes: Option<u32>,
    /// The patches of a post-tessellation vertex function.
    pub patch: Option<Patch>,
    /// The bytes that it needs for each pixel of an explicit imageblock.
    pub imageblock_bytes: Option<u32>,
    /// The resources that no argument stands for.
    pub implicit: implicit::Implicit,
}

impl Interface {
    /// The value of `fact interface.NAME` in rules.
    pub fn fact(&self, name: &str) -> Option<i64> {
        Some(match name {
            "invariant" => self.invariant.into(),
            "clip_distances" => self.clip_distances.into(),
            "max_vertices" => self.mesh.map_or(0, |it| it.max_vertices).into(),
            "max_primitives" => self.mesh.map_or(0, |it| it.max_primitives).into(),
            "is_quad" => self.patch.is_some_and(|it| it.is_quad).into(),
            "control_points" => self.patch.map_or(0, |it| it.control_points).into(),
            _ => return stage_fact(self.stage, name),
        })
    }

    /// How many values a stage variable has, if it has one for each vertex or primitive.
    pub fn port_length(&self, port: &StageVariable, is_output: bool) -> Option<u32> {
        match self.stage {
            Stage::Fragment => port.per_vertex.then_some(3),
            Stage::Mesh => self
                .mesh
                .map(|it| if port.per_primitive { it.max_primitives } else { it.max_vertices }),
            Stage::TessellationEvaluation if is_output => None,
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                self.patch.map(|it| it.control_points)
            }
            Stage::Vertex | Stage::Kernel | Stage::Object => None,
        }
    }
}

/// The value of a `fact interface.NAME` that the stage alone decides, and that is known from the start.
pub fn stage_fact(stage: Stage, name: &str) -> Option<i64> {
    match name {
        "controls_patches" => Some((stage == Stage::TessellationControl).into()),
        "evaluates_patches" => Some((stage == Stage::TessellationEvaluation).into()),
        _ => None,
    }
}

/// Makes the shader's variables, and appends `main` to the module.
pub fn bind(
    module: &mut Module,
    entry: &Entry,
    constants: &Constants,
    cx: Context<'_>,
) -> Result<Interface> {
    bind_stage(module, entry, stage_of(entry)?, constants, cx)
}

/// The same for any of the stages that [`stage_of`] and [`stages_before`] give.
pub fn bind_stage(
    module: &mut Module,
    entry: &Entry,
    stage: Stage,
    constants: &Constants,
    cx: Context<'_>,
) -> Result<Interface> {
    let interface = Interface {
        name: entry.name.clone(),
        stage,
        main: entry.function,
        variables: VariableId::all().map_while(|id| cx.rules.resource(id)).collect(),
        function_constants: signature::function_constants(entry),
        source_files: Vec::new(),
        functions: entry.linked.clone(),
        members: Vec::new(),
        depends_on: Dependencies::default(),
        max_threads: entry.max_threads,
        threadgroup_names: BTreeMap::new(),
        fast_math: entry.options.iter().any(|option| option == "fast_math_enable"),
        invariant: false,
        clip_distances: 0,
        ordered: BTreeSet::new(),
        mesh: None,
        payload_bytes: None,
        patch: patch::shape(entry, &cx.options.pipeline.tessellation)?,
        imageblock_bytes: imageblock::record_bytes(entry)?,
        implicit: BTreeMap::new(),
    };
    let mut main = Function::new("main", Vec::new(), Type::VOID);
    main.add_block();
    main[Function::ENTRY].exit = Exit::Return(None);
    let mut binder = Binder {
        module,
        constants,
        cx,
        interface,
        main,
        varyings: Default::default(),
        endings: Vec::new(),
        mesh_grid: None,
        carried: Vec::new(),
    };
    match (stage, binder.interface.patch) {
        (Stage::Vertex, Some(_)) => binder.write_patch_vertex(entry)?,
        (Stage::TessellationControl, Some(patch)) => binder.write_patch_control(entry, patch)?,
        _ => binder.write_main(entry)?,
    }
    binder.add_implicit(entry)?;
    let Binder { module, mut interface, main, .. } = binder;
    interface.main = FunctionId::push(&mut module.functions, main);
    Ok(interface)
}

/// The stage of an entry point that m2v translates, or the refusal that names another.
pub fn stage_of(entry: &Entry) -> Result<Stage> {
    let what = match entry.stage {
        air::Stage::Vertex if entry.patch.is_some() => return Ok(Stage::TessellationEvaluation),
        air::Stage::Vertex => return Ok(Stage::Vertex),
        air::Stage::Fragment => return Ok(Stage::Fragment),
        air::Stage::Kernel | air::Stage::Intersection => return Ok(Stage::Kernel),
        air::Stage::Mesh => return Ok(Stage::Mesh),
        air::Stage::Object => return Ok(Stage::Object),
        air::Stage::Visible => "visible functions",
        air::Stage::Plain => "functions that are not entry points",
    };
    Err(Error::unsupported(ErrorCode::Stage, format!("{what} are not supported")))
}

/// The stages that Vulkan needs before this one, and that Metal has no function for.
pub fn stages_before(stage: Stage) -> &'static [Stage] {
    if stage == Stage::TessellationEvaluation {
        &[Stage::Vertex, Stage::TessellationControl]
    } else {
        &[]
    }
}

/// Writes `main`.
struct Binder<'a> {
    module: &'a mut Module,
    constants: &'a Constants,
    cx: Context<'a>,
    interface: Interface,
    main: Function,
    varyings: varyings::Locations,
    endings: Vec<mesh::Ending>,
    /// In an object function, where the grid of mesh threadgroups lies.
    mesh_grid: Option<Value>,
    /// In a post-tessellation function, what the control shader hands on, each with its input.
    carried: Vec<(Argument, Value)>,
}

impl Binder<'_> {
    fn write_main(&mut self, entry: &Entry) -> Result<()> {
        let callee = &self.module.functions[entry.function];
        let (params, result) = (callee.params.clone(), callee.result);
        if params.len() != entry.inputs.len() {
            return Err(Error::invalid(
                ErrorCode::Metadata,
                "the metadata does not describe each parameter",
            ));
        }
        self.check_member_paths()?;
        self.constexpr_samplers(&entry.samplers)?;
        if entry.air_version[0] < 2 {
            self.inline_samplers()?;
        }
        if entry.early_fragment_tests && self.interface.stage == Stage::Fragment {
            self.call("input.early_fragment_tests".into(), Type::VOID, &[]);
        }
        if self.interface.stage == Stage::Object {
            self.start_object();
        } else if self.interface.patch.is_some() {
            self.start_patch(entry)?;
        }
        let mut args = Vec::with_capacity(params.len());
        for (input, ty) in entry.inputs.iter().zip(params) {
            self.cx.proceed()?;
            VARIABLES.check(self.interface.variables.len())?;
            let value = if self.is_enabled(input)? { self.argument(input, ty)? } else { None };
            args.push(value.unwrap_or_else(|| self.main.nodes.constant(ty, 0)));
        }
        if self.cx.target.sm5 && self.interface.stage == Stage::Fragment {
            self.interface.depends_on.all_varyings = true;
            self.other_varyings()?;
        }
        let returned = self.append(Node::new(Op::CALL, result, &args).with_imm(entry.function));
        for (name, operands) in std::mem::take(&mut self.endings) {
            self.call(name, Type::VOID, &operands);
        }
        if self.interface.stage == Stage::Mesh && self.interface.mesh.is_none() {
            return Err(Error::invalid(ErrorCode::Metadata, "a mesh function has no mesh"));
        }
        self.outputs(&entry.outputs, returned)
    }

    /// The value of an argument, or `None` if it is zero.
    fn argument(&mut self, input: &Argument, ty: Type) -> Result<Option<Value>> {
        self.record_stage_state(input);
        match input.kind.as_str() {
            "fragment_input" => self.varying_input(input, ty),
            "mesh" => self.mesh(input, ty).map(Some),
            _ if input.unused => Ok(None),
            "payload" => self.payload(input, ty).map(Some),
            "mesh_grid_properties" => match self.mesh_grid {
                Some(grid) => self.as_handle(input, grid, ty).map(Some),
                None => Err(malformed(input, "is not in an object function")),
            },
            "patch_control_point_input" => self.control_points(input, ty).map(Some),
            kind if self.interface.patch.is_some()
                && (kind == "instance_id" || patch::is_per_patch(input)) =>
            {
                Ok(self.patch_input(input, ty))
            }
            "imageblock_data" => self.read_imageblock(input, ty).map(Some),
            // A tensor's handle is a buffer that `rules/tensor/descriptor.m2v` lays out.
            "buffer" | "indirect_buffer" | "visible_function_table" | "tensor" => {
                self.buffer(input, ty)
            }
            "texture" | "sampler" => self.handles(input, ty),
            "vertex_input" => self.attribute(input, ty).map(Some),
            "render_target" => self.color_input(input, ty),
            // So are these, by `rules/rays/structures.m2v`. A host tells them by their type's name.
            "instance_acceleration_structure"
            | "primitive_acceleration_structure"
            | "intersection_function_table" => {
                let is_plain = [&*input.kind, "acceleration_structure"]
                    .iter()
                    .any(|start| input.type_name.starts_with(start));
                let type_name = if is_plain { &input.type_name } else { &input.kind };
                self.buffer(&Argument { type_name: type_name.clone(), ..input.clone() }, ty)
            }
            "stage_in" => self.fetched(input, ty),
            "stage_in_grid_origin" | "stage_in_grid_size" => {
                self.fetched_region(input, ty).map(Some)
            }
            _ => Ok(Some(self.call(ports::intrinsic_name("input", input), ty, &[]))),
        }
    }

    /// Whether function constants leave an argument or an output in. One that is never used needs no
    /// value for them.
    fn is_enabled(&self, argument: &Argument) -> Result<bool> {
        let enabled =
            argument.condition.map_or(Ok(true), |it| self.constants.enabled(self.module, it));
        if argument.unused { Ok(enabled.unwrap_or(false)) } else { enabled }
    }

    fn number(&self, number: Option<Number>) -> Result<Option<u32>> {
        Ok(match number {
            Some(Number::Global(global)) => Some(self.constants.value(self.module, global)? as u32),
            Some(Number::Literal(value)) => Some(value),
            None => None,
        })
    }

    /// The first of `count` indices of an argument, all below `limit`.
    fn location(&self, argument: &Argument, count: u32, limit: u32) -> Result<u32> {
        let location = self.number(argument.location)?;
        location.filter(|first| first.saturating_add(count) <= limit).ok_or_else(|| {
            malformed(argument, &format!("has no index below Metal's limit of {limit}"))
        })
    }

    fn append(&mut self, node: Node) -> Value {
        self.main.append(Function::ENTRY, node)
    }

    fn call(&mut self, name: String, result: Type, args: &[Value]) -> Value {
        let call = self.module.call_intrinsic(name, result, &self.main.nodes, args);
        self.append(call)
    }

    fn add_variable(&mut self, variable: Variable) -> VariableId {
        VariableId::push(&mut self.interface.variables, variable)
    }

    fn leaf(&mut self, variable: VariableId, ty: Type) -> Value {
        self.main.nodes.add(Node::variable(ty, variable))
    }
}

/// The error for metadata that cannot be right.
fn malformed(argument: &Argument, how: &str) -> Error {
    let (kind, name) = (argument.kind.escape_debug(), argument.name.escape_debug());
    Error::invalid(ErrorCode::Metadata, format!("the {kind} `{name}` {how}"))
}
