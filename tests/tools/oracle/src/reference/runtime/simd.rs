//! Operations of SIMD groups and quads.

use std::ops::Range;

use super::{Call, Simd, State, Work, float, together};
use crate::reference::memory::SIMD_WIDTH;

/// The lanes of a SIMD group or a quad, seen from one of them.
#[derive(Clone, Copy)]
struct Cluster<'a> {
    simd: Simd<'a>,
    width: usize,
}

impl<'a> Cluster<'a> {
    fn me(self) -> usize {
        self.simd.me % self.width
    }

    fn of(self, lane: usize) -> Option<Call<'a>> {
        self.simd.of(self.simd.me - self.me() + lane).filter(|_| lane < self.width)
    }

    fn active(self, lanes: Range<usize>) -> impl Iterator<Item = Call<'a>> {
        lanes.filter_map(move |lane| self.of(lane))
    }

    fn first(self) -> usize {
        (0..self.width).find(|&lane| self.of(lane).is_some()).unwrap_or_default()
    }

    /// A bit for each active lane that passes the test.
    fn ballot(self, test: fn(Call) -> bool) -> u64 {
        (0..self.width).filter(|&lane| self.of(lane).is_some_and(test)).map(|lane| 1 << lane).sum()
    }

    /// An operand that counts lanes.
    fn count(self, operand: usize) -> usize {
        self.simd.call.bits(operand) as usize
    }

    /// The lanes among which a `shuffle_and_fill` moves values, and this one's place there.
    fn span(self) -> (usize, usize) {
        let span = if self.simd.call.signature.params.len() > 3 {
            self.count(3).max(1)
        } else {
            self.width
        };
        (span, self.me() % span)
    }
}

/// For a shuffle, the lane and the operand that a value comes from.
fn source(name: &str) -> Option<fn(Cluster) -> (usize, usize)> {
    Some(match name {
        "shuffle" | "broadcast" => |c| (c.count(1), 0),
        "broadcast_first" => |c| (c.first(), 0),
        "shuffle_xor" => |c| (c.me() ^ c.count(1), 0),
        "shuffle_down" => {
            |c| (Some(c.me() + c.count(1)).filter(|&lane| lane < c.width).unwrap_or(c.me()), 0)
        }
        "shuffle_up" => |c| (c.me().checked_sub(c.count(1)).unwrap_or(c.me()), 0),
        "shuffle_rotate_down" => |c| ((c.me() + c.count(1)) % c.width, 0),
        "shuffle_rotate_up" => |c| (c.me().wrapping_sub(c.count(1)) % c.width, 0),
        "shuffle_and_fill_down" => |c| match (c.span(), c.count(2)) {
            ((span, _), by) if by > span => (c.width, 0),
            ((span, at), by) if at + by < span => (c.me() + by, 0),
            ((span, _), by) => (c.me() + by - span, 1),
        },
        "shuffle_and_fill_up" => |c| match (c.span(), c.count(2)) {
            ((span, _), by) if by > span => (c.width, 0),
            ((_, at), by) if at >= by => (c.me() - by, 0),
            ((span, _), by) => (c.me() + span - by, 1),
        },
        _ => return None,
    })
}

fn vote(name: &str) -> Option<fn(Cluster) -> u64> {
    Some(match name {
        "all" => |c| (c.ballot(|call| call.bits(0) == 0) == 0).into(),
        "any" => |c| (c.ballot(|call| call.bits(0) != 0) != 0).into(),
        "ballot" => |c| c.ballot(|call| call.bits(0) != 0),
        "active_threads_mask" => |c| c.ballot(|_| true),
        "vote_all" => |c| (c.ballot(|_| true) & !c.simd.call.bits(0) == 0).into(),
        "vote_any" => |c| (c.ballot(|_| true) & c.simd.call.bits(0) != 0).into(),
        "is_first" => |c| (c.first() == c.me()).into(),
        _ => return None,
    })
}

type Combine = fn(i128, i128) -> i128;

/// How a reduction combines integers, and its result over no lanes.
fn combination(name: &str) -> Option<(Combine, i128)> {
    Some(match name {
        "sum" => (i128::wrapping_add, 0),
        "product" => (i128::wrapping_mul, 1),
        "min" => (i128::min, i128::MAX),
        "max" => (i128::max, i128::MIN),
        "and" => (|a, b| a & b, -1),
        "or" => (|a, b| a | b, 0),
        "xor" => (|a, b| a ^ b, 0),
        _ => return None,
    })
}

fn reduce_floats(state: &mut State, name: &str, call: Call, values: &[f64]) -> u64 {
    let scalar = call.result();
    let each = || values.iter().copied();
    match name {
        "sum" => float::sum(state, scalar, each()),
        "product" => {
            // Some order of the factors overflows or underflows if the large or the small ones alone do.
            let part = |large: bool| {
                each()
                    .map(f64::abs)
                    .filter(|&size| size.is_normal() && (size > 1.0) == large)
                    .product::<f64>()
            };
            if scalar.round(part(true)).is_infinite()
                || part(false) < scalar.least_normal() && part(true) > 1.0
            {
                return state.unspecified();
            }
            let product: f64 = each().product();
            state.approximate(scalar, product, (values.len() as f64).sqrt() * scalar.ulp(product))
        }
        _ => {
            state.inexact |= values.contains(&0.0);
            scalar.encode(each().fold(f64::NAN, if name == "min" { f64::min } else { f64::max }))
        }
    }
}

pub fn find(name: &str, signed: bool) -> Option<Work> {
    let (group, name) = name.split_once('_')?;
    let width = if group == "quad" { 4 } else { SIMD_WIDTH };
    if let Some(source) = source(name) {
        return together(move |state, simd| {
            let cluster = Cluster { simd, width };
            let (lane, operand) = source(cluster);
            Ok(cluster.of(lane).map_or(state.unspecified(), |call| call.bits(operand)))
        });
    }
    if let Some(vote) = vote(name) {
        return together(move |_, simd| Ok(vote(Cluster { simd, width })));
    }
    let (reach, name) = name.rsplit_once('_').unwrap_or(("", name));
    let end: fn(Cluster) -> usize = match reach {
        "" => |c| c.width,
        "prefix_inclusive" => |c| c.me() + 1,
        "prefix_exclusive" => |c| c.me(),
        _ => return None,
    };
    let ((combine, start), name) = (combination(name)?, name.to_owned());
    together(move |state, simd| {
        let cluster = Cluster { simd, width };
        let calls = cluster.active(0..end(cluster));
        Ok(if simd.call.result().is_float() {
            reduce_floats(
                state,
                &name,
                simd.call,
                &calls.map(|call| call.float(0)).collect::<Vec<_>>(),
            )
        } else {
            calls.map(|call| call.int(0, signed)).fold(start, combine) as u64
        })
    })
}
