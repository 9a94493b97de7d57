//! A module: the functions and globals that one entry point needs.

use super::{Function, FunctionId, GlobalId, Node, Nodes, Op, Space, Type, Types, Value};
use crate::error::Error;

/// A global variable or constant.
#[derive(Clone, Debug)]
pub struct Global {
    /// Its symbol.
    pub name: String,
    /// Its AIR address space.
    pub space: Space,
    /// The type of its contents.
    pub ty: Type,
    /// Its alignment in bytes.
    pub align: u64,
    /// Whether the module promises never to write it.
    pub constant: bool,
    /// Its first bytes, little-endian; the rest are zero. `None` if it is undefined or external.
    pub bytes: Option<Vec<u8>>,
    /// The pointers among those bytes.
    pub pointers: Vec<StoredPointer>,
}

/// A pointer to a global within the contents of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredPointer {
    /// Where the eight bytes lie.
    pub at: u64,
    /// The global pointed to.
    pub global: GlobalId,
    /// The byte offset into that global.
    pub offset: i64,
}

/// A use of a function pointer, which the linker fills in once it has numbered the functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Relocation {
    /// The declaration `stub` returns the address of a function.
    Address { stub: FunctionId, of: FunctionId },
    /// The eight bytes at `at` in a global hold the address of a function.
    Stored { global: GlobalId, at: u64, of: FunctionId },
    /// The declaration `stub` calls its first operand with the others.
    Call { stub: FunctionId },
}

/// Functions and globals. Nodes refer to both by handle.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Module {
    pub types: Types,
    pub globals: Vec<Global>,
    pub functions: Vec<Function>,
    /// The functions of `llvm.global_ctors`, in the order in which they run.
    pub constructors: Vec<FunctionId>,
    /// The flat functions that `prepare` did not inline, by [`RoutineId`](super::RoutineId).
    pub routines: Vec<Function>,
    /// The errors that [`Op::REFUSE`](super::Op::REFUSE) nodes stand for.
    pub refusals: Vec<Error>,
    /// Its `[[visible]]` functions.
    pub visible: Vec<FunctionId>,
    /// There are none after linking.
    pub relocations: Vec<Relocation>,
}

impl Module {
    /// A call of a new declaration, which the rules lower by its name. `args` are among `nodes`.
    pub fn call_intrinsic(
        &mut self,
        name: String,
        result: Type,
        nodes: &Nodes,
        args: &[Value],
    ) -> Node {
        let params = args.iter().map(|&arg| nodes[arg].ty).collect();
        let callee = FunctionId::push(&mut self.functions, Function::new(name, params, result));
        Node::new(Op::CALL, result, args).with_imm(callee)
    }
}
