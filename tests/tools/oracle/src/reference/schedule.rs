//! Runs a launch: one threadgroup after another, each as coroutines that meet at barriers and at
//! SIMD operations.

use std::collections::BTreeMap;

use super::Discard;
use super::hooks::{Lane, MACHINE, Machine, with_machine};
use super::kernel::{Code, Kernel};
use super::memory::{Layout, Memory, Region, SIMD_WIDTH, Space, address_of};
use super::runtime::{Argument, Call, Intrinsic, Noise, Simd, State, Work};
use super::thread::{Group, Status, Thread};
use crate::launch::{Buffers, Launch};

/// What Metal leaves open, as one run chooses it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    /// Groups, SIMD groups and lanes run from the last to the first, and atomic loads can be stale.
    pub(super) reversed: bool,
    /// Otherwise they run in steps of this prime, which is greater than any count of them.
    pub(super) stride: Option<usize>,
    /// The byte that fills uninitialized memory and unspecified results.
    pub(super) junk: u8,
    pub(super) noise: Noise,
    pub(super) flush_subnormals: bool,
    pub(super) nan: Option<u32>,
}

/// What came of running a launch.
pub struct Run {
    pub result: Result<(), Discard>,
    /// How many blocks were entered.
    pub blocks: usize,
    pub steps: u64,
    /// Whether any result was one that a device may round differently.
    pub(super) inexact: bool,
    /// Whether arithmetic gave a NaN.
    pub(super) made_nan: bool,
    pub(super) used_atomics: bool,
    pub(super) buffers: BTreeMap<u32, Region>,
}

impl Run {
    /// The bytes that stores left in the buffers.
    pub fn stored(&self) -> impl Iterator<Item = u8> {
        let pairs =
            self.buffers.values().flat_map(|region| region.stored.iter().zip(&region.bytes));
        pairs.filter(|(stored, _)| stored.is_some()).map(|(_, &byte)| byte)
    }

    /// The buffers as the kernel left them.
    pub fn contents(&self) -> Buffers {
        self.buffers.iter().map(|(&slot, region)| (slot, region.bytes.clone())).collect()
    }
}

impl Kernel {
    /// Runs a launch whose buffers start as `contents`.
    pub fn run(&self, launch: &Launch, contents: &Buffers, conditions: Conditions) -> Run {
        MACHINE.set(Some(Machine {
            state: self.state(launch, contents, conditions),
            intrinsics: self.intrinsics.clone(),
            in_step: self.uses_simd(),
            lanes: Vec::new(),
            entered: vec![false; self.blocks],
            steps: 0,
        }));
        set_flushing(conditions.flush_subnormals);
        let result = self.dispatch(launch, contents, conditions);
        set_flushing(false);
        let Machine { mut state, entered, steps, .. } = MACHINE.take().expect("it was set above");
        let buffers = state.memory.regions.drain(self.regions.len()..);
        Run {
            result,
            blocks: entered.iter().filter(|&&entered| entered).count(),
            steps,
            inexact: state.inexact,
            made_nan: state.made_nan,
            used_atomics: state.used_atomics,
            buffers: contents.keys().copied().zip(buffers).collect(),
        }
    }

    fn state(&self, launch: &Launch, contents: &Buffers, conditions: Conditions) -> State {
        let mut memory = Memory::new();
        for (number, &layout) in self.regions.iter().enumerate() {
            memory.add(layout, self.globals.get(number).cloned().unwrap_or_default());
        }
        for bytes in contents.values() {
            memory.add(Layout { space: Space::Device, size: bytes.len() }, bytes.clone());
        }
        let mut defined = Vec::new();
        for &(index, region) in &self.constants {
            if let Some(value) = launch.constants.get(&index) {
                memory.regions[region].bytes[..value.length].copy_from_slice(&value.bytes());
                defined.push(address_of(region));
            }
        }
        let Conditions { junk, noise, nan, .. } = conditions;
        State {
            memory,
            group: Group::default(),
            arguments: Vec::new(),
            defined,
            junk,
            noise,
            nan,
            made_nan: false,
            used_atomics: false,
            overwritten: conditions.reversed.then(Default::default),
            inexact: false,
        }
    }

    /// The kernel's arguments, once the constructors have said which exist.
    fn bind(&self, launch: &Launch, contents: &Buffers, state: &mut State) {
        for parameter in &self.parameters {
            let enabled =
                parameter.condition.is_none_or(|global| state.memory.regions[global].bytes[0] != 0);
            state.arguments.push(if !parameter.kind.ends_with("buffer") {
                Argument::BuiltIn(parameter.kind.clone())
            } else if !enabled {
                Argument::Pointer(0)
            } else if parameter.in_threadgroup {
                let size =
                    launch.threadgroup_memory.get(&parameter.slot).map_or(0, |&size| size as usize);
                Argument::Pointer(
                    state.memory.add(Layout { space: Space::Threadgroup, size }, Vec::new()),
                )
            } else {
                let number = contents.keys().position(|&slot| slot == parameter.slot);
                Argument::Pointer(
                    number.map_or(0, |number| address_of(self.regions.len() + number)),
                )
            });
        }
    }

