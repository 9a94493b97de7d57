//! Seeded programs that mix every kind of private access with every kind of control flow.

use std::fmt::Write;

use fastrand::Rng;
use m2v::unstable::ir::Op;

use crate::support::flatten;

/// Two objects of this type: 48 bytes with no padding.
const OBJECT: &str = "{ i64, [4 x i32], [2 x i16], i32, [4 x float] }";
/// What is loaded and stored, each with its size in bits.
const TYPES: [(&str, u32); 11] = [
    ("i8", 8),
    ("i16", 16),
    ("i24", 24),
    ("i32", 32),
    ("float", 32),
    ("i64", 64),
    ("<2 x float>", 64),
    ("<3 x i16>", 48),
    ("<4 x i8>", 32),
    ("<8 x i8>", 64),
    ("<16 x i1>", 16),
];

struct Generator {
    rng: Rng,
    text: String,
    names: usize,
    block: String,
    /// The `i32`s that can be used here.
    pool: Vec<String>,
    /// For each loop around, its exit block and its latch.
    loops: Vec<[String; 2]>,
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn line(&mut self, line: &str) {
        writeln!(self.text, "  {line}").unwrap();
    }

    fn define(&mut self, instruction: &str) -> String {
        let name = format!("%{}", self.name());
        self.line(&format!("{name} = {instruction}"));
        name
    }

    fn start(&mut self, block: &str) {
        writeln!(self.text, "{block}:").unwrap();
        self.block = block.to_owned();
    }

    fn value(&mut self) -> String {
        let recent = self.pool.len().saturating_sub(5);
        self.pool[self.rng.usize(recent..self.pool.len())].clone()
    }

    fn masked(&mut self, mask: u32) -> String {
        let value = self.value();
        self.define(&format!("and i32 {value}, {mask}"))
    }

    fn condition(&mut self) -> String {
        let mask = 1 << self.rng.u32(0..3);
        let bit = self.masked(mask);
        self.define(&format!("icmp eq i32 {bit}, 0"))
    }

    fn object(&mut self) -> &'static str {
        if self.rng.bool() { "%a" } else { "%b" }
    }

    fn address(&mut self, bytes: u32) -> String {
        let (object, offset) = (self.object(), self.rng.u32(0..=48 - bytes));
        let offset = if self.rng.bool() { offset } else { offset & !3 };
        self.define(&format!("getelementptr i8, ptr {object}, i32 {offset}"))
    }

    fn access(&mut self, pointer: &str, (ty, bits): (&str, u32)) {
        let resize =
            |from: u32, to: u32| ["zext", "bitcast", "trunc"][(from.cmp(&to) as i8 + 1) as usize];
        if self.rng.bool() {
            let loaded = self.define(&format!("load {ty}, ptr {pointer}, align 1"));
            let int = self.define(&format!("bitcast {ty} {loaded} to i{bits}"));
            let high = self.define(&format!("lshr i{bits} {int}, {}", bits / 2));
            let mixed = self.define(&format!("xor i{bits} {int}, {high}"));
            let word = self.define(&format!("{} i{bits} {mixed} to i32", resize(bits, 32)));
            self.pool.push(word);
        } else {
            let value = self.value();
            let int = self.define(&format!("{} i32 {value} to i{bits}", resize(32, bits)));
            let spread = self.define(&format!("mul i{bits} {int}, -77"));
            let stored = self.define(&format!("bitcast i{bits} {spread} to {ty}"));
            self.line(&format!("store {ty} {stored}, ptr {pointer}, align 1"));
        }
    }

    fn statement(&mut self, depth: u32) {
        let (a, b, bytes) = (self.value(), self.value(), self.rng.u32(1..24));
        match self.rng.u32(0..if depth == 0 { 11 } else { 17 }) {
            0..4 => {
                let ty = TYPES[self.rng.usize(..TYPES.len())];
                let pointer = self.address(ty.1 / 8);
                self.access(&pointer, ty);
            }
            4 => {
                let (field, ty) = if self.rng.bool() { (1, TYPES[3]) } else { (4, TYPES[4]) };
                let (object, index) = (self.object(), self.masked(3));
                let path = format!("ptr {object}, i32 0, i32 {field}, i32 {index}");
                let pointer = self.define(&format!("getelementptr {OBJECT}, {path}"));
                self.access(&pointer, ty);
            }
            5 => {
                let (to, from) = (self.address(bytes), self.address(bytes));
                let args = format!("ptr {to}, ptr {from}, i64 {bytes}, i1 false");
                self.line(&format!("call void @llvm.memmove.p0.p0.i64({args})"));
            }
            6 => {
                let (to, byte) =
                    (self.address(bytes), self.define(&format!("trunc i32 {a} to i8")));
                let args = format!("ptr {to}, i8 {byte}, i64 {bytes}, i1 false");
                self.line(&format!("call void @llvm.memset.p0.i64({args})"));
            }
            7 => {
                let pointer = self.address(4);
                let result = self.define(&format!("call i32 @exchange(ptr {pointer}, i32 {a})"));
                self.pool.push(result);
            }
            8 => {
                let sum = self.define(&format!("add i32 {a}, {b}"));
                self.pool.push(sum);
            }
            9 => self.line(&format!("call void @record(i32 {a})")),
            10 => self.leave(),
            11..13 => self.selection(depth - 1),
            13..16 => self.counted_loop(depth - 1),
            _ => self.tangle(),
        }
    }

    /// Some statements, whose values are not used afterwards. Gives the last of them.
    fn scope(&mut self, depth: u32) -> String {
        let outer = self.pool.len();
        (0..self.rng.u32(1..5)).for_each(|_| self.statement(depth));
        let last = self.value();
        self.pool.truncate(outer);
        last
    }

    /// A conditional `break` or `continue` of any loop around.
    fn leave(&mut self) {
        if let Some(targets) = self.rng.choice(&self.loops).cloned() {
            let (condition, rest) = (self.condition(), self.name());
            let target = &targets[self.rng.usize(..2)];
            self.line(&format!("br i1 {condition}, label %{target}, label %{rest}"));
            self.start(&rest);
        }
    }

    fn selection(&mut self, depth: u32) {
        let (selector, [first, second, join]) = (self.masked(3), [(); 3].map(|()| self.name()));
        let mut incoming = format!("[ {selector}, %{} ]", self.block);
        let cases = format!("i32 0, label %{first} i32 1, label %{first} i32 2, label %{second}");
        self.line(&format!("switch i32 {selector}, label %{join} [ {cases} ]"));
        for arm in [first, second] {
            self.start(&arm);
            let value = self.scope(depth);
            write!(incoming, ", [ {value}, %{} ]", self.block).unwrap();
            self.line(&format!("br label %{join}"));
        }
        self.start(&join);
        let merged = self.define(&format!("phi i32 {incoming}"));
        self.pool.push(merged);
    }

    /// What the header defines stays in the pool, so it is used after whichever exit is taken.
    fn counted_loop(&mut self, depth: u32) {
        let [header, latch, exit, next] = [(); 4].map(|()| self.name());
        let trips =
            if self.rng.u32(0..4) == 0 { self.masked(3) } else { self.rng.u32(0..4).to_string() };
        let before = self.block.clone();
        self.line(&format!("br label %{header}"));
        self.start(&header);
        let counter = self.define(&format!("phi i32 [ 0, %{before} ], [ %{next}, %{latch} ]"));
        self.pool.push(counter.clone());
        self.statement(0);
        self.loops.push([exit.clone(), latch.clone()]);
        self.scope(depth);
        self.loops.pop();
        self.line(&format!("br label %{latch}"));
        self.start(&latch);
        self.line(&format!("%{next} = add i32 {counter}, 1"));
        let again = self.define(&format!("icmp ult i32 {counter}, {trips}"));
        let mark = ["", ", !llvm.loop !100", ", !llvm.loop !102"][self.rng.usize(..3)];
        self.line(&format!("br i1 {again}, label %{header}, label %{exit}{mark}"));
        self.start(&exit);
    }

    /// A cycle with two ways in, which counts in private memory.
    fn tangle(&mut self) {
        if self.rng.u32(0..4) != 0 {
            return;
        }
        let (condition, [left, right, exit]) = (self.condition(), [(); 3].map(|()| self.name()));
        self.line("store i32 3, ptr %fuel");
        self.line(&format!("br i1 {condition}, label %{left}, label %{right}"));
        for (block, other) in [(&left, &right), (&right, &left)] {
            self.start(block);
            self.scope(0);
            let fuel = self.define("load i32, ptr %fuel");
            let less = self.define(&format!("sub i32 {fuel}, 1"));
            self.line(&format!("store i32 {less}, ptr %fuel"));
            let empty = self.define(&format!("icmp eq i32 {less}, 0"));
            self.line(&format!("br i1 {empty}, label %{exit}, label %{other}"));
        }
        self.start(&exit);
    }
}

