//! `cobol-verify compare`: two data files, field by field.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::blocked::blocked;
use crate::compare::files::{self, Request, Summary};
use crate::config::{FileConfig, FileFormat, Mapping, Numbers};
use crate::data::{FieldTree, Layout, MAX_RECORD_LENGTH, Schema};
use crate::encoding::Encoding;
use crate::syntax::ReadOptions;

const PAIRING: &str = "Pairing records";
const FORMS: &str = "Reading the files (detected if not given)";
const LEAVING_OUT: &str = "Leaving differences out";
const OUTPUT: &str = "Output";

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file that is right, such as the COBOL's output
    expected: PathBuf,
    /// The file to check
    actual: PathBuf,
    /// The layout of the records
    #[arg(long, value_name = "FILE")]
    copybook: PathBuf,
    /// The encoding of the copybook
    #[arg(long, value_name = "NAME", default_value = "utf-8")]
    encoding: Encoding,
    /// Use only this 01 record of the copybook
    #[arg(long, value_name = "NAME")]
    record: Vec<String>,
    /// The field that says which layout a record has
    #[arg(long, value_name = "FIELD", requires = "types")]
    type_field: Option<String>,
    /// The 01 record or the redefinition for one value of the type field
    #[arg(long = "type", value_name = "VALUE=ITEM", value_parser = pair::<String>, requires = "type_field")]
    types: Vec<(String, String)>,

    /// Pair by this field or group, in any order; repeat it for a longer key
    #[arg(long, value_name = "FIELD", help_heading = PAIRING)]
    key: Vec<String>,
    /// Pair equal records, in any order
    #[arg(long, help_heading = PAIRING)]
    any_order: bool,
    /// Pair the nth records, even after one is missing
    #[arg(long, conflicts_with_all = ["key", "any_order"], help_heading = PAIRING)]
    by_position: bool,

    /// How the records of the expected file are laid out
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = FORMS)]
    expected_format: Option<FileFormat>,
    /// The same for the actual file
    #[arg(long, value_name = "FORMAT", ignore_case = true, hide_possible_values = true, help_heading = FORMS)]
    actual_format: Option<FileFormat>,
    /// cp037, cp1047, cp930, cp939, shift_jis, gbk, latin1, utf-8 and others
    #[arg(long, value_name = "NAME", help_heading = FORMS)]
    expected_encoding: Option<String>,
    /// The same for the actual file
    #[arg(long, value_name = "NAME", help_heading = FORMS)]
    actual_encoding: Option<String>,
    /// How the expected file has its numbers
    #[arg(long, value_name = "STYLE", ignore_case = true, help_heading = FORMS)]
    expected_numbers: Option<Numbers>,
    /// The same for the actual file
    #[arg(long, value_name = "STYLE", ignore_case = true, hide_possible_values = true, help_heading = FORMS)]
    actual_numbers: Option<Numbers>,
    /// The length of fixed records, if it is not the copybook's
    #[arg(long, value_name = "BYTES", help_heading = FORMS)]
    record_length: Option<usize>,
    /// What lies between the cells of a CSV file: one character, or `tab`
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter, help_heading = FORMS)]
    delimiter: Option<char>,
    /// Quotes in a CSV file are ordinary text
    #[arg(long, help_heading = FORMS)]
    no_quotes: bool,
    /// The fields that the columns of a CSV file stand for
    #[arg(long, value_name = "A,B,…", value_delimiter = ',', help_heading = FORMS)]
    columns: Vec<String>,
    /// A TOML file with lines such as ACCT-CURR-BAL = "balance"
    #[arg(long, value_name = "FILE", help_heading = FORMS)]
    mapping: Option<PathBuf>,

    /// Do not compare this field, group or column
    #[arg(long, value_name = "FIELD", help_heading = LEAVING_OUT)]
    ignore: Vec<String>,
    /// Let a number differ by at most this much
    #[arg(long, value_name = "FIELD=AMOUNT", value_parser = pair::<f64>, help_heading = LEAVING_OUT)]
    tolerance: Vec<(String, f64)>,

    /// Print the result as JSON
    #[arg(long, help_heading = OUTPUT)]
    json: bool,
    /// Also write the result as CSV
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    csv: Option<PathBuf>,
    /// Also write the result as a web page
    #[arg(long, value_name = "FILE", help_heading = OUTPUT)]
    html: Option<PathBuf>,
    /// How many examples to give of each difference
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(..=1000), help_heading = OUTPUT)]
    examples: u16,
    /// Keep the files' values, keys and totals out of every output
    #[arg(long, help_heading = OUTPUT)]
    mask: bool,
}

