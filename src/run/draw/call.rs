//! One draw call: its pipeline, its vertices and its indices.

use std::collections::BTreeSet;

use ash::vk;

use super::pass::Surface;
use super::scene::{Attribute, Draw, Pass};
use super::stage::Module;
use super::state::{Blend, Primitive};
use super::{Loader, Resources, geometry};
use crate::error::Result;
use crate::options::Pipeline;
use crate::reflection::{Component, Stage, Topology};
use crate::run::bind::{Interface, Layout, Values};
use crate::run::device::Device;
use crate::run::files::Element;
use crate::run::invalid;
use crate::run::job::Job;
use crate::vulkan::sampler::compare_op;
use crate::vulkan::stage::{ShaderStage, Specialization};
use crate::vulkan::stage_flags;

/// The quirk of a driver that compiles a fragment shader twice if it overwrites its one attachment:
/// for the edges of a primitive, and for its inside.
const OPAQUE_COMPILES_TWICE: &str = "opaque_compiles_twice";

/// The stages of a draw.
pub struct Modules<'s> {
    draw: &'s Draw,
    /// The stages before the rasterizer, of which there is at least one, or else a tile function.
    geometry: Vec<Module<'s>>,
    fragment: Option<Module<'s>>,
}

impl Loader<'_> {
    pub fn modules<'s>(&self, pass: &Pass, draw: &'s Draw) -> Result<Modules<'s>> {
        let geometry = self.geometry(pass, draw)?;
        let samples = pass.colors.iter().map(|color| Ok(self.texture(&color.texture)?.samples));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        let fragment = draw.fragment.as_ref().map(|spec| {
            self.modules_of(spec, Stage::Fragment, |options| {
                let pipeline = &mut options.pipeline;
                let linked = || Pipeline::after(geometry.last()?.reflection.as_ref()?).varyings;
                pipeline.varyings = pipeline.varyings.take().or_else(linked);
                pipeline.layered |= pass.layers.is_some_and(|layers| layers > 1);
                for (index, &samples) in (0..).zip(&samples) {
                    pipeline.colors.entry(index).or_default().multisampled = samples > 1;
                }
            })
        });
        Ok(Modules { draw, fragment: fragment.transpose()?.and_then(|mut it| it.pop()), geometry })
    }
}

impl Modules<'_> {
    pub fn each(&self) -> impl Iterator<Item = &Module<'_>> {
        self.geometry.iter().chain(&self.fragment)
    }

    /// The function, if this is a tile dispatch and no draw.
    pub fn tile(&self) -> Option<&Module<'_>> {
        self.geometry.first().filter(|_| self.draw.tile.is_some())
    }

    pub fn fetches(&self) -> bool {
        self.each().any(Module::fetches)
    }

    /// Whether to write colours by the logic operation that copies. It changes none, and makes a
    /// draw not count as opaque.
    fn copies_by_logic(&self, device: &Device, colors: usize) -> bool {
        let (draw, target) = (self.draw, device.target());
        let is_opaque = colors == 1 && draw.blend.is_empty() && draw.depth.is_none();
        let is_slow = target.quirks.contains(OPAQUE_COMPILES_TWICE);
        is_opaque && !self.fetches() && is_slow && target.has("logicOp")
    }

    /// The features and extensions that the stages and the fixed state need.
    pub fn needs(&self, device: &Device, colors: usize) -> Result<BTreeSet<String>> {
        let draw = self.draw;
        let has_points = |it: &Module<'_>| {
            it.reflection.iter().any(|it| it.mesh.is_some_and(|it| it.topology == Topology::Point))
        };
        let fixed = [
            ("independentBlend", colors > 1),
            ("dualSrcBlend", draw.blend.iter().any(Blend::is_dual_source)),
            ("logicOp", self.copies_by_logic(device, colors)),
            ("depthClamp", draw.depth.is_some_and(|depth| depth.clamp)),
            ("largePoints", draw.primitive == Primitive::Point || self.each().any(has_points)),
        ];
        let fixed =
            fixed.into_iter().filter(|&(_, needed)| needed).map(|(name, _)| name.to_owned());
        self.each().try_fold(fixed.collect(), |all, module| Ok(&all | &module.needs(device)?))
    }
}

