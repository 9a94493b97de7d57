//! The textures of a scene, in the host's memory.

use std::path::Path;

use super::scene::TextureSpec;
use crate::error::Result;
use crate::reflection::TextureShape;
use crate::run::files::{self, Wanted};
use crate::run::invalid;
use crate::run::texture::Texture;

impl TextureSpec {
    /// The texture with the texels that the scene gives it, if any.
    pub fn load(&self, folder: &Path) -> Result<Texture> {
        let shape = self.shape.unwrap_or(match (self.samples.unwrap_or(1), self.layers) {
            (1, None) if self.size.len() == 3 => TextureShape::D3,
            (1, None) => TextureShape::D2,
            (1, Some(_)) => TextureShape::D2Array,
            (_, None) => TextureShape::D2Multisample,
            (_, Some(_)) => TextureShape::D2MultisampleArray,
        });
        if let Some(file) = &self.file {
            if !self.size.is_empty() || self.values.is_some() {
                return invalid("a texture with a `file` takes its size and values from it");
            }
            let paths = [file].into_iter().chain(&self.mip_files).map(|file| folder.join(file));
            let depth = self.format.is_some_and(|format| format.has_depth());
            let wanted = Wanted { shape, depth, component: None, format: self.format };
            return files::read_texture(&paths.collect::<Vec<_>>(), wanted);
        }
        let mut levels = self.values.iter().chain(&self.mip_values);
        levels.try_fold(self.empty(shape)?, |texture, values| texture.with_level_values(values))
    }

    fn empty(&self, shape: TextureShape) -> Result<Texture> {
        let dimensions = shape.dimensions() as usize;
        if self.size.len() != dimensions {
            return invalid(format!("it needs a `file`, or a `size` of {dimensions} numbers"));
        }
        let faces = shape.is_cube().then_some(6);
        let layers = shape.is_array().then_some(self.layers.unwrap_or(1));
        let samples = shape.is_multisample().then_some(self.samples.unwrap_or(4));
        let sides = self.size.iter().rev().copied();
        let axes: Vec<_> = layers.into_iter().chain(faces).chain(sides).chain(samples).collect();
        Texture::empty(self.format.map_or("rgba8unorm".parse(), Ok)?, shape, &axes)
    }
}
