//! Each function's error on the device, held to Metal's bound.

use common::device;
use fastrand::Rng;
use half::f16;
use m2v::RuleSet;

use crate::apply::Apply;
use crate::functions::{Bound, FAST, PRECISE, ROUNDED, Reference};

/// Every pair of these, with either sign, is among the arguments.
const EDGES: [f32; 19] = [
    0.0,
    1.0,
    0.5,
    1.5,
    2.0,
    3.0,
    0.999_999_94,
    1.000_000_1,
    88.722_83,
    89.415_98,
    128.0,
    16_777_215.0,
    std::f32::consts::PI,
    252.898_21,
    7.729_179e28,
    f32::MIN_POSITIVE,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

fn samples() -> usize {
    std::env::var("M2V_MATH_SAMPLES").map_or(1 << 16, |count| count.parse().expect("a count"))
}

/// Any normal float, or one from a range where some function changes its method or cancels.
fn argument(rng: &mut Rng) -> f32 {
    let signed = rng.f32() * 2.0 - 1.0;
    let value = match rng.u8(..8) {
        0 | 1 => f32::from_bits(rng.u32(..)),
        2 => signed,
        3 => signed * 4.0,
        4 => signed * 256.0,
        5 => 1.0 + signed * 2f32.powi(-rng.i32(0..24)),
        6 => signed * 2f32.powi(rng.i32(-16..32)),
        _ => (signed * 40.0).round(),
    };
    // The last bits of a number drawn from a range are otherwise mostly zero.
    let jitter = if value.fract() == 0.0 { 0 } else { rng.u32(..16) };
    Some(f32::from_bits(value.to_bits() ^ jitter)).filter(|value| value.is_normal()).unwrap_or(1.0)
}

fn arguments() -> [Vec<f32>; 2] {
    let edges = || EDGES.into_iter().flat_map(|edge| [edge, -edge]);
    let pairs = edges().flat_map(|x| edges().map(move |y| (x, y)));
    let mut rng = Rng::with_seed(1);
    let random = std::iter::repeat_with(|| (argument(&mut rng), argument(&mut rng)));
    <(Vec<_>, Vec<_>)>::into(pairs.chain(random.take(samples())).unzip())
}

/// A binary format: its bits of precision, and its least and greatest exponents.
#[derive(Clone, Copy)]
struct Format(i32, i32, i32);
const SINGLE: Format = Format(24, -126, 127);
const HALF: Format = Format(11, -14, 15);

impl Format {
    /// The error in ulp. NaNs, infinities and the sign of zero must be exact, and a subnormal
    /// result may be flushed.
    fn error(self, found: f64, exact: f64) -> f64 {
        let Format(precision, least, greatest) = self;
        let beyond = 2f64.powi(greatest + 1);
        if !exact.is_normal() && !exact.is_subnormal() || found.is_nan() {
            let same = found.to_bits() == exact.to_bits() || found.is_nan() && exact.is_nan();
            return if same { 0.0 } else { f64::INFINITY };
        }
        if found == 0.0 && exact.abs() < 2f64.powi(least) {
            return 0.0;
        }
        let exponent = libm::ilogb(exact).clamp(least, greatest);
        (found.clamp(-beyond, beyond) - exact.clamp(-beyond, beyond)).abs()
            / 2f64.powi(exponent + 1 - precision)
    }
}

/// The greatest error, and the index at which it is.
fn worst(errors: impl Iterator<Item = f64>) -> (f64, usize) {
    errors.zip(0..).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn function(name: &str, count: usize, ty: &'static str, suffix: &str) -> Apply {
    match name {
        "divide" => Apply::new(ty, ty, &format!("%result = fdiv {ty} %x0, %x1")),
        _ => Apply::call(ty, &format!("air.{name}.{suffix}"), ty, count),
    }
}

/// The greatest error of a function, and the case that has it.
fn measure(format: Format, reference: Reference, [x, y, found]: [Vec<f64>; 3]) -> (f64, String) {
    let (error, at) =
        worst((0..found.len()).map(|i| format.error(found[i], reference(x[i], y[i]))));
    (
        error,
        format!("({:e}, {:e}) = {:e}, for {:e}", x[at], y[at], found[at], reference(x[at], y[at])),
    )
}

fn widened<T: Copy + Into<f64>>(arrays: [&[T]; 3]) -> [Vec<f64>; 3] {
    arrays.map(|array| array.iter().map(|&value| value.into()).collect())
}

#[test]
fn precise_functions_keep_metals_bounds() {
    let [x, y] = arguments();
    let every_half: Vec<_> = (0..=u16::MAX).map(f16::from_bits).collect();
    let other_half: Vec<_> =
        y.iter().cycle().take(every_half.len()).map(|&y| f16::from_f32(y)).collect();
    let mut table = format!(
        "On {}:\n| Function | Metal's bound | `float` | `half` |\n|---|---|---|---|\n",
        device().target().name
    );
    let mut faults = Vec::new();
    for (name, count, bound, reference) in PRECISE {
        let found = function(name, count, "float", "f32").run(&[&x[..], &y][..count]);
        let single = measure(SINGLE, reference, widened([&x, &y, &found]));
        let found =
            function(name, count, "half", "f16").run(&[&every_half[..], &other_half][..count]);
        let half = measure(HALF, reference, widened([&every_half, &other_half, &found]));
        table += &format!("| `{name}` | {bound} | {:.2} | {:.2} |\n", single.0, half.0);
        for ((error, case), bound) in [(single, bound), (half, bound.min(1.0))] {
            faults.extend((error > bound).then(|| format!("{name}{case}: {error} ulp")));
        }
    }
    println!("{table}");
    assert!(faults.is_empty(), "{faults:#?}");
}

/// Lavapipe's quirk lets it divide by itself, so the test above does not reach what other drivers get.
#[test]
fn division_is_correctly_rounded_without_a_drivers_help() {
    let [x, y] = arguments();
    let mut target = device().target().clone();
    target.quirks.remove("exact_division");
    let found = function("divide", 2, "float", "f32").run_on(target, &[&x, &y]);
    let (error, case) = measure(SINGLE, |x, y| x / y, widened([&x, &y, &found]));
    assert!(error <= ROUNDED, "{case}: {error} ulp");
}

#[test]
fn fast_functions_keep_vulkans_bounds() {
    let mut table = format!(
        "On {}:\n| Function | Range | Metal's bound | Measured |\n|---|---|---|---|\n",
        device().target().name
    );
    let mut faults = Vec::new();
    for (name, [low, high], bound, promised) in FAST {
        let reference = PRECISE.iter().find(|row| row.0 == name).unwrap().3;
        let mut rng = Rng::with_seed(2);
        let x: Vec<_> = (0..samples()).map(|_| low + rng.f32() * (high - low)).collect();
        let found: Vec<f32> = function(&format!("fast_{name}"), 1, "float", "f32").run(&[&x]);
        let pairs =
            found.iter().zip(&x).map(|(&found, &x)| (f64::from(found), reference(x.into(), 0.0)));
        let (error, cells) = match bound {
            Bound::Ulp(bound) => {
                let error = worst(pairs.map(|(found, exact)| SINGLE.error(found, exact))).0;
                (error, format!("{bound} ulp | {error:.2} ulp"))
            }
            Bound::Absolute(bound) => {
                let error = worst(pairs.map(|(found, exact)| (found - exact).abs())).0.log2();
                (error, format!("2^{bound} | 2^{error:.1}"))
            }
        };
        table += &format!("| `fast_{name}` | {low} to {high} | {cells} |\n");
        faults.extend((error > promised || error.is_nan()).then_some(name));
    }
    println!("{table}");
    assert!(faults.is_empty(), "{faults:?}");
}

#[test]
fn fma_does_not_round_its_product() {
    let mut rng = Rng::with_seed(3);
    let mut draw = || {
        (0..samples())
            .map(|_| argument(&mut rng) % 1e9)
            .map(|x| if x.abs() < 1e-9 { 0.3 } else { x })
            .collect::<Vec<f32>>()
    };
    let (a, b, mut c) = (draw(), draw(), draw());
    // In every other case the sum cancels, and leaves only what rounding the product would lose.
    (0..c.len()).step_by(2).for_each(|i| c[i] = -a[i] * b[i]);
    let found: Vec<f32> = Apply::call("float", "air.fma.f32", "float", 3).run(&[&a, &b, &c]);
    let exact = |i: usize| f64::from(a[i]) * f64::from(b[i]) + f64::from(c[i]);
    let (error, at) = worst((0..a.len()).map(|i| SINGLE.error(found[i].into(), exact(i))));
    println!("`fma`: {error:.7} ulp\n");
    assert!(error < 0.500_001, "fma({:e}, {:e}, {:e}) = {:e}", a[at], b[at], c[at], found[at]);
}

#[test]
fn the_fast_math_set_is_shorter_and_still_close() {
    let x: Vec<f32> = (1..100).map(|n| n as f32 / 100.0).collect();
    for name in ["divide", "sqrt", "exp", "log", "sin", "tanh", "pow"] {
        let &(_, count, _, reference) = PRECISE.iter().find(|row| row.0 == name).unwrap();
        let precise =
            function(name, count, "float", "f32").kernel::<f32, f32>(&[&x[..], &x][..count]);
        let fast = precise.clone().rules(RuleSet::shipped("fast-math").unwrap()).run();
        assert!(fast.shader.words.len() < precise.run().shader.words.len(), "{name}");
        for (found, &x) in fast.values::<f32>(0).into_iter().zip(&x) {
            assert!(
                (f64::from(found) - reference(x.into(), x.into())).abs() < 1e-3,
                "{name}({x}) = {found}"
            );
        }
    }
}
