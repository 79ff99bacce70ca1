//! Times `cobol-verify compare` against `cmp`, and checks its counts: `cargo bench --bench compare [-- RECORDS]`.
//!
//! The files go to the temporary folder, two at a time: 700 bytes for each record.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Instant;

use assert_cmd::Command;
use cobol_verify::encoding::{CP037, invert};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

const COPYBOOK: &str = "       01 PAYMENT.
           05 PAY-ID       PIC X(16).
           05 PAY-KIND     PIC X(2).
           05 PAY-AMOUNT   PIC S9(9)V99.
           05 PAY-FEE      PIC S9(7)V99 COMP-3.
           05 PAY-TEXT     PIC X(100).
           05 PAY-PAYEE    PIC X(170).
           05 PAY-TIME     PIC X(26).
           05 FILLER       PIC X(20).
";

/// A prime, so that its multiples visit every record once.
const STRIDE: u64 = 1_000_000_007;

#[derive(Clone, Copy, Default)]
struct Changes {
    /// Every nth record has another amount.
    changed: Option<u64>,
    dropped: Option<u64>,
    is_shuffled: bool,
    is_ebcdic: bool,
}

fn write(path: &Path, records: u64, changes: Changes) {
    let (mut file, ebcdic) = (BufWriter::with_capacity(1 << 20, File::create(path).unwrap()), invert(CP037));
    for index in 0..records {
        let id = if changes.is_shuffled { index * STRIDE % records } else { index };
        if changes.dropped.is_some_and(|nth| id % nth == 1) {
            continue;
        }
        let cent = if changes.changed.is_some_and(|nth| id % nth == 0) { 'A' } else { 'B' };
        let (amount, text, payee) = (id * 7_919 % 999_983, format!("Order {}", id * 31), format!("Shop {}", id % 977));
        let mut record =
            format!("{id:016}01{amount:010}{cent}     {text:100}{payee:170}2025-06-17-14.30.56.780000{:20}", "")
                .into_bytes();
        if changes.is_ebcdic {
            record.iter_mut().for_each(|byte| *byte = ebcdic[usize::from(*byte)]);
        }
        record[29..34].copy_from_slice(&[0, 0, 0x12, (id % 10) as u8, 0x5C]);
        file.write_all(&record).unwrap();
    }
    file.flush().unwrap();
}

/// The least wall and CPU seconds of some rounds, and what the command printed.
fn measure(command: &mut Command, rounds: u64) -> (f64, f64, Vec<u8>) {
    let cpu = || getrusage(UsageWho::RUSAGE_CHILDREN).map(|used| used.user_time() + used.system_time()).unwrap();
    (0..rounds).fold((f64::MAX, f64::MAX, Vec::new()), |(least_wall, least_cpu, _), _| {
        let (start, before) = (Instant::now(), cpu());
        let printed = command.output().unwrap().stdout;
        let used = (cpu() - before).num_microseconds() as f64 / 1e6;
        (least_wall.min(start.elapsed().as_secs_f64()), least_cpu.min(used), printed)
    })
}

fn main() {
    let records: u64 = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(2_000_000);
    let rounds = (10_000_000 / records).clamp(1, 5);
    let folder = tempfile::tempdir().unwrap();
    let [copybook, expected, actual] = ["payment.cpy", "expected", "actual"].map(|name| folder.path().join(name));
    fs::write(&copybook, COPYBOOK).unwrap();
    let none = Changes::default();
    write(&expected, records, none);
    write(&actual, records, none);
    let (cmp_wall, cmp_cpu, _) = measure(Command::new("cmp").args([&expected, &actual]), rounds);
    println!("{records} records of 350 bytes; cmp: {cmp_wall:.2} s, {cmp_cpu:.2} s of CPU");

    let (key, changed) = (&["--key", "PAY-ID"][..], Some(100));
    let gaps = Changes { changed, dropped: Some(1_000), ..none };
    for (name, options, changes) in [
        ("equal", &[][..], none),
        ("EBCDIC against ASCII", &[], Changes { is_ebcdic: true, ..none }),
        ("by key, 1% changed", key, Changes { changed, ..none }),
        ("by key, 1% changed, 0.1% missing", key, gaps),
        ("in order, 1% changed, 0.1% missing", &[], gaps),
        ("in order, all changed", &[], Changes { changed: Some(1), ..none }),
        ("shuffled, 1% changed, 0.1% missing", key, Changes { is_shuffled: true, ..gaps }),
        ("shuffled, all changed", key, Changes { is_shuffled: true, changed: Some(1), ..none }),
    ] {
        write(&actual, records, changes);
        let mut command = Command::new(env!("CARGO_BIN_EXE_cobol-verify"));
        command.args(["compare", "--json", "--copybook"]).args([&copybook, &expected, &actual]).args(options);
        let (wall, cpu, printed) = measure(&mut command, rounds);
        let result: serde_json::Value = serde_json::from_slice(&printed).unwrap();
        let planted = |nth: Option<u64>, first: u64| nth.map_or(0, |nth| (records - first).div_ceil(nth));
        let counts = ["differing", "missing", "extra"].map(|count| result[count].as_u64().unwrap());
        assert_eq!(counts, [planted(changes.changed, 0), planted(changes.dropped, 1), 0], "{name}");
        let peak = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap().max_rss() / 1024;
        println!("{name:36} {wall:6.2} s {:5.1} x cmp {cpu:6.2} s of CPU, peak so far {peak} MB", wall / cmp_wall);
    }
}
