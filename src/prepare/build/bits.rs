//! Reads a run of bits out of scalars that lie side by side, whatever their types are.

use smallvec::SmallVec;

use super::Builder;
use crate::ir::{Args, Fold, Op, Type, Value};

/// A scalar, and the position of its lowest bit.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub at: i64,
    pub value: Value,
}

impl Builder<'_, '_> {
    /// The lanes of a scalar or a vector that starts at bit `at`.
    pub fn pieces(&mut self, value: Value, at: i64) -> SmallVec<[Piece; 4]> {
        let ty = self.ty(value);
        let position = |lane| at + i64::from(lane * ty.bits());
        (0..ty.lanes())
            .map(|lane| Piece { at: position(lane), value: self.lane(value, lane) })
            .collect()
    }

    /// The scalar or vector at bit `at` of `pieces`, which are in order. Bits that none has are zero.
    pub fn assemble(&mut self, pieces: &[Piece], at: i64, ty: Type) -> Value {
        let lane = |lane| self.slice(pieces, at + i64::from(lane * ty.bits()), ty.element());
        let lanes: Args = (0..ty.lanes()).map(lane).collect();
        self.vector(ty, lanes)
    }

    fn slice(&mut self, pieces: &[Piece], at: i64, ty: Type) -> Value {
        let width = |piece: &Piece| i64::from(self.ty(piece.value).bits());
        let pieces = &pieces[pieces.partition_point(|piece| piece.at + width(piece) <= at)..];
        let pieces =
            &pieces[..pieces.partition_point(|piece| piece.at < at + i64::from(ty.bits()))];
        let is_word = |piece: &Piece, place| width(piece) == 32 && piece.at == place;
        // Halves of 64 bits go through a vector, which needs no 64-bit shifts.
        match (pieces, ty.bits()) {
            ([only], bits) if only.at == at && width(only) == i64::from(bits) => {
                self.reinterpret(only.value, ty)
            }
            ([only], 32) if width(only) == 64 && [0, 32].contains(&(at - only.at)) => {
                let halves = self.reinterpret(only.value, ty.with_lanes(2));
                self.lane(halves, u32::from(at != only.at))
            }
            ([low, high], 64) if is_word(low, at) && is_word(high, at + 32) => {
                let word = self.ty(low.value);
                let halves = [low.value, self.reinterpret(high.value, word)];
                let pair = self.op(Op::BUILD, word.with_lanes(2), &halves);
                self.reinterpret(pair, ty)
            }
            _ => {
                let int = Type::int(ty.bits() as u16);
                let mut sum = self.zero(int);
                for piece in pieces {
                    let moved = self.shift_into(piece.value, piece.at - at, int);
                    sum = self.op(Op::OR, int, &[sum, moved]);
                }
                self.reinterpret(sum, ty)
            }
        }
    }

    /// The integer `ty` that holds a scalar from bit `at`, which may be negative.
    fn shift_into(&mut self, value: Value, at: i64, ty: Type) -> Value {
        let own = Type::int(self.ty(value).bits() as u16);
        let args = [self.reinterpret(value, own), self.int(own, at.min(0).unsigned_abs())];
        let lowered = self.op(Op::LSHR, own, &args);
        let args = [self.resize(lowered, ty, Op::ZEXT), self.int(ty, at.max(0).unsigned_abs())];
        self.op(Op::SHL, ty, &args)
    }

    /// The same bits as another type of the same size.
    pub(super) fn reinterpret(&mut self, value: Value, ty: Type) -> Value {
        match (self.ty(value).is_pointer(), ty.is_pointer()) {
            _ if self.ty(value) == ty => value,
            (true, false) => {
                let int = self.op(Op::PTRTOINT, Type::I64, &[value]);
                self.op(Op::BITCAST, ty, &[int])
            }
            (false, true) => {
                let int = self.op(Op::BITCAST, Type::I64, &[value]);
                self.op(Op::INTTOPTR, ty, &[int])
            }
            _ => self.op(Op::BITCAST, ty, &[value]),
        }
    }
}