/// A draw that is ready to record.
pub struct Call<'s> {
    draw: &'s Draw,
    interface: Interface,
    layout: Layout,
    pipeline: vk::Pipeline,
    input: VertexInput,
}

/// Each attribute has a binding of its own.
#[derive(Default)]
struct VertexInput {
    bindings: Vec<vk::VertexInputBindingDescription>,
    attributes: Vec<vk::VertexInputAttributeDescription>,
    buffers: Vec<vk::Buffer>,
    offsets: Vec<u64>,
    indices: Option<(vk::Buffer, vk::IndexType)>,
}

impl VertexInput {
    fn new(resources: &Resources<'_>, modules: &Modules<'_>) -> Result<VertexInput> {
        let draw = modules.draw;
        let mut input = VertexInput::default();
        let vertices = match &draw.indices {
            Some(source) => input.add_indices(resources, draw, source)?,
            None => u64::from(draw.first) + u64::from(draw.count()),
        };
        let instances = u64::from(draw.base_instance) + u64::from(draw.instances());
        let read = modules.geometry[0].reflection.iter().flat_map(|reflection| &reflection.inputs);
        if let Some(missing) =
            read.clone().find(|read| !draw.attributes.contains_key(&read.location))
        {
            return invalid(format!(
                "attribute {} (`{}`) was not given",
                missing.location, missing.name
            ));
        }
        for (&location, attribute) in &draw.attributes {
            let as_float =
                read.clone().any(|r| r.location == location && r.component == Component::Float);
            let count = if attribute.per_instance { instances } else { vertices };
            input.add_attribute(resources, location, attribute, count, as_float)?;
        }
        Ok(input)
    }

    /// Returns how many vertices the indices reach.
    fn add_indices(&mut self, resources: &Resources<'_>, draw: &Draw, source: &str) -> Result<u64> {
        let array = resources.loader.buffer(source)?;
        let ty = match array.element {
            Element::U16 => vk::IndexType::UINT16,
            Element::U32 => vk::IndexType::UINT32,
            _ => return invalid("indices are u16 or u32"),
        };
        let used = array.values().skip(draw.first as usize).take(draw.count() as usize);
        let vertices: Vec<_> =
            used.map(|index| index as i64 + i64::from(draw.base_vertex)).collect();
        if vertices.len() < draw.count() as usize || vertices.iter().any(|&vertex| vertex < 0) {
            return invalid("the draw runs past its indices, or one is below zero");
        }
        self.indices = Some((resources.buffer(source)?.raw, ty));
        Ok(vertices.into_iter().max().map_or(0, |last| last as u64 + 1))
    }

    fn add_attribute(
        &mut self,
        resources: &Resources<'_>,
        location: u32,
        attribute: &Attribute,
        count: u64,
        as_float: bool,
    ) -> Result<()> {
        let bound = attribute.bound_as.unwrap_or(attribute.format);
        let (buffer, stride) = (resources.buffer(&attribute.buffer)?, attribute.stride());
        let last = count.saturating_sub(1).saturating_mul(stride.into());
        let end = last.saturating_add(u64::from(attribute.offset) + u64::from(bound.size()));
        if end > buffer.padded_size() {
            let size = buffer.size;
            return invalid(format!(
                "attribute {location} reads {end} bytes of a buffer of {size}"
            ));
        }
        let format = vk::Format::from_raw(bound.vulkan(as_float));
        let device = &resources.job.device;
        let limits = &device.description.limits;
        // SAFETY: the query takes any format.
        let support = unsafe {
            device.instance.raw.get_physical_device_format_properties(device.physical, format)
        };
        if !support.buffer_features.contains(vk::FormatFeatureFlags::VERTEX_BUFFER)
            || location >= limits.max_vertex_input_attributes
            || stride > limits.max_vertex_input_binding_stride
        {
            return device
                .lacks(format!("attribute {location} in {format:?} with stride {stride}"));
        }
        let binding = self.bindings.len() as u32;
        let input_rate = vk::VertexInputRate::from_raw(attribute.per_instance.into());
        self.bindings.push(vk::VertexInputBindingDescription { binding, stride, input_rate });
        self.attributes.push(vk::VertexInputAttributeDescription {
            location,
            binding,
            format,
            offset: 0,
        });
        self.buffers.push(buffer.raw);
        self.offsets.push(attribute.offset.into());
        Ok(())
    }
}

