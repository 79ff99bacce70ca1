//! Times each command beside a floor: `cargo bench --bench features [-- [WORD] [--faults] [--pairs=FOLDER]]`.
//! A word picks the rows that have it in their names. `COBOL_VERIFY` names another binary to time.

mod large;
mod shapes;
mod timing;

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use self::timing::{median, once};

/// These are for a pair: a folder with `cobol`, `copy`, `java`, and a `case.json` that names the main program.
const SOURCES: &str = r#"--copybook "$1/copy" --cobol-src "$1/$(grep -o 'cobol/[^"]*' "$1/case.json" | head -n 1)""#;
const COBC: &str = r#"cobc -b -std=ibm -debug -I "$1/copy" -o ALL.so "$1"/cobol/*"#;
/// The programs end at once for want of input, so a floor is if anything too low.
const COBOL_RUN: &str = r#"{ COB_PRE_LOAD=ALL cobcrun "$(basename "$(ls "$1"/cobol/* | head -n 1)" .cbl)"; true; }"#;
const JAVA: &str = r#"javac -d . "$1"/java/*.java &&
    { java "$(basename "$(grep -l 'void main' "$1"/java/*.java | head -n 1)" .java)"; true; }"#;
/// A job that finds no input ends once Spark has started.
const SPARK: &str = r#"javac -cp "$SPARK_HOME/jars/*" -d . "$1"/java/*.java && jar cf job.jar ./*.class &&
    { "$SPARK_HOME/bin/spark-submit" --master local --class "$(basename "$1"/java/*.java .java)" job.jar; true; }"#;
const SERVE: &str = r#""$VERIFY" serve --listen 127.0.0.1:0 > address & echo $! > pid
    until grep -q token= address; do sleep 0.05; done"#;
const UPLOAD: &str = r#"url=$(grep -o 'http://[^/]*' address)/api/jobs auth="Authorization: Bearer $(cat cobol-verify-jobs/token)"
    curl -sf -H "$auth" $(for file in "$1"/cobol/* "$1"/copy/* "$1"/java/*; do echo "-F file=@$file"; done) "$url" &&
    until curl -sf -H "$auth" "$url/1" | grep -q '"state":"done"'; do sleep 0.05; done
    curl -sf -H "$auth" "$url/1/report.html" | grep -q PASS; code=$?; kill "$(cat pid)"; exit $code"#;

struct Table {
    word: String,
}

impl Table {
    /// `floor` is a script and its input.
    fn row(&self, name: &str, floor: (&str, &Path), before: &str, script: &str, input: &Path) {
        if name.contains(&self.word) {
            let (floor, own) = (median("", floor.0, floor.1), median(before, script, input));
            assert!(floor.code == 0 && [0, 1, 3].contains(&own.code), "{name}: codes {} and {}", floor.code, own.code);
            let (ratio, timing::Measure { seconds, code, megabytes }) = (own.seconds / floor.seconds, own);
            println!("| {name} | {:.2} s | {seconds:.2} s | {ratio:.1} | {megabytes} MB | {code} |", floor.seconds);
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.file_stem().unwrap().display().to_string()
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let fixtures = fs::canonicalize("fixtures").unwrap();
    let folder = arguments.iter().find_map(|argument| argument.strip_prefix("--pairs="));
    let mut pairs = entries(&folder.map_or(fixtures.join("pairs"), |folder| fs::canonicalize(folder).unwrap()));
    pairs.retain(|pair| pair.join("case.json").exists());
    if arguments.contains(&"--faults".into()) {
        return faults(&pairs);
    }
    let table = Table { word: arguments.into_iter().find(|it| !it.starts_with("--")).unwrap_or_default() };
    println!("| Command | Floor | Time | Ratio | Memory | Exit code |\n|---|---|---|---|---|---|");
    let scratch = TempDir::new().unwrap();
    let sized = [100, 1000, 10_000].map(|decisions| {
        let folder = scratch.path().join(decisions.to_string());
        large::write_pair(&folder, decisions);
        (format!("{} lines", decisions * 10), folder)
    });
    reading(&table, scratch.path(), &sized);
    verifying(&table, &fixtures, &pairs, &sized[..2]);
}

fn reading(table: &Table, scratch: &Path, sized: &[(String, PathBuf)]) {
    for fields in [2000, 20_000] {
        let copybook = scratch.join(format!("WIDE{fields}.cpy"));
        large::write_copybook(&copybook, fields);
        let floor = (r#"cobc -E "$1""#, copybook.as_path());
        table.row(&format!("`layout`, {fields} fields"), floor, "", r#"exec "$VERIFY" layout "$1""#, &copybook);
    }
    for (size, pair) in sized {
        let floor = (r#"cobc -std=ibm -fsyntax-only "$1"/cobol/*"#, pair.as_path());
        for option in ["", " --json"] {
            let script = format!(r#"exec "$VERIFY" analyze{option} {SOURCES}"#);
            table.row(&format!("`analyze{option}`, {size}"), floor, "", &script, pair);
        }
    }
    for fields in [1000, 10_000] {
        let program = scratch.join(format!("FLAT{fields}.cbl"));
        large::write_flat(&program, fields);
        let floor = (r#"cobc -std=ibm -fsyntax-only "$1""#, program.as_path());
        let script = r#"exec "$VERIFY" analyze --json --cobol-src "$1""#;
        table.row(&format!("`analyze --json`, {fields} fields and WHENs"), floor, "", script, &program);
    }
    for shape in shapes::SHAPES {
        for lines in [10_000, 100_000] {
            let program = scratch.join("SHAPE.cbl");
            shape.write(&program, lines);
            // cobc takes the square of the time to check some of these.
            let floor = (r#"cobc -E "$1""#, program.as_path());
            let script = r#"exec "$VERIFY" analyze --json --cobol-src "$1""#;
            table.row(&format!("`analyze --json`, {}, {lines} lines", shape.name), floor, "", script, &program);
        }
    }
}

fn verifying(table: &Table, fixtures: &Path, pairs: &[PathBuf], sized: &[(String, PathBuf)]) {
    let (both, run) = (format!("{COBC} && {COBOL_RUN} && {JAVA}"), format!(r#""$VERIFY" run {SOURCES} --java-src"#));
    let verify = format!(r#"exec {run} "$1/java""#);
    let named: Vec<_> = pairs.iter().map(|pair| (name_of(pair), pair.clone())).collect();
    for (name, pair) in named.iter().chain(sized) {
        table.row(&format!("`run`, {name}"), (&both, pair), "", &verify, pair);
    }
    // cobc cannot compile these as they are, so their floor is that of the first pair.
    let small = pairs[0].as_path();
    let others = [
        ("SQL", "sql", r#"--cobol-src "$1"/cobol/*.cbl --schema "$1/schema.sql" --java-src "$1/java""#),
        ("CICS", "cics", r#"--cobol-src "$1"/cobol/*.cbl --java-src "$1/java""#),
        ("JCL", "job", r#"--config "$1/cobol-verify.toml""#),
        ("subprogram", "subprogram", r#"--config "$1/cobol-verify.toml""#),
    ];
    for (name, folder, options) in others {
        let script = format!(r#"exec "$VERIFY" run {options}"#);
        table.row(&format!("`run`, {name}"), (&both, small), "", &script, &fixtures.join(folder));
    }
    if std::env::var_os("SPARK_HOME").is_some() {
        let (spark, script) = (fixtures.join("spark"), r#"exec "$VERIFY" run --config "$1/cobol-verify.toml""#);
        table.row("`run`, Spark", (&format!("{COBC} && {COBOL_RUN} && {SPARK}"), &spark), "", script, &spark);
    } else {
        println!("| `run`, Spark | | not timed: SPARK_HOME is not set | | | |");
    }
    let faulty = with_fault(r#"$(ls "$1"/faults/* | head -n 1)"#);
    table.row(
        &format!("`run` that finds a fault, {}", named[0].0),
        (&both, small),
        &faulty,
        &format!("exec {run} java"),
        small,
    );
    for records in [10_000, 100_000] {
        let (size, pair) = &sized[0];
        let scenario = pair.join(format!("sample{records}"));
        large::write_orders(&scenario.join("input/ORDERS"), records);
        let floor = format!("cp {:?} . && {both}", scenario.join("input/ORDERS"));
        let script = format!("{verify} --scenario {scenario:?}");
        table.row(&format!("`run`, {size} and a scenario of {records} records"), (&floor, pair), "", &script, pair);
    }
    for (name, pair) in [&named[0], &sized[0]] {
        let generate = format!(r#"exec "$VERIFY" generate {SOURCES}"#);
        table.row(&format!("`generate`, {name}"), (&format!("{COBC} && {COBOL_RUN}"), pair), "", &generate, pair);
        let edited = format!(r#"cp -r "$1/java" . && {run} java; for file in java/*; do echo // >> "$file"; done"#);
        table.row(
            &format!("`run` after a Java change, {name}"),
            (JAVA, pair),
            &edited,
            &format!("exec {run} java"),
            pair,
        );
        table.row(
            &format!("`replay`, {name}"),
            (JAVA, pair),
            &edited,
            r#"exec "$VERIFY" replay cobol-verify-out"#,
            pair,
        );
    }
    let entry = |pair: &PathBuf| {
        let case: serde_json::Value = serde_json::from_slice(&fs::read(pair.join("case.json")).unwrap()).unwrap();
        let [cobol, copy, java] = [case["main"].as_str().unwrap(), "copy", "java"].map(|part| pair.join(part));
        format!(
            "[[pair]]\nname = {:?}\ncobol = {{ src = {cobol:?}, copybooks = [{copy:?}] }}\njava.src = {java:?}\n",
            name_of(pair)
        )
    };
    let manifest = format!(
        "cat > cobol-verify-suite.toml <<'END'\nversion = 1\n{}END\n",
        pairs.iter().map(entry).collect::<String>()
    );
    let each = pairs.iter().map(|pair| format!("set -- {pair:?} && {both}")).collect::<Vec<_>>().join(" && ");
    let suite = r#"exec "$VERIFY" suite"#;
    table.row(&format!("`suite`, {} pairs", pairs.len()), (&each, small), &manifest, suite, small);
    table.row("`suite` again, unchanged", (&each, small), &format!(r#"{manifest}"$VERIFY" suite; true"#), suite, small);
    table.row("`serve`, upload to report", (&both, small), SERVE, UPLOAD, small);
}

/// A script that leaves the pair's Java, patched, in `java`.
fn with_fault(patch: &str) -> String {
    format!(r#"cp -r "$1/java" . && chmod -R u+w java && patch -d java -p1 < "{patch}""#)
}

fn faults(pairs: &[PathBuf]) {
    println!("| Pair | Faults found | Mean time | Missed |\n|---|---|---|---|");
    for pair in pairs {
        let patches = entries(&pair.join("faults"));
        let run = |patch: &PathBuf| {
            once(
                &with_fault(&patch.to_string_lossy()),
                &format!(r#"exec "$VERIFY" run {SOURCES} --java-src java"#),
                pair,
            )
        };
        let runs: Vec<_> = patches.iter().map(run).collect();
        let missed: Vec<_> =
            patches.iter().zip(&runs).filter(|(_, run)| run.code != 1).map(|it| name_of(it.0)).collect();
        let (count, seconds) = (runs.len(), runs.iter().map(|run| run.seconds).sum::<f64>());
        let found = count - missed.len();
        println!(
            "| {} | {found} of {count} | {:.1} s | {} |",
            name_of(pair),
            seconds / count as f64,
            missed.join(", ")
        );
    }
}