    fn dispatch(
        &self,
        launch: &Launch,
        contents: &Buffers,
        conditions: Conditions,
    ) -> Result<(), Discard> {
        run_group(self.construct, 1, conditions)?;
        with_machine(|machine| self.bind(launch, contents, &mut machine.state));
        for index in in_order(launch.groups().iter().product::<u32>() as usize, conditions) {
            let group = Group::new(launch, index as u32);
            with_machine(|machine| machine.state.group = group);
            run_group(self.main, group.threads(), conditions)?;
        }
        Ok(())
    }
}

/// Has this thread's arithmetic treat subnormal numbers as zero, or stop doing so.
fn set_flushing(flush: bool) {
    const DEFAULT: u32 = 0x1f80;
    const FLUSH_OPERANDS_AND_RESULTS: u32 = 0x8040;
    let control = if flush { DEFAULT | FLUSH_OPERANDS_AND_RESULTS } else { DEFAULT };
    // SAFETY: only the treatment of subnormals changes, and the caller restores it.
    unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) &control, options(nostack)) };
}

fn in_order(count: usize, conditions: Conditions) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| match conditions.stride {
        _ if conditions.reversed => count - 1 - index,
        Some(stride) => (index + count / 2) * stride % count,
        None => index,
    })
}

fn run_group(code: Code, count: usize, conditions: Conditions) -> Result<(), Discard> {
    with_machine(|machine| {
        machine.state.memory.start_group(count, conditions.junk);
        machine.lanes = vec![Lane::default(); count];
    });
    let mut threads: Vec<_> = (0..count).map(|_| Thread::new(code)).collect();
    loop {
        for simd in in_order(count.div_ceil(SIMD_WIDTH), conditions) {
            let first = simd * SIMD_WIDTH;
            run_simd_group(&mut threads[first..count.min(first + SIMD_WIDTH)], first, conditions)?;
        }
        // As on Apple's GPUs, a barrier does not wait for threads that have returned.
        threads
            .iter()
            .map(|thread| thread.status)
            .filter(|&status| status != Status::Done)
            .try_fold(None, |seen, status| {
                if seen.is_none_or(|seen| seen == status) {
                    Ok(Some(status))
                } else {
                    Err(Discard::Undefined)
                }
            })?;
        let mut waiting =
            threads.iter_mut().filter(|thread| thread.status != Status::Done).peekable();
        if waiting.peek().is_none() {
            return Ok(());
        }
        waiting.for_each(|thread| thread.status = Status::Ready);
        with_machine(|machine| machine.state.memory.barrier(None));
    }
}

/// Runs lanes until each has returned or waits at a barrier. `first` is the first one's index in the group.
fn run_simd_group(
    lanes: &mut [Thread],
    first: usize,
    conditions: Conditions,
) -> Result<(), Discard> {
    loop {
        for lane in in_order(lanes.len(), conditions) {
            if lanes[lane].status == Status::Ready {
                with_machine(|machine| machine.state.memory.thread = first + lane);
                lanes[lane].resume();
                if let Status::Failed(discard) = lanes[lane].status {
                    return Err(discard);
                }
                with_machine(|machine| machine.state.memory.settle())?;
            }
        }
        let position = |thread: &Thread| match thread.status {
            Status::Converging(position) => Some(position),
            _ => None,
        };
        let Some(earliest) = lanes.iter().filter_map(position).min() else { return Ok(()) };
        let active: Vec<_> =
            (0..lanes.len()).filter(|&lane| position(&lanes[lane]) == Some(earliest)).collect();
        with_machine(|machine| converge(machine, first, &active))?;
        active.into_iter().for_each(|lane| lanes[lane].status = Status::Ready);
    }
}

/// Runs the operation at which these lanes have met.
fn converge(machine: &mut Machine, first: usize, active: &[usize]) -> Result<(), Discard> {
    let lanes = &mut machine.lanes[first..];
    let Some(number) = lanes[active[0]].intrinsic else { return Ok(()) };
    let Intrinsic { signature, work: Work::Together(compute) } = &machine.intrinsics[number] else {
        machine.state.memory.barrier(Some(first / SIMD_WIDTH));
        return Ok(());
    };
    let mut words = [None; SIMD_WIDTH];
    active.iter().for_each(|&lane| words[lane] = Some(lanes[lane].words.as_slice()));
    let mut results = Vec::new();
    for &me in active {
        for lane in 0..signature.result.lanes {
            let call = Call { signature, words: &lanes[me].words, lane };
            results.push(compute(&mut machine.state, Simd { call, me, words: &words })?);
        }
    }
    machine.steps += 4 * results.len() as u64;
    for (&me, result) in active.iter().zip(results.chunks(signature.result.lanes)) {
        lanes[me].words[..result.len()].copy_from_slice(result);
    }
    Ok(())
}
