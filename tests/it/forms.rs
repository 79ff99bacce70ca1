//! The Java's own file formats, for `run`.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use cobol_verify::compare::{Comparison, Forms, OutputSpec, outcomes};
use cobol_verify::config::{Config, Mapping};
use cobol_verify::data::{Decimal, Field, FieldTree, Format, Layout, RecordFormat, Schema};
use cobol_verify::encoding::Encoding;
use cobol_verify::scenario::{FileSpec, Outcome, Scenario};
use cobol_verify::syntax::ReadOptions;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg32;

const EVERYTHING: &str = "01 R. 05 PAYER. 10 CODE-1 PIC X(4). 10 SUM-1 PIC S9(5)V99 COMP-3. 05 PAYEE. \
    10 CODE-1 PIC X(4) JUSTIFIED. 10 SUM-1 PIC S9(3)V9. 05 FILLER PIC X(2). 05 SHOWN PIC -Z,ZZ9.99. 05 KANA PIC N(2). \
    05 DAY-1. 10 YY PIC 99. 10 MM PIC 99. 05 DAY-NO REDEFINES DAY-1 PIC 9(4). 05 FAST PIC S9(4) COMP-5. \
    05 ROWS OCCURS 2. 10 BIG PIC 9(9) COMP OCCURS 2. 10 LEAD PIC S9(2) SIGN LEADING SEPARATE.";
const TWO_TYPES: &str = "01 A. 05 A-KIND PIC X. 05 A-SUM PIC S9(7) COMP-3. 05 A-TEXT PIC X(6). \
    01 B. 05 B-KIND PIC X. 05 B-DATE PIC 9(8). 05 B-SUM PIC S9(3) COMP-3. 05 B-NOTE PIC X(3).";
const SIMPLE: &str = "01 R. 05 ITEM-ID PIC 99. 05 STAMP PIC X(2). 05 PRICE PIC S9V99.";

struct File {
    spec: FileSpec,
    schema: Arc<Schema>,
    forms: Forms,
}

impl File {
    fn new(copybook: &str, is_variable: bool, settings: &str) -> Result<Self> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(
            &file,
            copybook.split_inclusive(". ").map(|entry| format!("       {entry}\n")).collect::<String>(),
        )?;
        let (tree, records, _) = FieldTree::of_copybook(file.path(), &ReadOptions::default())?;
        let schema = Arc::new(Schema::new(&tree, Layout::of_records(&tree, &records)));
        let format = if is_variable { RecordFormat::Variable } else { RecordFormat::Fixed(schema.width) };
        let spec = FileSpec { dd: "F".into(), path: "F".into(), format, is_input: true, is_output: true };
        let config = Config::parse(&format!("[files.f]\n{settings}"), Path::new("cobol-verify.toml"))?;
        let (files, mapping) = ([(spec.clone(), schema.clone())], Mapping::default());
        let forms = Forms::new(&config.files, &mapping, &files, Encoding::default(), Default::default(), &config.java)?;
        Ok(Self { spec, schema, forms })
    }

    fn for_java(&self, records: &[Vec<u8>]) -> Vec<u8> {
        let scenario = Scenario { inputs: [(self.spec.channel(), records.to_vec())].into(), ..Scenario::default() };
        self.forms
            .java_file(&self.spec)
            .format
            .join(self.forms.java_scenario(&scenario).unwrap().records(&self.spec.channel()))
    }

    fn compare(&self, cobol: &[u8], java: &[u8]) -> Comparison {
        let channel = self.spec.channel();
        let outcome =
            |file: &[u8]| Outcome { outputs: [(channel.clone(), file.to_vec())].into(), ..Outcome::default() };
        let (layout, rules) = (self.schema.layout().clone(), self.forms.rules(&channel));
        let output = OutputSpec { channel: channel.clone(), format: self.spec.format, layout, key: None, rules };
        outcomes(&outcome(cobol), &self.forms.cobol_outcome(outcome(java)), &[output], &[])
    }
}

fn fill(field: &Field, record: &mut [u8], random: &mut Pcg32) {
    let bytes = &mut record[field.range()];
    match field.format.precision() {
        Some(number) => {
            let value = Decimal::new(random.random_range(number.min()..=number.max()), number.scale.into());
            field.format.store(&value, value.is_negative(), bytes);
        }
        None if matches!(field.format, Format::National { .. }) => {
            bytes.chunks_mut(2).for_each(|pair| pair.copy_from_slice(&[0x83, random.random_range(0x41..0x7E)]));
        }
        None => bytes.fill_with(|| b"Az9 ,\"|["[random.random_range(0..8)]),
    }
}

