//! 8x8 matrices, of which each lane of a SIMD group holds two neighbouring elements of a row.

use super::{Call, Simd, State, Work, alone, float, together};
use crate::reference::Discard;
use crate::reference::memory::SIMD_WIDTH;

/// The row and the column of an element that a thread holds.
fn place(thread: usize, element: usize) -> (usize, usize) {
    let lane = thread % SIMD_WIDTH;
    ((lane >> 2 & 4) | (lane >> 1 & 3), (lane >> 1 & 4) | (lane & 1) << 1 | element)
}

/// An element of a matrix operand, from the lane that holds it.
fn element(simd: Simd, operand: usize, row: usize, column: usize) -> Result<f64, Discard> {
    let lane = (row & 4) << 2 | (column & 4) << 1 | (row & 3) << 1 | column >> 1 & 1;
    Ok(simd.of(lane).ok_or(Discard::Undefined)?.at(column & 1).float(operand))
}

/// Where an element is in memory. `pointer` is the operand that the layout's operands follow.
fn address(state: &State, call: Call, pointer: usize, element: usize, bytes: usize) -> u64 {
    let (row, column) = place(state.memory.thread, element);
    let (row, column) = (row as u64, column as u64);
    let pair = |operand: usize| [0, 1].map(|lane| call.at(lane).bits(pointer + operand));
    let ([x, y], origin, strides) = if call.shape(pointer + 1).lanes == 2 {
        ([column, row], pair(3), pair(2))
    } else {
        let transposed = call.bits(pointer + 3) != 0;
        (
            if transposed { [row, column] } else { [column, row] },
            pair(2),
            [1, call.bits(pointer + 1)],
        )
    };
    let along = |axis: usize, at: u64| origin[axis].wrapping_add(at).wrapping_mul(strides[axis]);
    call.bits(pointer)
        .wrapping_add(along(0, x).wrapping_add(along(1, y)).wrapping_mul(bytes as u64))
}

pub fn find(name: &str) -> Option<Work> {
    match name.strip_prefix("simdgroup_matrix_8x8_")? {
        "init_filled" => alone(|_, call| Ok(call.result().encode(call.float(0)))),
        "init_diag" => alone(|state, call| {
            let (row, column) = place(state.memory.thread, call.lane);
            Ok(call.result().encode(if row == column { call.float(0) } else { 0.0 }))
        }),
        "load" => alone(|state, call| {
            let address = address(state, call, 0, call.lane, call.result().bytes());
            state.memory.load(address, call.result())
        }),
        "store" => alone(|state, call| {
            let scalar = call.shape(0).scalar;
            for element in 0..2 {
                let address = address(state, call, 1, element, scalar.bytes());
                state.memory.store(address, scalar, call.at(element).bits(0))?;
            }
            Ok(0)
        }),
        "multiply_accumulate" => together(|state, simd| {
            let (row, column) = place(simd.me, simd.call.lane);
            let mut terms = [simd.call.float(2); 9];
            for (k, term) in terms.iter_mut().enumerate().take(8) {
                *term = element(simd, 0, row, k)? * element(simd, 1, k, column)?;
            }
            Ok(float::sum(state, simd.call.result(), terms.into_iter()))
        }),
        _ => None,
    }
}