impl<'s> Call<'s> {
    pub fn new(
        resources: &Resources<'_>,
        surface: &Surface,
        modules: &Modules<'s>,
    ) -> Result<Self> {
        let draw = modules.draw;
        let (threads, groups) = draw.grid().unwrap_or_default();
        let counts_indices =
            draw.indices.is_some() && geometry::tessellation(&modules.geometry).is_none();
        let values = Values {
            threads,
            // No threadgroup has more than 1,024 lanes.
            lanes: groups.into_iter().fold(1024, |all: u64, it| all.saturating_mul(it.into())),
            base_vertex: if counts_indices { draw.base_vertex as u32 } else { draw.first },
            base_instance: draw.base_instance,
            samples: surface.samples,
            imageblock: surface.imageblock,
            ..Values::default()
        };
        let mut interface = Interface::default();
        for module in modules.each() {
            module.fill(&mut interface, resources, &surface.colors, &values)?;
        }
        let layout = interface.layout(resources.job)?;
        let input = VertexInput::new(resources, modules)?;
        let mut call = Call { draw, interface, layout, pipeline: vk::Pipeline::null(), input };
        call.pipeline = call.build(resources, surface, modules)?;
        Ok(call)
    }

    fn build(
        &self,
        resources: &Resources<'_>,
        surface: &Surface,
        modules: &Modules<'_>,
    ) -> Result<vk::Pipeline> {
        let (job, draw) = (resources.job, self.draw);
        let constants = modules.each().map(|module| {
            let values = module.spec.specialization.iter();
            values.map(|(&id, source)| Ok((id, resources.loader.buffer(source)?.bytes))).collect()
        });
        let constants = constants.collect::<Result<Vec<Specialization>>>()?;
        let constants: Vec<_> = constants.iter().map(Specialization::info).collect();
        let grouped = modules.each().map(|module| {
            let (spec, device) = (module.spec, &job.device.description);
            let reflection = module.reflection.as_ref().filter(|it| it.threadgroup.is_some());
            reflection
                .map(|it| {
                    ShaderStage::within(
                        it,
                        spec.threadgroup_size(),
                        &spec.threadgroup_memory,
                        device,
                    )
                })
                .transpose()
        });
        let mut grouped = grouped.collect::<Result<Vec<_>>>()?;
        let stages = modules.each().zip(&constants).zip(&mut grouped).map(
            |((module, constants), grouped)| {
                if let Some(stage) = grouped {
                    return Ok(stage.info(job.shader_module(&module.words)?));
                }
                Ok(vk::PipelineShaderStageCreateInfo::default()
                    .stage(stage_flags(module.stage))
                    .module(job.shader_module(&module.words)?)
                    .name(&module.entry)
                    .specialization_info(constants))
            },
        );
        let stages = stages.collect::<Result<Vec<_>>>()?;

        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&self.input.bindings)
            .vertex_attribute_descriptions(&self.input.attributes);
        let tessellation = geometry::tessellation(&modules.geometry);
        let topology =
            tessellation.map_or(draw.primitive.vulkan(), |_| vk::PrimitiveTopology::PATCH_LIST);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
        let tessellation = tessellation.unwrap_or_default();
        let flipped = resources.loader.options.flip_y && modules.geometry[0].reflection.is_some();
        let viewports = [viewport(draw, surface.extent, flipped || draw.y_down)];
        let scissors = [scissor(draw, surface.extent)];
        let viewport = vk::PipelineViewportStateCreateInfo::default()
            .viewports(&viewports)
            .scissors(&scissors);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::from_raw(surface.samples))
            .alpha_to_coverage_enable(draw.alpha_to_coverage);
        let blends = blends(modules, surface.colors.len());
        let mut blend = vk::PipelineColorBlendStateCreateInfo::default()
            .attachments(&blends)
            .blend_constants(draw.blend_color);
        if surface.samples == 1 && modules.copies_by_logic(&job.device, surface.colors.len()) {
            blend = blend.logic_op_enable(true).logic_op(vk::LogicOp::COPY);
        }
        if job.has(super::ORDERED_FETCH) {
            blend.flags =
                vk::PipelineColorBlendStateCreateFlags::RASTERIZATION_ORDER_ATTACHMENT_ACCESS_EXT;
        }
        let (rasterization, depth_stencil) = (rasterization(draw), depth_stencil(draw));
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth_stencil)
            .color_blend_state(&blend)
            .layout(self.layout.raw)
            .render_pass(surface.render_pass);
        // SAFETY: `info` and what it points to live through the call.
        job.own_pipeline(unsafe {
            job.vk().create_graphics_pipelines(vk::PipelineCache::null(), &[info], None)
        })
    }

    /// Records the draw, inside its render pass.
    pub fn record(&self, job: &Job) -> Result<()> {
        let (vk, commands, draw, input) = (job.vk(), job.commands, self.draw, &self.input);
        let point = vk::PipelineBindPoint::GRAPHICS;
        self.interface.bind(job, &self.layout, point)?;
        let (count, instances, base) = (draw.count(), draw.instances(), draw.base_instance);
        // SAFETY: `VertexInput` has checked that every index and attribute lies in its buffer.
        unsafe {
            vk.cmd_bind_pipeline(commands, point, self.pipeline);
            if let Some((_, groups)) = draw.grid() {
                return geometry::draw_meshes(job, groups);
            }
            if !input.buffers.is_empty() {
                vk.cmd_bind_vertex_buffers(commands, 0, &input.buffers, &input.offsets);
            }
            if let Some((buffer, ty)) = input.indices {
                vk.cmd_bind_index_buffer(commands, buffer, 0, ty);
                vk.cmd_draw_indexed(commands, count, instances, draw.first, draw.base_vertex, base);
            } else {
                vk.cmd_draw(commands, count, instances, draw.first, base);
            }
        }
        Ok(())
    }
}

