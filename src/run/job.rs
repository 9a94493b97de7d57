//! The owner of the Vulkan objects of one launch or one scene, and of its commands.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use ash::prelude::VkResult;
use ash::vk;

use super::device::{Device, Logical};
use super::{Doing, validation};
use crate::error::Result;

/// One of ash's `destroy_*` and `free_*` methods.
type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);

type Cleanup = Box<dyn FnOnce(&ash::Device)>;

/// Commands are recorded into one buffer, which [`Job::submit`] runs to the end.
pub struct Job<'d> {
    pub device: &'d Device,
    pub commands: vk::CommandBuffer,
    logical: Arc<Logical>,
    fence: vk::Fence,
    cleanups: RefCell<Vec<Cleanup>>,
}

impl<'d> Job<'d> {
    /// Starts recording, on a device with just these features and extensions.
    pub fn new(device: &'d Device, enabled: BTreeSet<String>) -> Result<Job<'d>> {
        let mut job = Job {
            device,
            commands: vk::CommandBuffer::null(),
            logical: device.logical(enabled)?,
            fence: vk::Fence::null(),
            cleanups: RefCell::default(),
        };
        let pool = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(device.family);
        // SAFETY: each description is complete, and the job destroys what it makes.
        unsafe {
            let pool = job.vk().create_command_pool(&pool, None);
            let pool = job.own(pool, ash::Device::destroy_command_pool, "create a command pool")?;
            let info =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            job.commands = job.vk().allocate_command_buffers(&info).doing("allocate commands")?[0];
            let fence = job.vk().create_fence(&Default::default(), None);
            job.fence = job.own(fence, ash::Device::destroy_fence, "create a fence")?;
        }
        job.begin()?;
        Ok(job)
    }

    pub fn vk(&self) -> &ash::Device {
        &self.logical.raw
    }

    /// Whether a feature is enabled.
    pub fn has(&self, feature: &str) -> bool {
        self.logical.enabled.contains(feature)
    }

    /// Keeps a new object until the job ends.
    pub fn own<T: Copy + 'static>(
        &self,
        made: VkResult<T>,
        destroy: Destroy<T>,
        step: &str,
    ) -> Result<T> {
        let object = made.doing(step)?;
        // SAFETY: this runs once, after the job's last submission has ended.
        let cleanup = move |device: &ash::Device| unsafe { destroy(device, object, None) };
        self.cleanups.borrow_mut().push(Box::new(cleanup));
        Ok(object)
    }

    /// Keeps the one pipeline that a call made.
    pub fn own_pipeline(
        &self,
        made: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
    ) -> Result<vk::Pipeline> {
        let made = made.map(|pipelines| pipelines[0]).map_err(|(_, result)| result);
        self.own(made, ash::Device::destroy_pipeline, "build the pipeline")
    }

    pub fn shader_module(&self, words: &[u32]) -> Result<vk::ShaderModule> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the driver trusts the module, as it does any application's.
        let made = unsafe { self.vk().create_shader_module(&info, None) };
        self.own(made, ash::Device::destroy_shader_module, "create a shader module")
    }

    /// Allocates memory of the first type that has the first of `choices` that any type has.
    pub fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        choices: &[vk::MemoryPropertyFlags],
    ) -> Result<vk::DeviceMemory> {
        let types = self.device.memory.memory_types_as_slice();
        let with = |&flags| {
            (0..).zip(types).find(|(index, ty)| {
                needs.memory_type_bits >> index & 1 == 1 && ty.property_flags.contains(flags)
            })
        };
        let Some((index, ty)) = choices.iter().find_map(with) else {
            return self.device.lacks("a suitable type of memory");
        };
        if needs.size > self.device.memory.memory_heaps[ty.heap_index as usize].size {
            return self.device.lacks(format!("{} bytes of memory", needs.size));
        }
        let mut addressed =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let mut info =
            vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        if self.has("bufferDeviceAddress") {
            info = info.push_next(&mut addressed);
        }
        // SAFETY: the type and the size are the device's own.
        let made = unsafe { self.vk().allocate_memory(&info, None) };
        self.own(made, ash::Device::free_memory, "allocate memory")
    }

    /// Makes everything recorded so far visible to everything after it, and to the host.
    pub fn barrier(&self) {
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let any = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
            .dst_access_mask(any | vk::AccessFlags::HOST_READ);
        let (after, flags) = (all | vk::PipelineStageFlags::HOST, vk::DependencyFlags::empty());
        // SAFETY: the buffer is recording, outside a render pass.
        unsafe {
            self.vk().cmd_pipeline_barrier(self.commands, all, after, flags, &[barrier], &[], &[]);
        }
    }

    /// Runs what was recorded, waits for it, and starts recording again.
    pub fn submit(&self) -> Result<()> {
        self.barrier();
        validation::check()?;
        let (commands, fences) = ([self.commands], [self.fence]);
        // SAFETY: the lock keeps other threads off the queue, and the fence is unsignalled.
        unsafe {
            self.vk().end_command_buffer(self.commands).doing("record commands")?;
            let queue = self.logical.queue.lock().unwrap_or_else(PoisonError::into_inner);
            let submit = vk::SubmitInfo::default().command_buffers(&commands);
            self.vk().queue_submit(*queue, &[submit], self.fence).doing("submit commands")?;
            drop(queue);
            self.vk().wait_for_fences(&fences, true, u64::MAX).doing("run the commands")?;
            self.vk().reset_fences(&fences).doing("reset a fence")?;
        }
        self.begin()
    }

    fn begin(&self) -> Result<()> {
        // SAFETY: the buffer is new or has finished, and its pool lets it be reset.
        unsafe { self.vk().begin_command_buffer(self.commands, &Default::default()) }
            .doing("record commands")
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        for cleanup in self.cleanups.take().into_iter().rev() {
            cleanup(self.vk());
        }
    }
}

/// The values of specialization constants, collected from each one's id and bytes.
#[derive(Default)]
pub struct Specialization {
    entries: Vec<vk::SpecializationMapEntry>,
    data: Vec<u8>,
}

impl Specialization {
    pub fn info(&self) -> vk::SpecializationInfo<'_> {
        vk::SpecializationInfo::default().map_entries(&self.entries).data(&self.data)
    }
}

impl<B: AsRef<[u8]>> FromIterator<(u32, B)> for Specialization {
    fn from_iter<I: IntoIterator<Item = (u32, B)>>(constants: I) -> Specialization {
        let mut all = Specialization::default();
        for (constant_id, bytes) in constants {
            let (offset, size) = (all.data.len() as u32, bytes.as_ref().len());
            all.entries.push(vk::SpecializationMapEntry { constant_id, offset, size });
            all.data.extend_from_slice(bytes.as_ref());
        }
        all
    }
}
