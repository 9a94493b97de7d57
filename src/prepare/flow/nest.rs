//! The loops of a function, and an order of its blocks that keeps each loop in one piece.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{BlockId, Function};

/// One place in the order of a walk.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Block(BlockId),
    /// The end of the loop with this header.
    Repeat(BlockId),
}

/// A natural loop.
#[derive(Clone, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub parent: Option<usize>,
    /// Its steps: the header first, and its [`Step::Repeat`] last.
    pub span: Range<u32>,
    /// How deeply loops nest inside it.
    pub height: u32,
}

/// Where a value is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The step of its block. For a leaf, one that no loop spans.
    pub step: u32,
    /// Its position among the block's parameters and body.
    pub index: u32,
}

/// The reachable blocks of a function, by loop.
pub struct Nest {
    /// Every edge leads to a later step, except one to the header of a loop around it.
    pub steps: Vec<Step>,
    /// The step of each block.
    pub position: Vec<u32>,
    /// For each block, one entry for each edge into it.
    pub predecessors: Vec<SmallVec<[BlockId; 4]>>,
    /// Inner loops come first.
    pub loops: Vec<Loop>,
    /// The innermost loop of each block.
    pub loop_of: Vec<Option<usize>>,
    /// Whether some cycle has several ways in. Then there are no `loops`, and any edge may lead back.
    pub irreducible: bool,
}

impl Nest {
    pub fn new(function: &Function) -> Nest {
        let (order, count) = (function.reverse_postorder(), function.blocks.len());
        let mut nest = Nest {
            steps: Vec::new(),
            position: vec![u32::MAX; count],
            predecessors: vec![SmallVec::new(); count],
            loops: Vec::new(),
            loop_of: vec![None; count],
            irreducible: false,
        };
        for (position, &block) in (0..).zip(&order) {
            nest.position[block.index()] = position;
            for edge in function[block].exit.edges() {
                nest.predecessors[edge.to.index()].push(block);
            }
        }
        if nest.find_loops(&order).is_none() {
            nest.irreducible = true;
            nest.loops.clear();
            nest.loop_of.fill(None);
        }
        nest.arrange(&order);
        nest
    }

    /// Walks back from the latches of each header, stepping over the loops already found. A walk that
    /// gets to before the header has found a second way in.
    fn find_loops(&mut self, order: &[BlockId]) -> Option<()> {
        let mut outermost: Vec<BlockId> = (0..self.position.len() as u32).map(BlockId).collect();
        let mut todo = Vec::new();
        for &header in order.iter().rev() {
            let start = self.position[header.index()];
            let latches = self.predecessors[header.index()].iter();
            todo.extend(latches.filter(|latch| self.position[latch.index()] >= start));
            if todo.is_empty() {
                continue;
            }
            let (id, mut steps, mut height) = (self.loops.len(), 2, 0);
            self.loop_of[header.index()] = Some(id);
            while let Some(block) = todo.pop() {
                let block = find(&mut outermost, block);
                if block == header {
                    continue;
                }
                if self.position[block.index()] < start {
                    return None;
                }
                outermost[block.index()] = header;
                match *self.loop_of[block.index()].get_or_insert(id) {
                    inner if inner == id => steps += 1,
                    inner => {
                        let inner = &mut self.loops[inner];
                        inner.parent = Some(id);
                        (steps, height) = (steps + inner.span.end, height.max(inner.height + 1));
                    }
                }
                todo.extend_from_slice(&self.predecessors[block.index()]);
            }
            self.loops.push(Loop { header, parent: None, span: 0..steps, height });
        }
        Some(())
    }

    /// Gives each block the next free step of its loop, and each loop a run of its parent's.
    fn arrange(&mut self, order: &[BlockId]) {
        self.steps = vec![Step::Block(Function::ENTRY); order.len() + self.loops.len()];
        let top = self.loops.len();
        let mut next = vec![0; top + 1];
        for &block in order {
            if let Some(id) = self.headed_by(block) {
                let Loop { parent, span, .. } = &mut self.loops[id];
                let start = next[parent.unwrap_or(top)];
                *span = start..start + span.end;
                (next[id], next[parent.unwrap_or(top)]) = (span.start, span.end);
                self.steps[span.end as usize - 1] = Step::Repeat(block);
            }
            let next = &mut next[self.loop_of[block.index()].unwrap_or(top)];
            self.position[block.index()] = *next;
            self.steps[*next as usize] = Step::Block(block);
            *next += 1;
        }
    }

    /// The loop that has this header.
    pub fn headed_by(&self, block: BlockId) -> Option<usize> {
        self.loop_of[block.index()].filter(|&id| self.loops[id].header == block)
    }

    /// The blocks among these steps.
    pub fn blocks(&self, span: Range<u32>) -> impl Iterator<Item = BlockId> + '_ {
        self.steps[span.start as usize..span.end as usize].iter().filter_map(|step| match *step {
            Step::Block(block) => Some(block),
            Step::Repeat(_) => None,
        })
    }

    pub fn all_blocks(&self) -> impl Iterator<Item = BlockId> + '_ {
        self.blocks(0..self.steps.len() as u32)
    }

    /// Where each value is defined.
    pub fn places(&self, function: &Function) -> Vec<Place> {
        let mut places = vec![Place { step: u32::MAX, index: 0 }; function.nodes.count()];
        for id in self.all_blocks() {
            let (step, block) = (self.position[id.index()], &function[id]);
            for (index, value) in (0..).zip(block.params.iter().chain(&block.body)) {
                places[value.index()] = Place { step, index };
            }
        }
        places
    }
}

/// Union-find with path halving.
fn find(parents: &mut [BlockId], mut block: BlockId) -> BlockId {
    while parents[block.index()] != block {
        parents[block.index()] = parents[parents[block.index()].index()];
        block = parents[block.index()];
    }
    block
}
