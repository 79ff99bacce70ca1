//! Holds decimals, CHAR and dates to PostgreSQL's, where Db2's documentation agrees with it.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::Duration;

use cobol_verify::runner::process::Command;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::{run, session};

/// Runs the lines in a server of its own that listens nowhere, and gives the value of each column named `result`.
fn postgres(script: String) -> Vec<String> {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let server = which::which("postgres").ok().or(versions.map(|version| version.path().join("bin/postgres")).max());
    let server: PathBuf = server.expect("PostgreSQL is not installed").canonicalize().unwrap();
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    // PostgreSQL does not run as root.
    let is_root = folder.path().metadata().unwrap().uid() == 0;
    let tool = |name, arguments: &[&str], input: String| {
        let program = server.with_file_name(name);
        let as_nobody =
            || Command::new("setpriv").args(["--reuid=65534", "--regid=65534", "--clear-groups"]).arg(&program);
        let command = if is_root { as_nobody() } else { Command::new(&program) };
        let finished =
            command.args(arguments).cwd(&folder).stdin(input).time_limit(Duration::from_secs(300)).run().unwrap();
        assert!(
            finished.succeeded() && !finished.text().contains("ERROR"),
            "{}",
            String::from_utf8_lossy(&finished.stderr)
        );
        String::from_utf8(finished.stdout).unwrap()
    };
    tool("initdb", &["--no-sync", "--no-locale", "-D", "data"], String::new());
    let output = tool("postgres", &["--single", "-F", "-D", "data", "postgres"], script);
    output
        .lines()
        .filter_map(|line| Some(line.split_once("result = \"")?.1.rsplit_once("\"\t")?.0.to_owned()))
        .collect()
}

/// Expressions as Db2 and PostgreSQL write them.
fn expressions(random: &mut Pcg64) -> Vec<[String; 2]> {
    let mut decimal = || {
        let (sign, digits, scale) =
            (["", "-"][random.random_range(0..2)], random.random_range(1..9), random.random_range(1..5));
        let (whole, part) = (random.random_range(0..10_u64.pow(digits)), random.random_range(1..10_u64.pow(scale)));
        format!("({sign}{whole}.{part:0width$})", width = scale as usize)
    };
    let (a, b) = (decimal(), decimal());
    let mut word = || {
        (0..random.random_range(0..5)).map(|_| ['A', 'B', 'a', '1', ' '][random.random_range(0..5)]).collect::<String>()
    };
    let (s, t) = (word(), word());
    let mut date = || {
        let first = jiff::civil::date(random.random_range(1896..2104), random.random_range(1..13), 1);
        format!(
            "DATE '{}'",
            first.last_of_month() - jiff::Span::new().days([0, 0, 1, 2, 17][random.random_range(0..5)])
        )
    };
    let (d, e) = (date(), date());
    let (n, m) = (random.random_range(-500..500), random.random_range(1..40));
    let order = |left: &str, right: &str| {
        format!("CASE WHEN {left} < {right} THEN 'L' WHEN {left} = {right} THEN 'E' ELSE 'G' END")
    };
    let padded = format!("CAST('{s}' AS CHAR(6))");
    let same = [
        format!("{a} + {b}"),
        format!("{a} - {b}"),
        format!("{a} * {b}"),
        format!("MOD({a}, {b})"),
        format!("FLOOR({a}) + CEILING({b})"),
        format!("({n}) / {m}"),
        order(&a, &b),
        order(&padded, &format!("CAST('{t}' AS CHAR(4))")),
        order(&d, &e),
        format!("CASE WHEN {padded} LIKE '%{t}_' THEN 'Y' ELSE 'N' END"),
        format!("UPPER(RTRIM({padded})) || LTRIM('{t}') || REPLACE('{s}', 'A', 'xy')"),
    ];
    let mut all = Vec::from(same.map(|both| [both.clone(), both]));
    all.extend([
        [format!("DECIMAL({a} / {b}, 31, 3)"), format!("DIV({a} * 1000, {b}) * 0.001")],
        [format!("DECIMAL(ROUND({a} * {b}, 1), 31, 1)"), format!("ROUND({a} * {b}, 1)")],
        [format!("CAST({a} AS DECIMAL(15, 1))"), format!("TRUNC({a}, 1)")],
        [format!("{d} + ({n}) DAYS"), format!("{d} + ({n})")],
        [format!("{d} + ({n}) MONTHS"), format!("({d} + INTERVAL '{n} months')::date")],
        [format!("{d} - {m} YEARS"), format!("({d} - INTERVAL '{m} years')::date")],
        [format!("DAYS({d}) - DAYS({e})"), format!("{d} - {e}")],
        [
            format!("DAYOFWEEK_ISO({d}) * 1000 + DAYOFYEAR({d})"),
            format!("EXTRACT(ISODOW FROM {d}) * 1000 + EXTRACT(DOY FROM {d})"),
        ],
    ]);
    all
}

#[test]
fn random_expressions_agree_with_postgresql() {
    let mut random = Pcg64::seed_from_u64(1);
    let all: Vec<_> = (0..150).flat_map(|_| expressions(&mut random)).collect();
    let expected = postgres(all.iter().map(|[_, theirs]| format!("SELECT ({theirs})::text AS result\n")).collect());
    assert_eq!(expected.len(), all.len());
    let mut session = session("CREATE TABLE T (X INT)");
    for ([ours, _], expected) in all.iter().zip(expected) {
        assert_eq!(run(&mut session, &format!("VALUES {ours}")), expected, "{ours}");
    }
}