#[test]
fn every_form_keeps_each_value_and_shows_each_change() {
    let mut random = Pcg32::seed_from_u64(3);
    for settings in [
        "format = 'lines'",
        "format = 'lines'\nencoding = 'utf-8'\nnumbers = 'sign-trailing'",
        "format = 'lines'\nencoding = 'cp1047'",
        "format = 'blocked'\nencoding = 'cp930'",
        "format = 'gnucobol'\nnumbers = 'ascii-sign'",
        "format = 'fixed'\nencoding = 'cp037'",
        "numbers = 'sign-leading'",
        "format = 'csv'\nnames = 'snake'\nencoding = 'shift_jis'",
        "format = 'csv'\nheader = false\ndelimiter = '|'\nnumbers = 'display'",
        "format = 'jsonl'\nnames = 'camel'",
        "format = 'csv'\nnames = 'camel'",
    ] {
        for (copybook, is_variable) in [(EVERYTHING, false), (TWO_TYPES, true)] {
            let file = File::new(copybook, is_variable, settings).unwrap();
            for _ in 0..100 {
                let mut fields = file.schema.layout().fields_by(|all| random.random_range(0..all.len()));
                fields.retain(|field| !field.is_filler());
                let mut record = vec![b' '; fields.iter().map(|field| field.range().end).max().unwrap()];
                fields.iter().for_each(|field| fill(field, &mut record, &mut random));
                let mut changed = record.clone();
                fill(fields[random.random_range(0..fields.len())], &mut changed, &mut random);
                for java in [&record, &changed] {
                    let bytes = file.for_java(std::slice::from_ref(java));
                    let comparison = file.compare(&file.spec.format.join([&record]), &bytes);
                    assert_eq!(
                        comparison.is_equal(),
                        *java == record,
                        "{settings}\n{}\n{:?}",
                        bytes.escape_ascii(),
                        comparison.differences
                    );
                }
            }
        }
    }
}

#[test]
fn inputs_have_the_names_and_spelling_that_are_asked_for() {
    for (settings, wanted) in [
        ("format = 'csv'\nnames = 'snake'", "item_id,stamp,price\n7,\"a,\",-1.50\n"),
        ("format = 'csv'\ncolumns = ['cost', 'itemId']\nmapping = { PRICE = 'cost' }", "cost,itemId\n-1.50,7\n"),
        (
            "format = 'jsonl'\nmapping = { PRICE = 'prices.0.net' }",
            "{\"ITEM-ID\":7,\"STAMP\":\"a,\",\"prices\":[{\"net\":-1.50}]}\n",
        ),
        ("format = 'lines'\nnumbers = 'sign-leading'\nrecord_length = 10", "07a,-150  \n"),
    ] {
        assert_eq!(
            String::from_utf8(File::new(SIMPLE, false, settings).unwrap().for_java(&[b"07a,15}".into()])).unwrap(),
            wanted
        );
    }
}