fn pair<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.rsplit_once('=').ok_or("it has no `=`")?;
    Ok((name.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    if matches!(text, "tab" | "\\t") { Ok('\t') } else { text.parse().map_err(|_| "give one character") }
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.csv.iter().chain(&args.html).try_for_each(|path| check_output(path, &args))?;
    let schema = Arc::new(read_schema(&args)?);
    let mapping = Mapping::load(args.mapping.as_deref())?;
    // The mapping of a whole program also names the fields of its other files.
    let names = mapping.shared.into_iter().chain(mapping.files.into_values().flatten());
    let shared = FileConfig {
        record_length: args.record_length,
        delimiter: args.delimiter,
        quotes: Some(!args.no_quotes),
        columns: args.columns,
        mapping: names.filter(|(field, _)| schema.has(field)).collect(),
        ignore: args.ignore,
        tolerance: args.tolerance.into_iter().collect(),
        any_order: args.any_order,
        ..FileConfig::default()
    };
    let form = |format, encoding, numbers| FileConfig { format, encoding, numbers, ..shared.clone() };
    let files = [
        (args.expected, form(args.expected_format, args.expected_encoding, args.expected_numbers)),
        (args.actual, form(args.actual_format, args.actual_encoding, args.actual_numbers)),
    ];
    let (keys, by_position, examples, mask) = (args.key, args.by_position, args.examples.into(), args.mask);
    let request = Request { schema, files, rules: shared, keys, by_position, examples, mask };

    let style = ProgressStyle::with_template("{msg:9} {wide_bar} {percent:>3}%")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let summary = files::compare(&request, &|stage, done, total| {
        if bar.message() != stage {
            bar.set_message(stage);
            bar.set_length(total);
        }
        bar.set_position(done);
    })?;
    drop(bar);

    super::print(if args.json { serde_json::to_string_pretty(&summary)? + "\n" } else { summary.to_string() });
    if let Some(path) = &args.csv {
        fs::write(path, summary.csv()).map_err(|error| unwritable(path, error))?;
    }
    if let Some(path) = &args.html {
        fs::write(path, summary.html()?).map_err(|error| unwritable(path, error))?;
    }
    Ok(ExitCode::from(u8::from(!summary.is_equal())))
}

fn read_schema(args: &Args) -> Result<Schema> {
    let options = ReadOptions { encoding: args.encoding, ..ReadOptions::default() };
    let (tree, mut records, _) = FieldTree::of_copybook(&args.copybook, &options)?;
    let is_named = |name: &str, record: usize| tree[record].name().eq_ignore_ascii_case(name);
    if let Some(name) = args.record.iter().find(|name| !records.iter().any(|&record| is_named(name, record))) {
        let names: Vec<&str> = records.iter().map(|&record| tree[record].name()).collect();
        return Err(blocked(
            format!("The copybook has no record {name}."),
            format!("Name one of {}.", names.join(", ")),
        ));
    }
    records.retain(|&record| args.record.is_empty() || args.record.iter().any(|name| is_named(name, record)));
    if records.iter().any(|&record| tree[record].length > MAX_RECORD_LENGTH) {
        let cause = format!("{} describes a record of more than 1 MB.", args.copybook.display());
        return Err(blocked(cause, "Give the copybook of the files, and choose its record with --record."));
    }
    let schema = Schema::new(&tree, Layout::of_records(&tree, &records));
    match &args.type_field {
        Some(field) => schema.with_types(&tree, &records, field, &args.types),
        None => Ok(schema),
    }
}

/// A result replaces only an empty file or an earlier result.
fn check_output(path: &Path, args: &Args) -> Result<()> {
    let mut head = Vec::new();
    if path.is_file() {
        File::open(path)
            .and_then(|file| file.take(512).read_to_end(&mut head))
            .map_err(|error| unwritable(path, error))?;
    }
    let is_input =
        |input: &&PathBuf| path.canonicalize().is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path));
    if [&args.expected, &args.actual].iter().any(is_input) || !(head.is_empty() || Summary::wrote(&head)) {
        return Err(blocked(format!("{} would be overwritten.", path.display()), "Give another name for the result."));
    }
    Ok(())
}

fn unwritable(path: &Path, error: io::Error) -> anyhow::Error {
    blocked(format!("Cannot write {}: {error}.", path.display()), "Give a file in a folder that exists and has room.")
}