/// Metal's clip space has y up, which a negative height gives in Vulkan.
fn viewport(draw: &Draw, extent: vk::Extent2D, y_down: bool) -> vk::Viewport {
    let whole = [0.0, 0.0, extent.width as f32, extent.height as f32];
    let [x, y, width, height] = draw.viewport.unwrap_or(whole);
    let (y, height) = if y_down { (y, height) } else { (y + height, -height) };
    vk::Viewport { x, y, width, height, min_depth: 0.0, max_depth: 1.0 }
}

fn scissor(draw: &Draw, extent: vk::Extent2D) -> vk::Rect2D {
    let Some([x, y, width, height]) = draw.scissor else { return extent.into() };
    let inside =
        |start: u16, length: u16, end: u32| end.saturating_sub(start.into()).min(length.into());
    let (width, height) = (inside(x, width, extent.width), inside(y, height, extent.height));
    vk::Rect2D {
        offset: vk::Offset2D { x: x.into(), y: y.into() },
        extent: vk::Extent2D { width, height },
    }
}

/// Metal leaves an attachment alone if the function has no output for it; Vulkan would not.
fn blends(modules: &Modules<'_>, colors: usize) -> Vec<vk::PipelineColorBlendAttachmentState> {
    let blend = |index: usize| {
        let written = modules.fragment.as_ref().is_some_and(|fragment| {
            let reflection = fragment.reflection.as_ref();
            reflection.is_none_or(|r| r.outputs.iter().any(|out| out.location as usize == index))
        });
        let state = modules.draw.blend.get(index).copied().unwrap_or_default().vulkan();
        if written { state } else { Default::default() }
    };
    (0..colors).map(blend).collect()
}

fn rasterization(draw: &Draw) -> vk::PipelineRasterizationStateCreateInfo<'static> {
    let depth = draw.depth.unwrap_or_default();
    vk::PipelineRasterizationStateCreateInfo::default()
        .cull_mode(draw.cull.vulkan())
        .front_face(draw.winding.vulkan())
        .depth_clamp_enable(depth.clamp)
        .depth_bias_enable(depth.bias != 0.0 || depth.slope_bias != 0.0)
        .depth_bias_constant_factor(depth.bias)
        .depth_bias_slope_factor(depth.slope_bias)
        .line_width(1.0)
}

fn depth_stencil(draw: &Draw) -> vk::PipelineDepthStencilStateCreateInfo<'static> {
    let (depth, stencil) =
        (draw.depth.unwrap_or_default(), draw.stencil.unwrap_or_default().vulkan());
    vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(draw.depth.is_some())
        .depth_write_enable(depth.write)
        .depth_compare_op(compare_op(depth.compare))
        .stencil_test_enable(draw.stencil.is_some())
        .front(stencil)
        .back(stencil)
}