#[test]
fn fields_of_one_name_are_all_written() {
    let copybook = "01 R. 05 A. 10 NO-1 PIC 9. 05 B. 10 NO-1 PIC 9. 05 DUE PIC 9 OCCURS 2.";
    let file = File::new(copybook, false, "format = 'jsonl'\nnames = 'camel'\nmapping = { DUE = 'dues' }").unwrap();
    let object = file.for_java(&[b"1234".into()]);
    assert_eq!(object, b"{\"a\":{\"no1\":1},\"b\":{\"no1\":2},\"dues\":[3,4]}\n");
    assert!(file.compare(b"1234", &object).is_equal());
    assert!(!file.compare(b"1234", br#"{"b":{"no1":1},"a":{"no1":2},"dues":[3,4]}"#).is_equal());
}

#[test]
fn only_what_is_configured_is_left_out() {
    let file = File::new(SIMPLE, false, "ignore = ['stamp']\ntolerance = { price = 0.01 }\nany_order = true").unwrap();
    assert_eq!(
        file.forms.notes,
        ["F: stamp is ignored.", "F: price may differ by 0.01.", "F: The order of the records is not compared."]
    );
    let comparison = file.compare(b"01aa10{02aa20{", b"02bb20A01cc10{");
    assert_eq!((comparison.is_equal(), comparison.tolerated), (true, 1));
    assert!(comparison.fields.iter().all(|field| &*field.name != "STAMP"));
    assert_eq!(file.compare(b"01aa10{02aa20{", b"02bb20B01cc10{").differences[0].actual_record, Some(1));
}

#[test]
fn only_converted_numbers_are_compared_by_value() {
    for (numbers, is_equal) in [("stored", false), ("display", true)] {
        let file = File::new(SIMPLE, false, &format!("format = 'lines'\nnumbers = '{numbers}'")).unwrap();
        assert_eq!(file.compare(b"01aa00{", b"01aa000\n").is_equal(), is_equal);
    }
}

#[test]
fn what_maps_to_nothing_is_a_difference() {
    let file = File::new(SIMPLE, false, "format = 'csv'").unwrap();
    let comparison = file.compare(b"01  10{", b"itemId,price,tax\n1,1.001,0\n");
    let shown: Vec<_> =
        comparison.differences.iter().map(|found| (found.field.as_deref(), &*found.actual.shown)).collect();
    assert_eq!(
        shown,
        [(Some("STAMP"), "no column or key"), (Some("PRICE"), "'1.001' (does not fit)"), (None, "tax = '0'")]
    );
    let lines = File::new(SIMPLE, false, "format = 'lines'").unwrap();
    assert_eq!(lines.compare(b"01  10{", b"01  10{ x\n").differences[0].actual.shown, "' x' after the record");
}

#[test]
fn an_input_that_would_change_its_meaning_is_refused() {
    for (settings, record) in [
        ("format = 'csv'", b"1 aa10{"),
        ("format = 'csv'\nquotes = false", b"01a,10{"),
        ("format = 'lines'", b"01a\n10{"),
        ("numbers = 'sign-leading'", b"01aa1x{"),
    ] {
        let file = File::new(SIMPLE, false, settings).unwrap();
        let scenario = Scenario { inputs: [(file.spec.channel(), vec![record.into()])].into(), ..Scenario::default() };
        assert!(file.forms.java_scenario(&scenario).is_err(), "{settings}");
    }
}

/// The exit code and the report of the pair in `fixtures/formats`.
fn verify(java_settings: &str) -> (i32, serde_json::Value, tempfile::TempDir) {
    let (fixture, folder) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/formats"), tempfile::tempdir().unwrap());
    let settings = std::fs::read_to_string(fixture.join("cobol-verify.toml")).unwrap();
    cobol_verify::runner::folders::copy_folder(&fixture, folder.path()).unwrap();
    std::fs::write(
        folder.path().join("cobol-verify.toml"),
        settings.replace("[java]", &format!("[java]\n{java_settings}")),
    )
    .unwrap();
    let mut command = assert_cmd::cargo::cargo_bin_cmd!("cobol-verify");
    command.current_dir(&folder).args(["run", "--out", "out"]);
    let code = command.output().unwrap().status.code().unwrap();
    (code, serde_json::from_slice(&std::fs::read(folder.path().join("out/report.json")).unwrap()).unwrap(), folder)
}

#[test]
fn a_faithful_translation_passes_in_every_format() {
    let (code, report, _) = verify("");
    assert_eq!(code, 0, "{} {} {}", report["error"], report["findings"], report["gate"]);
    assert!(report["notes"].as_array().unwrap().contains(&"CSVOUT: written_at is ignored.".into()));
    let amounts = report["fields"].as_array().unwrap().iter().filter(|field| field["name"] == "CHARGE-AMOUNT");
    assert_eq!(amounts.filter(|field| field["compared"].as_u64() > Some(0)).count(), 4);
}

#[test]
fn a_faulty_translation_is_caught_in_every_format() {
    let (code, report, folder) = verify("jvm_options = ['-Drounding=DOWN']");
    let differs = |field: &&serde_json::Value| field["differing"].as_u64() > Some(0);
    let fields = report["fields"].as_array().unwrap().iter().filter(differs);
    let found: Vec<_> =
        fields.map(|field| [&field["channel"]["file"], &field["name"]].map(|name| name.as_str().unwrap())).collect();
    assert_eq!(
        (code, found),
        (1, ["CSVOUT", "HOSTOUT", "JSONOUT", "TEXTOUT"].map(|file| [file, "CHARGE-AMOUNT"]).into())
    );
    let scenario = folder.path().join("out/scenarios").join(report["findings"][0]["scenario"].as_str().unwrap());
    assert!(std::fs::read_to_string(scenario.join("java-output/CSVOUT")).unwrap().starts_with("charge_id,"));
}

#[test]
fn mistaken_settings_are_named() {
    for (settings, wanted) in [
        ("ignore = ['PRIZE']", "Did you mean PRICE?"),
        ("tolerance = { STAMP = 1 }", "STAMP cannot have a tolerance"),
        ("format = 'csv'\ncolumns = ['cost']", "The column cost stands for no field"),
        ("delimiter = ';'", "has no columns"),
        ("encoding = 'klingon'", "unknown encoding"),
        ("[files.G]", "The program has no file G"),
    ] {
        let error = File::new(SIMPLE, false, settings).err().unwrap().to_string();
        assert!(error.contains(wanted), "{error}");
    }
}
