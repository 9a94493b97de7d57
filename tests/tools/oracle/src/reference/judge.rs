//! Decides whether a launch is worth keeping, and how close a device must come to its results.
//!
//! No fixed tolerance suits both a copy and a softmax, so each number's is measured. The launch runs
//! again with every inexact operation pushed to the end of its error bound, and a result may be off
//! by a few times what that moved it. A launch with no inexact operation must match to the bit.

use super::memory::Region;
use super::runtime::Noise;
use super::{Conditions, Discard, Kernel, Run};
use crate::expectation::{Case, Element};
use crate::launch::{Buffers, Data, Launch};
use crate::scalar::Scalar;

/// All errors up, all down, and four mixtures.
const NOISES: [Noise; 6] =
    [Noise::Up, Noise::Down, Noise::Mixed(1), Noise::Mixed(2), Noise::Mixed(3), Noise::Mixed(4)];
/// Either sign, with no payload and with a full one.
const NANS: [u32; 4] = [0, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff];
/// More orders of threads, for atomics: the first and the last to take a turn can happen to agree.
const STRIDES: [usize; 4] = [999_983, 1_000_003, 1_299_709, 15_485_863];
/// A tolerance is this many times the farthest that noise moved the result, since six runs do not
/// find the worst mixture.
const MARGIN: f64 = 4.0;
/// A result whose tolerance is a greater share of it than this says little.
const LOOSE: f64 = 0.1;

/// The case for a launch, given its run under default conditions.
pub fn judge(
    kernel: &Kernel,
    launch: &Launch,
    contents: &Buffers,
    plain: &Run,
) -> Result<Case, Discard> {
    plain.result?;
    if plain.buffers.iter().all(|(slot, region)| region.bytes == contents[slot]) {
        return Err(Discard::WritesNothing);
    }
    let rerun = |conditions| {
        let run = kernel.run(launch, contents, conditions);
        run.result.map(|()| run.contents())
    };
    let written = plain
        .buffers
        .iter()
        .map(|(&slot, region)| (slot, elements(region, &launch.buffers[&slot], plain.inexact)));
    let mut case = Case {
        launch: launch.clone(),
        written: written.collect(),
        coverage: plain.blocks as f32 / kernel.blocks as f32,
    };
    let default = Conditions::default();
    let reordered = rerun(Conditions { reversed: true, junk: 0xff, ..default })?;
    if !plain.inexact {
        case.compare(&reordered).map_err(|_| Discard::Unspecified)?;
    }
    let noisy =
        NOISES.iter().filter(|_| plain.inexact).map(|&noise| Conditions { noise, ..default });
    let nans = NANS.iter().filter(|_| plain.made_nan);
    let nans = nans.map(|&nan| Conditions { nan: Some(nan), ..default });
    for conditions in noisy.chain(nans).chain([Conditions { flush_subnormals: true, ..default }]) {
        let after = rerun(conditions)?;
        widen(&mut case, &after);
        // What still differs is a store to a place that the plain run left alone.
        case.compare(&after).map_err(|_| Discard::Unstable)?;
    }
    // As integers, these are near the greatest and the least, so a minimum or a maximum shows them.
    let junk = |junk| rerun(Conditions { junk, ..default });
    for after in [reordered, junk(0x7b)?, junk(0x80)?] {
        case.compare(&after).map_err(|_| Discard::Unspecified)?;
    }
    for &stride in STRIDES.iter().filter(|_| plain.used_atomics) {
        let after = rerun(Conditions { stride: Some(stride), ..default })?;
        case.compare(&after).map_err(|_| Discard::Unspecified)?;
    }
    let elements = || case.written.values().flatten();
    if 2 * elements().filter(|element| is_loose(element)).count() > elements().count() {
        return Err(Discard::Unstable);
    }
    Ok(case)
}

fn is_loose(element: &Element) -> bool {
    let scale = element.scalar.decode(element.bits).abs().max(element.scalar.least_normal() * 1e3);
    element.tolerance.is_infinite() || f64::from(element.tolerance) > LOOSE * scale
}

/// The numbers stored in a buffer. Compilers move floats as integers, so where the buffer is declared
/// to hold a float, that wins over an integer store's type.
fn elements(region: &Region, data: &Data, inexact: bool) -> Vec<Element> {
    let mut elements = Vec::new();
    let mut offset = 0;
    while let Some(&stored) = region.stored.get(offset) {
        let Some(stored) = stored else {
            offset += 1;
            continue;
        };
        let whole = |scalar: &Scalar| {
            let bytes = region.stored.get(offset..offset + scalar.bytes());
            bytes.is_some_and(|bytes| bytes.iter().all(|&byte| byte == Some(stored)))
        };
        let declared =
            data.scalar_at(offset).filter(|declared| declared.is_float() && !stored.is_float());
        let natural = Some(stored).filter(|stored| stored.bits().is_multiple_of(8));
        let scalar = declared.filter(whole).or(natural.filter(whole)).unwrap_or(Scalar::Int(8));
        let bits = scalar.read(&region.bytes[offset..]);
        let value = scalar.decode(bits);
        // An error too small for noise to show can still tip the last rounding.
        let tips = inexact && scalar.is_float() && value.is_finite();
        let tolerance = if tips { scalar.ulp(value) as f32 } else { 0.0 };
        elements.push(Element { offset: offset as u32, scalar, bits, tolerance });
        offset += scalar.bytes();
    }
    elements
}

/// Raises tolerances so that they hold the results of another run, with the margin.
fn widen(case: &mut Case, after: &Buffers) {
    for (slot, elements) in &mut case.written {
        for element in elements {
            let moved = element.distance(element.scalar.read(&after[slot][element.range()]));
            if moved > 0.0 {
                element.tolerance =
                    element.tolerance.max((MARGIN * moved) as f32).max(f32::MIN_POSITIVE);
            }
        }
    }
}
