//! Sampling as Metal defines it, on the CPU.

use std::array;

use m2v::reflection::{AddressMode, BorderColor, Compare, Filter, MipFilter, SamplerState};
use m2v::unstable::run::Texture;

pub type Color = [f64; 4];

/// For each face of a cube, the directions of its centre, its x and its y.
pub const FACES: [[[f64; 3]; 3]; 6] = [
    [[1., 0., 0.], [0., 0., -1.], [0., -1., 0.]],
    [[-1., 0., 0.], [0., 0., 1.], [0., -1., 0.]],
    [[0., 1., 0.], [1., 0., 0.], [0., 0., 1.]],
    [[0., -1., 0.], [1., 0., 0.], [0., 0., -1.]],
    [[0., 0., 1.], [1., 0., 0.], [0., -1., 0.]],
    [[0., 0., -1.], [-1., 0., 0.], [0., -1., 0.]],
];

/// A texture with its texels as numbers.
pub struct Model {
    pub texture: Texture,
    levels: Vec<Vec<f64>>,
}

/// One use of a sampler.
pub struct Lookup {
    pub state: SamplerState,
    /// Normalized. On a cube, within the face.
    pub at: [f64; 3],
    /// The layer, or `6 * cube + face`.
    pub slice: u32,
    pub offset: [i32; 3],
    pub reference: Option<f64>,
}

impl Model {
    pub fn new(texture: Texture) -> Model {
        let levels = (0..texture.levels.len()).map(|level| texture.values(level).unwrap());
        Model { levels: levels.collect(), texture }
    }

    pub fn read(&self, level: usize, slice: u32, [x, y, z]: [u32; 3]) -> Color {
        let [width, height, depth] = self.texture.level_size(level);
        let channels = self.texture.format.bits.len();
        let first = (((slice * depth + z) * height + y) * width + x) as usize * channels;
        array::from_fn(|lane| self.levels[level][first + lane % channels])
    }

    pub fn sample(&self, lookup: &Lookup, lod: f64) -> Color {
        let state = &lookup.state;
        let lod = lod.clamp(state.min_lod.into(), state.max_lod.into());
        let filter = if lod > 0.0 { state.min_filter } else { state.mag_filter };
        let lod = lod.min((self.levels.len() - 1) as f64);
        let at = |level: f64| self.filter(lookup, level as usize, filter);
        match state.mip_filter {
            MipFilter::None => at(0.0),
            MipFilter::Nearest => at(lod.round()),
            MipFilter::Linear => {
                weighted([(1.0 - lod.fract(), at(lod.floor())), (lod.fract(), at(lod.ceil()))])
            }
        }
    }

    /// Counter-clockwise from the lower left texel.
    pub fn gather(&self, lookup: &Lookup, component: usize) -> Color {
        let [x, y, _] = self.position(lookup, 0).map(|x| (x - 0.5).floor());
        [(0., 1.), (1., 1.), (1., 0.), (0., 0.)]
            .map(|(right, down)| self.tap(lookup, 0, [x + right, y + down, 0.0])[component])
    }

    fn position(&self, lookup: &Lookup, level: usize) -> [f64; 3] {
        let size = self.texture.level_size(level);
        array::from_fn(|n| lookup.at[n] * f64::from(size[n]) + f64::from(lookup.offset[n]))
    }

    fn filter(&self, lookup: &Lookup, level: usize, filter: Filter) -> Color {
        let position = self.position(lookup, level);
        if filter == Filter::Nearest {
            return self.tap(lookup, level, position.map(f64::floor));
        }
        weighted((0..8).map(|corner| {
            let texel: [f64; 3] =
                array::from_fn(|n| (position[n] - 0.5).floor() + f64::from(corner >> n & 1));
            let weight = (0..3).map(|n| 1.0 - (position[n] - 0.5 - texel[n]).abs()).product();
            (weight, self.tap(lookup, level, texel))
        }))
    }

    /// A texel that may lie outside, or its comparison.
    fn tap(&self, lookup: &Lookup, level: usize, texel: [f64; 3]) -> Color {
        let (size, state) = (self.texture.level_size(level), &lookup.state);
        let (slice, texel) = match self.texture.shape.is_cube() {
            true => over_the_edge(lookup.slice, texel, size[0].into()),
            false => (lookup.slice, texel),
        };
        let axis = |n: usize| match n < self.texture.shape.dimensions() as usize {
            true => address(state.address[n], texel[n] as i32, size[n] as i32),
            false => Some(0),
        };
        let color = match array::from_fn(axis) {
            [Some(x), Some(y), Some(z)] => self.read(level, slice, [x, y, z]),
            _ if state.border_color == BorderColor::OpaqueWhite => [1.0; 4],
            _ => [0.0; 4],
        };
        lookup.reference.map_or(color, |it| [passes(state.compare, it, color[0]).into(); 4])
    }
}

/// The face and the texel of a cube that a texel one step past an edge stands for.
fn over_the_edge(slice: u32, [x, y, _]: [f64; 3], side: f64) -> (u32, [f64; 3]) {
    let [centre, right, down] = FACES[slice as usize % 6];
    let [x, y] = [x, y].map(|it| 2.0 * it + 1.0 - side);
    let along = |axis: [f64; 3]| {
        (0..3).map(|n| axis[n] * (side * centre[n] + x * right[n] + y * down[n])).sum::<f64>()
    };
    let face = (0..6).max_by(|&a, &b| along(FACES[a][0]).total_cmp(&along(FACES[b][0]))).unwrap();
    let texel = |axis| ((along(axis) + side) / 2.0).floor().clamp(0.0, side - 1.0);
    (slice / 6 * 6 + face as u32, [texel(FACES[face][1]), texel(FACES[face][2]), 0.0])
}

fn weighted(colors: impl IntoIterator<Item = (f64, Color)>) -> Color {
    colors
        .into_iter()
        .fold([0.0; 4], |sum, (weight, it)| array::from_fn(|n| sum[n] + weight * it[n]))
}

/// `None` is the border.
fn address(mode: AddressMode, x: i32, size: i32) -> Option<u32> {
    let x = match mode {
        AddressMode::ClampToEdge => x.clamp(0, size - 1),
        AddressMode::Repeat => x.rem_euclid(size),
        AddressMode::MirroredRepeat => x.rem_euclid(2 * size).min((-1 - x).rem_euclid(2 * size)),
        AddressMode::ClampToZero | AddressMode::ClampToBorder => x,
    };
    (0..size).contains(&x).then_some(x as u32)
}

fn passes(compare: Compare, reference: f64, texel: f64) -> bool {
    match compare {
        Compare::Less => reference < texel,
        Compare::LessEqual => reference <= texel,
        Compare::Greater => reference > texel,
        Compare::GreaterEqual => reference >= texel,
        Compare::Equal => reference == texel,
        Compare::NotEqual => reference != texel,
        Compare::Always => true,
        Compare::None | Compare::Never => false,
    }
}
