//! The operands that one thread passes to every call.

use std::array;

use fastrand::Rng;
use m2v::unstable::run::Texture;

use super::model::FACES;

/// The operands in the buffer, each in four words.
pub const FIELDS: [&str; 14] = [
    "at",
    "pixel",
    "dx",
    "dy",
    "reference",
    "lod",
    "bias",
    "min",
    "layer",
    "face",
    "level",
    "component",
    "offset",
    "texel",
];

/// No coordinate lies on a texel's edge or centre and no level halfway between two, so that
/// every device must choose the same texels.
#[derive(Debug)]
pub struct Probe {
    /// Normalized. On a cube, within the face.
    pub at: [f64; 3],
    /// The level that the gradients stand for.
    pub footprint: f64,
    pub reference: f64,
    pub lod: f64,
    pub bias: f64,
    pub min: f64,
    pub layer: u32,
    pub face: u32,
    pub component: u32,
    pub offset: [i32; 3],
    /// Where a read reads.
    pub level: u32,
    pub texel: [u32; 3],
    /// The axes of `dx` and `dy`. The first of the two is the longer if this is even.
    axes: usize,
    /// The distance of a cube's face.
    scale: f64,
}

impl Probe {
    pub fn random(texture: &Texture, rng: &mut Rng) -> Probe {
        let shape = texture.shape;
        let faces = if shape.is_cube() { 6 } else { 1 };
        let level = rng.u32(..texture.levels.len() as u32);
        // On a cube, filtering crosses edges but meets no corner, where devices differ.
        let crossing = rng.usize(..2);
        let steps = |axis| match shape.is_cube() {
            true if axis == crossing => 0..64,
            true => 16..48,
            false => -16..80,
        };
        let mut one_of = |numbers: &[f64]| numbers[rng.usize(..numbers.len())];
        Probe {
            footprint: one_of(&[-1.0, 0.0, 1.0, 2.0]),
            reference: one_of(&[0.0, 0.25, 0.375, 0.5, 0.75, 1.0]),
            lod: one_of(&[-1.0, 0.0, 0.0, 0.25, 0.75, 1.0, 1.25, 2.0, 5.0]),
            bias: one_of(&[-1.0, -0.25, 0.0, 0.75, 1.0]),
            min: one_of(&[0.0, 0.0, 1.0, 2.0]),
            scale: one_of(&[0.5, 1.0, 4.0]),
            at: array::from_fn(|axis| (f64::from(rng.i32(steps(axis))) + 0.5) / 64.0),
            layer: rng.u32(..texture.layers / faces),
            face: rng.u32(..faces),
            component: rng.u32(..4),
            offset: array::from_fn(|_| rng.i32(-3..=3)),
            texel: texture.level_size(level as usize).map(|size| rng.u32(..size)),
            level,
            axes: rng.usize(..6),
        }
    }

    /// The words of [`FIELDS`].
    pub fn words(&self, texture: &Texture) -> Vec<u32> {
        let size = texture.size.map(f64::from);
        let step = |which: usize| {
            let axis = (self.axes / 2 + which) % texture.shape.dimensions() as usize;
            let texels = (self.footprint - ((self.axes + which) % 2) as f64).exp2();
            // Toward the middle: devices differ on the level of a step that leaves a cube's face.
            let texels = texels.copysign(0.5 - self.at[axis]);
            array::from_fn(|n| if n == axis { texels / size[n] } else { 0.0 })
        };
        let [mut at, mut dx, mut dy] = [self.at, step(0), step(1)];
        if texture.shape.is_cube() {
            at = self.direction(1.0, at.map(|x| x - 0.5));
            [dx, dy] = [dx, dy].map(|step| self.direction(0.0, step));
        }
        let pixel = array::from_fn(|n| self.at[n] * size[n]);
        let floats = [self.reference, self.lod, self.bias, self.min].map(|x| [x; 3]);
        let floats = [at, pixel, dx, dy].into_iter().chain(floats);
        let ints = [self.layer, self.face, self.level, self.component].map(|x| [x; 3]);
        let ints = ints.into_iter().chain([self.offset.map(|x| x as u32), self.texel]);
        let fields = floats.map(|field| field.map(|x| (x as f32).to_bits())).chain(ints);
        fields.flat_map(|[x, y, z]| [x, y, z, 0]).collect()
    }

    fn direction(&self, out: f64, [x, y, _]: [f64; 3]) -> [f64; 3] {
        let [centre, right, down] = FACES[self.face as usize];
        array::from_fn(|n| self.scale * (out * centre[n] + 2.0 * (x * right[n] + y * down[n])))
    }
}