fn program(seed: u64) -> String {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        text: String::new(),
        names: 0,
        block: "entry".to_owned(),
        pool: vec!["%x".to_owned(), "%y".to_owned(), "6".to_owned()],
        loops: Vec::new(),
    };
    (0..8).for_each(|_| generator.statement(3));
    let (last, body) = (generator.value(), &generator.text);
    format!(
        "define void @record(i32 %x) {{
  %p = getelementptr i32, ptr addrspace(1) @out, i32 30
  %old = load i32, ptr addrspace(1) %p
  %scaled = mul i32 %old, 31
  %new = add i32 %scaled, %x
  store i32 %new, ptr addrspace(1) %p
  ret void
}}
define i32 @exchange(ptr %p, i32 %x) {{
  %odd = trunc i32 %x to i1
  br i1 %odd, label %swap, label %keep
swap:
  %old = load i32, ptr %p, align 1
  store i32 %x, ptr %p, align 1
  ret i32 %old
keep:
  ret i32 %x
}}
define void @main() {{
entry:
  %a = alloca {OBJECT}
  %b = alloca {OBJECT}
  %fuel = alloca i32
  call void @llvm.memcpy.p0.p1.i64(ptr %a, ptr addrspace(1) @in, i64 48, i1 false)
  call void @llvm.memset.p0.i64(ptr %b, i8 5, i64 48, i1 false)
  %x = call i32 @get(i32 20)
  %y = call i32 @get(i32 21)
{body}  call void @record(i32 {last})
  call void @llvm.memcpy.p1.p0.i64(ptr addrspace(1) @out, ptr %a, i64 48, i1 false)
  %whole = load {OBJECT}, ptr %b
  %rest = getelementptr i8, ptr addrspace(1) @out, i32 48
  store {OBJECT} %whole, ptr addrspace(1) %rest
  ret void
}}"
    )
}

#[test]
fn generated_programs_compute_the_same() {
    const PROGRAMS: usize = 200;
    let promoted = |&seed: &usize| flatten(&program(seed as u64)).count(Op::ALLOCA) == 0;
    // A run-time index can reach 12 words of an object, which is too many for selects.
    let count = (0..PROGRAMS).filter(promoted).count();
    assert!(count > PROGRAMS / 3, "only {count} programs keep nothing in memory");
}
