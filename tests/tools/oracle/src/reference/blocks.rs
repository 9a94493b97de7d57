//! Orders a function's blocks so that lanes which took different paths meet again as soon as they can.
//!
//! Of the lanes of a SIMD group, those at the earliest position always run first. Every block comes
//! after those that lead to it, a loop's blocks come before whatever follows the loop, and starting
//! another iteration counts as the loop's last position.

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::GraphMap;
use petgraph::{Directed, Incoming};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::llvm::Block;

type Graph = GraphMap<usize, (), Directed, FxBuildHasher>;

pub enum Step {
    /// The instructions of a block.
    Body(Block),
    /// The start of an iteration, at a loop's header.
    Iterate(Block),
}

pub fn order(blocks: &[Block]) -> Vec<Step> {
    let numbers: FxHashMap<_, _> = blocks.iter().copied().zip(0..).collect();
    let mut graph = Graph::default();
    for (from, block) in blocks.iter().enumerate() {
        graph.add_node(from);
        graph.extend(block.successors().iter().map(|to| (from, numbers[to])));
    }
    let mut steps = Vec::new();
    visit(&graph, blocks, &mut steps);
    steps
}

fn visit(graph: &Graph, blocks: &[Block], steps: &mut Vec<Step>) {
    for component in kosaraju_scc(graph).into_iter().rev() {
        let inside = |node: &usize| component.contains(node);
        let entered =
            |&node: &usize| graph.neighbors_directed(node, Incoming).any(|from| !inside(&from));
        let header = component.iter().copied().find(entered).unwrap_or(component[0]);
        if component.len() == 1 && !graph.contains_edge(header, header) {
            steps.push(Step::Body(blocks[header]));
            continue;
        }
        let mut body = Graph::default();
        for &from in &component {
            body.add_node(from);
            body.extend(
                graph.neighbors(from).filter(|to| inside(to) && *to != header).map(|to| (from, to)),
            );
        }
        visit(&body, blocks, steps);
        steps.push(Step::Iterate(blocks[header]));
    }
}
