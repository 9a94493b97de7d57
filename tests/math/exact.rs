//! Operations with one right answer, which other translators have got wrong.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use fastrand::Rng;
use half::{bf16, f16};

use crate::apply::{Apply, targets};

const COUNT: usize = 4096;
const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

/// Compares bits, except that every NaN is the same.
#[track_caller]
pub fn assert_same<T: Into<f32>>(found: Vec<T>, wanted: impl IntoIterator<Item = T>) {
    let bits = |value: T| Some(value.into()).filter(|value| !value.is_nan()).map(f32::to_bits);
    let wanted: Vec<_> = wanted.into_iter().map(bits).collect();
    assert_eq!(found.len(), wanted.len());
    for (index, (found, wanted)) in found.into_iter().map(bits).zip(wanted).enumerate() {
        assert_eq!(
            found.map(f32::from_bits).map(|x| format!("{x:e}")),
            wanted.map(f32::from_bits).map(|x| format!("{x:e}")),
            "at {index}"
        );
    }
}

/// Floats of which many lie halfway between two halves or two bfloats.
pub fn floats(seed: u64) -> Vec<f32> {
    let mut rng = Rng::with_seed(seed);
    let mut draw = || {
        let value = (rng.f32() - 0.5) * 2f32.powi(rng.i32(-8..20));
        f32::from_bits(value.to_bits() & [!0, !0xfff, !0x7fff][rng.usize(..3)])
    };
    (0..COUNT)
        .map(|_| draw())
        .chain([0.0, -0.0, INF, -INF, NAN, f32::from_bits(0x7f80_0001), f32::MAX])
        .collect()
}

#[test]
fn bfloat_products_round_to_nearest_even() {
    let [a, b] =
        [1, 2].map(|seed| floats(seed).into_iter().map(bf16::from_f32).collect::<Vec<_>>());
    let multiply = Apply::new("bfloat", "bfloat", "%result = fmul bfloat %x0, %x1");
    for target in targets() {
        assert_same(multiply.run_on(target, &[&a, &b]), a.iter().zip(&b).map(|(&a, &b)| a * b));
    }
}

#[test]
fn narrowing_rounds_to_nearest_even() {
    let x = floats(3);
    let narrow = |ty| Apply::new(ty, "float", &format!("%result = fptrunc float %x0 to {ty}"));
    for target in targets() {
        assert_same(
            narrow("bfloat").run_on(target.clone(), &[&x]),
            x.iter().map(|&x| bf16::from_f32(x)),
        );
        assert_same(narrow("half").run_on(target, &[&x]), x.iter().map(|&x| f16::from_f32(x)));
    }
}

#[test]
fn fmax_and_fmin_ignore_a_nan() {
    let (a, b) = ([NAN, 2.0, NAN, -INF, 1.0, -NAN], [1.0, NAN, NAN, NAN, 3.0, -5.0]);
    let apply = |name| Apply::call("float", name, "float", 2).run::<f32, f32>(&[&a, &b]);
    assert_same(apply("air.fmax.f32"), [1.0, 2.0, NAN, -INF, 3.0, -5.0]);
    assert_same(apply("air.fmin.f32"), [1.0, 2.0, NAN, -INF, 1.0, -5.0]);
}

#[test]
fn atan2_has_cs_results_at_zeros_and_infinities() {
    let cases = [
        (0.0, 0.0, 0.0),
        (0.0, -0.0, PI),
        (0.0, -1.0, PI),
        (0.0, 1.0, 0.0),
        (1.0, 0.0, FRAC_PI_2),
        (1.0, -0.0, FRAC_PI_2),
        (1.0, INF, 0.0),
        (1.0, -INF, PI),
        (INF, 1.0, FRAC_PI_2),
        (INF, INF, FRAC_PI_4),
        (INF, -INF, 3.0 * FRAC_PI_4),
        (NAN, 1.0, NAN),
        (1.0, NAN, NAN),
    ];
    let both = || cases.iter().flat_map(|&(y, x, angle)| [(y, x, angle), (-y, x, -angle)]);
    let (y, x): (Vec<f32>, Vec<f32>) = both().map(|(y, x, _)| (y, x)).unzip();
    let found: Vec<f32> = Apply::call("float", "air.atan2.f32", "float", 2).run(&[&y, &x]);
    for (found, (y, x, angle)) in found.into_iter().zip(both()) {
        // A quarter of pi is computed, and may be an ulp off.
        let close = found.to_bits().abs_diff(angle.to_bits())
            <= u32::from(y.is_infinite() && x.is_infinite());
        assert!(close || found.is_nan() && angle.is_nan(), "atan2({y}, {x}) = {found}");
    }
}

#[test]
fn whole_numbers_keep_their_sign_and_their_ties() {
    let x: Vec<_> =
        floats(4).into_iter().chain([0.5, -0.5, 2.5, -0.2, 0.499_999_97, 8_388_609.0]).collect();
    type Rounding = fn(f32) -> f32;
    let roundings: [(&str, Rounding); 5] = [
        ("floor", f32::floor),
        ("ceil", f32::ceil),
        ("trunc", f32::trunc),
        ("round", f32::round),
        ("rint", f32::round_ties_even),
    ];
    for (name, rounding) in roundings {
        assert_same(
            Apply::call("float", &format!("air.{name}.f32"), "float", 1).run(&[&x]),
            x.iter().map(|&x| rounding(x)),
        );
    }
}

#[test]
fn floats_saturate_to_integers() {
    let ends = [31, 32, 63, 64].map(|bits| 2f32.powi(bits));
    let x: Vec<_> = floats(5)
        .into_iter()
        .chain(ends.into_iter().flat_map(|end| [end, -end, end.next_down()]))
        .collect();
    macro_rules! check {
        ($($rust:ident $sign:literal $llvm:literal),*) => {$(
            for target in targets() {
                let name = format!("air.convert.{}.{}.f.f32", $sign, $llvm);
                let found: Vec<$rust> = Apply::call($llvm, &name, "float", 1).run_on(target, &[&x]);
                assert!(found.into_iter().eq(x.iter().map(|&x| x as $rust)), "{name}");
            }
        )*};
    }
    check!(i8 "s" "i8", u16 "u" "i16", i32 "s" "i32", u32 "u" "i32", i64 "s" "i64", u64 "u" "i64");
}

#[test]
fn integers_round_once_to_bfloat() {
    // Just above a tie, by a bit that rounding to `f32` first would lose.
    let above_tie = |bits: u32| (1i64 << bits) + (1 << (bits - 8)) + 1;
    let x: Vec<_> = (25..63).flat_map(|bits| [above_tie(bits), -above_tie(bits)]).collect();
    let rounded_up = |bits| 2f32.powi(bits) * (1.0 + 1.0 / 128.0);
    let wanted =
        || (25..63).flat_map(|bits| [rounded_up(bits), -rounded_up(bits)]).map(bf16::from_f32);
    for target in targets() {
        assert_same(
            Apply::call("bfloat", "air.convert.f.bf16.s.i64", "i64", 1).run_on(target, &[&x]),
            wanted(),
        );
    }
}
