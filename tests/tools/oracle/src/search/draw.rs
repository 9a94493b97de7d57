//! Draws launches, and small changes to them.

use fastrand::Rng;

use super::interface::{Interface, Place};
use crate::launch::{Data, Field, Fill, Launch};
use crate::scalar::Scalar;

/// Sizes that parameters are given: tile sizes, and numbers that leave a ragged edge.
const SIZES: [i64; 20] = [1, 1, 2, 2, 3, 4, 4, 5, 8, 8, 12, 16, 16, 24, 32, 37, 64, 64, 128, 256];

/// Threadgroups for kernels whose threads work alone, then for those that count on whole SIMD groups.
const SMALL_GROUPS: [[u32; 3]; 9] = [
    [1, 1, 1],
    [2, 1, 1],
    [4, 1, 1],
    [8, 1, 1],
    [13, 1, 1],
    [2, 2, 1],
    [4, 3, 1],
    [2, 2, 2],
    [8, 8, 1],
];
const WHOLE_GROUPS: [[u32; 3]; 14] = [
    [32, 1, 1],
    [32, 1, 1],
    [64, 1, 1],
    [128, 1, 1],
    [256, 1, 1],
    [512, 1, 1],
    [1024, 1, 1],
    [32, 2, 1],
    [32, 4, 1],
    [32, 8, 1],
    [32, 2, 2],
    [32, 1, 2],
    [16, 16, 1],
    [32, 32, 1],
];

pub struct Draw {
    interface: Interface,
    uses_simd: bool,
    places: Vec<Place>,
    rng: Rng,
}

impl Draw {
    pub fn new(interface: Interface, uses_simd: bool, seed: u64) -> Draw {
        let blank = &interface.blank;
        let fields = |(&slot, data): (&u32, &Data)| {
            (0..data.fields.len()).map(move |index| Place::Buffer(slot, index))
        };
        let constants = blank.constants.keys().map(|&index| Place::Constant(index));
        let places = blank.buffers.iter().flat_map(fields).chain(constants).collect();
        Draw { interface, uses_simd, places, rng: Rng::with_seed(seed) }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// A launch whose parameters mostly share one size, as those of a square problem do.
    pub fn fresh(&mut self) -> Launch {
        let mut launch = self.interface.blank.clone();
        self.grid(&mut launch);
        let (theme, strays) = (self.pick(&SIZES), self.pick(&[0, 1, 3, 8]));
        for place in self.places.clone() {
            let size = (self.rng.u8(..10) >= strays).then_some(theme);
            self.fill(&mut launch, place, size);
        }
        launch
    }

    /// `parent` with a few fields, or its grid, drawn again.
    pub fn changed(&mut self, parent: &Launch) -> Launch {
        let mut launch = parent.clone();
        for _ in 0..self.rng.usize(1..=2 + self.places.len() / 8) {
            if self.places.is_empty() || self.rng.u8(..5) == 0 {
                self.grid(&mut launch);
            } else {
                let place = self.places[self.rng.usize(..self.places.len())];
                self.fill(&mut launch, place, None);
            }
        }
        launch
    }

    fn grid(&mut self, launch: &mut Launch) {
        let Interface { axes, most_threads, .. } = self.interface;
        let whole = self.rng.u8(..8) < if self.uses_simd { 7 } else { 3 };
        let limited = most_threads < 1024 && self.rng.bool();
        let fits = |group: &[u32; 3]| {
            let threads = group.iter().product::<u32>();
            group[axes..].iter().all(|&side| side == 1)
                && if limited { threads == most_threads } else { threads <= most_threads }
        };
        let choices: Vec<_> = if whole { &WHOLE_GROUPS[..] } else { &SMALL_GROUPS }
            .iter()
            .copied()
            .filter(fits)
            .collect();
        launch.group = if choices.is_empty() { [most_threads, 1, 1] } else { self.pick(&choices) };
        let ragged = !self.uses_simd && self.rng.u8(..4) == 0;
        launch.threads = launch.group;
        for (threads, side) in launch.threads.iter_mut().zip(launch.group).take(axes) {
            *threads =
                side * self.pick(&[1, 1, 1, 2]) + if ragged { self.rng.u32(..side) } else { 0 };
        }
    }

    /// Chooses how one field is filled. A parameter becomes `size` if that is given.
    fn fill(&mut self, launch: &mut Launch, place: Place, size: Option<i64>) {
        let (data, index, parameter) = match place {
            Place::Constant(index) => (launch.constants.get_mut(&index), 0, true),
            Place::Buffer(slot, index) => {
                (launch.buffers.get_mut(&slot), index, self.interface.parameters.contains(&slot))
            }
        };
        let data = data.expect("places come from the launch");
        if matches!(place, Place::Buffer(slot, _) if self.interface.untyped.contains(&slot)) {
            let scalar = self.pick(&[
                Scalar::Float,
                Scalar::Float,
                Scalar::Half,
                Scalar::Bfloat,
                Scalar::Int(32),
                Scalar::Int(64),
            ]);
            *data = Data::array(scalar, data.length.div_ceil(scalar.bytes()), Fill::Same(0), 0);
        }
        if index == 0 {
            data.seed = self.rng.u64(..);
        }
        let single = data.length < 2 * data.stride;
        let Field { scalar, fill, .. } = &mut data.fields[index];
        *fill = match size {
            _ if self.interface.flags.contains(&place) => Fill::Between(0, 1),
            _ if scalar.is_float() => self.floats(),
            Some(size) if parameter || single => Fill::Same(size),
            _ if parameter || single => self.sizes(),
            _ => self.integers(),
        };
    }

    fn floats(&mut self) -> Fill {
        use Fill::*;
        self.pick(&[
            Uniform(-2.0, 2.0),
            Uniform(-2.0, 2.0),
            Uniform(0.05, 1.0),
            Uniform(0.5, 12.0),
            Between(-4, 4),
            Wide,
            Special,
        ])
    }

    /// Sizes, strides, counts of dimensions and codes.
    fn sizes(&mut self) -> Fill {
        let strides = Fill::Strides {
            first: self.pick(&[1, 1, 4, 8]),
            ratio: self.pick(&[2, 4, 8]),
            reversed: self.rng.bool(),
        };
        let (size, code) = (self.pick(&SIZES), self.rng.i64(0..16));
        self.pick(&[
            Fill::Same(size),
            Fill::Same(size),
            Fill::Same(0),
            Fill::Same(1),
            Fill::Same(code),
            Fill::Between(1, 4),
            strides,
        ])
    }

    /// Data, indices and offsets.
    fn integers(&mut self) -> Fill {
        use Fill::*;
        let (sizes, step) = (self.sizes(), self.pick(&[1, 1, 4, 8]));
        self.pick(&[
            Bits,
            Bits,
            Between(-100, 100),
            Between(0, 1),
            Between(0, 7),
            Between(1, 30),
            Ramp(step),
            sizes,
        ])
    }
}
