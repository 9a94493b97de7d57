//! Control-flow graphs, as the successors of each block. Block 0 leads to block 1, every block can
//! be reached, the first successor of each lies ahead of it, and only the last has none.

use fastrand::Rng;

type Graph = Vec<Vec<usize>>;

const DEEPEST: usize = 12;

pub fn graph(rng: &mut Rng) -> Graph {
    let mut graph = if rng.bool() { tangle(rng) } else { nest(rng) };
    graph.push(Vec::new());
    graph
}

/// A chain with edges added between any two blocks, which is seldom reducible.
fn tangle(rng: &mut Rng) -> Graph {
    let last = rng.usize(3..16);
    let successors = |block: usize| {
        let extra = if block == 0 { 0 } else { [0, 1, 1, 1, 2, 4][rng.usize(..6)] };
        [block + 1].into_iter().chain((0..extra).map(|_| rng.usize(1..=last))).collect()
    };
    (0..last).map(successors).collect()
}

/// Selections and loops inside each other, with exits and repeats across several levels.
fn nest(rng: &mut Rng) -> Graph {
    let mut graph = vec![vec![1]];
    let depth = rng.usize(2..=DEEPEST);
    construct(rng, &mut graph, depth, &mut Vec::new());
    graph
}

/// A loop around the place being written: its header, and the blocks that leave it early.
struct Loop {
    header: usize,
    breaks: Vec<usize>,
}

/// Adds a block that falls through to the next.
fn block(graph: &mut Graph) -> usize {
    graph.push(vec![graph.len() + 1]);
    graph.len() - 1
}

fn construct(rng: &mut Rng, graph: &mut Graph, depth: usize, loops: &mut Vec<Loop>) {
    let head = block(graph);
    if depth == 0 {
        if !loops.is_empty() {
            let level = rng.usize(..loops.len());
            if rng.bool() {
                loops[level].breaks.push(head)
            } else {
                graph[head].push(loops[level].header)
            }
        }
        return;
    }
    if rng.u8(..3) == 0 {
        loops.push(Loop { header: head, breaks: Vec::new() });
        construct(rng, graph, depth - 1, loops);
        let latch = block(graph);
        graph[latch].push(head);
        for from in loops.pop().into_iter().flat_map(|inner| inner.breaks) {
            graph[from].push(latch + 1);
        }
        return;
    }
    // The deep arm is the second successor, which is taken more often.
    let shallow = rng.usize(..depth.min(2));
    construct(rng, graph, shallow, loops);
    let skip = block(graph);
    graph[head].push(skip + 1);
    construct(rng, graph, depth - 1, loops);
    graph[skip][0] = graph.len();
}
