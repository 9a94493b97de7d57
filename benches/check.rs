//! How long `m2v check rules/` takes. It fails if the median is over two seconds.

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

const RUNS: usize = 7;
const BUDGET: Duration = Duration::from_secs(2);

fn main() -> std::io::Result<ExitCode> {
    let mut times = Vec::new();
    for _ in 0..RUNS {
        let mut command = Command::new(env!("CARGO_BIN_EXE_m2v"));
        command
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .args(["check", "rules", "--deny", "warnings"]);
        let start = Instant::now();
        let output = command.output()?;
        times.push(start.elapsed());
        if !output.status.success() {
            eprint!("{}", String::from_utf8_lossy(&output.stderr));
            return Ok(ExitCode::FAILURE);
        }
    }
    times.sort();
    let (fastest, median, slowest) = (times[0], times[RUNS / 2], times[RUNS - 1]);
    println!(
        "m2v check rules/: median {median:.2?} ({fastest:.2?} to {slowest:.2?}), budget {BUDGET:?}"
    );
    Ok(if median <= BUDGET { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
