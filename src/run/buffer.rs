//! Buffers in the device's own memory, and the staging that fills and reads them.

use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};

use super::Doing;
use super::job::Job;
use crate::error::Result;

/// A buffer on the device.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub raw: vk::Buffer,
    /// The bytes that the caller asked for. The buffer has whole words, and at least one.
    pub size: u64,
    memory: vk::DeviceMemory,
}

impl Buffer {
    /// Its size in whole words, since narrow data may be reached through 32-bit views.
    pub fn padded_size(&self) -> u64 {
        self.size.max(1).next_multiple_of(4)
    }
}

impl Job<'_> {
    fn buffer_in(&self, size: u64, usage: Usage, memory: &[Memory]) -> Result<Buffer> {
        let mut buffer = Buffer { raw: vk::Buffer::null(), size, memory: vk::DeviceMemory::null() };
        let usage = usage | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(buffer.padded_size()).usage(usage);
        // SAFETY: the memory is allocated for this buffer's own requirements.
        unsafe {
            let made = self.vk().create_buffer(&info, None);
            buffer.raw = self.own(made, ash::Device::destroy_buffer, "create a buffer")?;
            let needs = self.vk().get_buffer_memory_requirements(buffer.raw);
            buffer.memory = self.allocate(needs, memory)?;
            self.vk().bind_buffer_memory(buffer.raw, buffer.memory, 0).doing("bind memory")?;
        }
        Ok(buffer)
    }

    /// A buffer for any use, with undefined contents.
    pub fn buffer(&self, size: u64) -> Result<Buffer> {
        let mut usage = Usage::STORAGE_BUFFER | Usage::UNIFORM_BUFFER;
        usage |= Usage::STORAGE_TEXEL_BUFFER | Usage::UNIFORM_TEXEL_BUFFER;
        usage |= Usage::VERTEX_BUFFER | Usage::INDEX_BUFFER;
        if self.has("bufferDeviceAddress") {
            usage |= Usage::SHADER_DEVICE_ADDRESS;
        }
        self.buffer_in(size, usage, &[Memory::DEVICE_LOCAL, Memory::empty()])
    }

    /// A buffer that the host can map.
    pub fn staging(&self, size: u64) -> Result<Buffer> {
        let mapped = Memory::HOST_VISIBLE | Memory::HOST_COHERENT;
        self.buffer_in(size, Usage::empty(), &[mapped | Memory::HOST_CACHED, mapped])
    }

    /// Lends the bytes of a staging buffer that no submitted command is using.
    pub fn mapped<T>(&self, staging: Buffer, with: impl FnOnce(&mut [u8]) -> T) -> Result<T> {
        let size = staging.padded_size();
        // SAFETY: the mapping is `size` bytes of coherent memory, and ends after the borrow.
        unsafe {
            let start = self.vk().map_memory(staging.memory, 0, size, Default::default());
            let start = start.doing("map memory")?;
            let result = with(std::slice::from_raw_parts_mut(start.cast(), size as usize));
            self.vk().unmap_memory(staging.memory);
            Ok(result)
        }
    }

    /// A staging buffer that holds `bytes`, then zeros.
    pub fn stage(&self, bytes: &[u8]) -> Result<Buffer> {
        let staging = self.staging(bytes.len() as u64)?;
        self.mapped(staging, |memory| {
            let (data, padding) = memory.split_at_mut(bytes.len());
            data.copy_from_slice(bytes);
            padding.fill(0);
        })?;
        Ok(staging)
    }

    /// Records a copy between buffers of one size.
    pub fn copy(&self, from: Buffer, to: Buffer) {
        let region = vk::BufferCopy::default().size(from.padded_size().min(to.padded_size()));
        // SAFETY: the region lies in both buffers.
        unsafe { self.vk().cmd_copy_buffer(self.commands, from.raw, to.raw, &[region]) };
    }

    /// A buffer that holds `bytes` after the next barrier.
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.buffer(bytes.len() as u64)?;
        self.copy(self.stage(bytes)?, buffer);
        Ok(buffer)
    }

    /// Runs what was recorded and reads a staging buffer.
    pub fn read_staging(&self, staging: Buffer) -> Result<Vec<u8>> {
        self.submit()?;
        self.mapped(staging, |memory| memory[..staging.size as usize].to_vec())
    }

    /// Runs what was recorded and reads a buffer.
    pub fn download(&self, buffer: Buffer) -> Result<Vec<u8>> {
        let staging = self.staging(buffer.size)?;
        self.barrier();
        self.copy(buffer, staging);
        self.read_staging(staging)
    }

    /// The device address of a buffer, or zero where the shader takes no addresses.
    pub fn address(&self, buffer: Buffer) -> u64 {
        if !self.has("bufferDeviceAddress") {
            return 0;
        }
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw);
        // SAFETY: with the feature on, every buffer and allocation was made for this.
        unsafe { self.vk().get_buffer_device_address(&info) }
    }
}
