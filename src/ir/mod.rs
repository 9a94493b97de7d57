//! The one IR that every stage reads and writes.
//!
//! A [`Module`] holds [`Function`]s in SSA form, whose blocks take parameters in place of phis.
//! After `structure`, the same [`Node`]s are ordered by a [`Structured`] tree.
//!
//! | To | Use |
//! |---|---|
//! | Walk | [`Function::reverse_postorder`], [`Function::uses`]; [`Outline`] for the tree |
//! | Analyse | [`Dominators`], [`Loops`], [`DefUse`] |
//! | Write instructions | [`Fold`] |
//! | Edit a block in place | [`Function::reopen`] and [`Function::close`] |
//! | Remove dead code | [`Node::must_stay`], [`Structured::remove_dead_code`] |

mod constants;
mod dead_code;
mod def_use;
mod dominators;
pub mod eval;
mod fold;
mod function;
mod handle;
mod immediate;
mod loops;
mod module;
mod op;
mod outline;
pub mod print;
mod structured;
mod types;
pub mod variable;
pub mod verify;

pub use constants::Constants;
pub use def_use::{DefUse, Incoming};
pub use dominators::Dominators;
pub use fold::Fold;
pub use function::{
    Args, Block, Edge, Exit, Function, Node, Nodes, SourceLine, Unroll, map_short, short_list,
};
pub use handle::{
    BlockId, FunctionId, GlobalId, RefusalId, RegionId, RoutineId, Value, VariableId,
};
pub use immediate::Imm;
pub use loops::{Definition, Loops, NaturalLoop, Visit};
pub use module::{Global, Module, Relocation, StoredPointer};
pub use op::{Effect, Flags, Op, OpTable};
pub use outline::{Outline, Site};
pub use structured::{Loop, Region, Routine, Select, Statement, Structured};
pub use types::{Aggregate, Kind, Opaque, Space, Type, TypeOperand, Types};
pub use variable::Variable;
