//! `cobol-verify compare`, as users run it.

use std::collections::BTreeMap;
use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use cobol_verify::encoding::Encoding;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};
use tempfile::TempDir;

const ACCOUNT: &str =
    "01 ACCOUNT. 05 ACCT-ID PIC 9(4). 05 ACCT-NAME PIC X(8). 05 ACCT-BAL PIC S9(3)V99. 05 FILLER PIC X(3).";
const ACCOUNTS: &str = "0001Ann     0012C   0002Bo, \"B\" 1000}   ";
const PACKED: &str =
    "01 R. 05 ID-NO PIC X(2). 05 AMOUNT PIC S9(3)V99 COMP-3. 05 TALLY-NO PIC S9(4) COMP-5. 05 NOTE-1 PIC X(2).";
const PACKED_RECORD: &[u8] = b"A1\x12\x34\x5D\x02\x01ok";

struct Files(TempDir);

fn files(copybook: &str, expected: impl AsRef<[u8]>, actual: impl AsRef<[u8]>) -> Files {
    let files = Files(tempfile::tempdir().unwrap());
    let source: String = copybook.split_inclusive(". ").map(|entry| format!("       {entry}\n")).collect();
    files.with("record.cpy", source).with("expected", expected).with("actual", actual)
}

impl Files {
    fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), bytes).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run_on(&self, threads: &str, options: &str) -> (i32, String) {
        let mut command = cargo_bin_cmd!("cobol-verify");
        command.current_dir(&self.0).env("RAYON_NUM_THREADS", threads);
        let output = command
            .args(["compare", "--copybook", "record.cpy", "expected", "actual"])
            .args(options.split_whitespace())
            .output()
            .unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    fn run(&self, options: &str) -> (i32, String) {
        self.run_on("2", options)
    }

    #[track_caller]
    fn json(&self, options: &str) -> Value {
        let (code, text) = self.run(&format!("--json {options}"));
        let result: Value = serde_json::from_str(&text).expect(&text);
        assert_eq!(code, i32::from(result["status"] == "DIFFERENT"));
        result
    }

    /// The differing, missing and extra records.
    #[track_caller]
    fn counts(&self, options: &str) -> [u64; 3] {
        let result = self.json(options);
        ["differing", "missing", "extra"].map(|count| result[count].as_u64().unwrap())
    }

    #[track_caller]
    fn says(&self, options: &str, code: i32, wanted: &str) {
        let (found, text) = self.run(options);
        assert!(found == code && text.contains(wanted), "exit {found}: {text}");
    }

    #[track_caller]
    fn equal(&self, options: &str) {
        self.says(options, 0, "EQUAL");
    }
}

fn encoded(text: &str, encoding: &str) -> Vec<u8> {
    encoding.parse::<Encoding>().unwrap().write(text).unwrap().into_owned()
}

#[test]
fn the_same_records_are_equal_in_every_form() {
    let forms: [&[u8]; _] = [
        b"0001Ann     0012C\n0002Bo, \"B\" 1000}\n",
        b"\xEF\xBB\xBF0001Ann     0012C   \r\n0002Bo, \"B\" 1000}",
        b"\0\x18\0\x000001Ann     0012C   \0\x15\0\x000002Bo, \"B\" 1000}",
        b"\0\x14\0\x000001Ann     0012C   \0\x14\0\x000002Bo, \"B\" 1000}   ",
        b"\0\x34\0\0\0\x18\0\x000001Ann     0012C   \0\x18\0\x000002Bo, \"B\" 1000}   ",
        b"\xEF\xBB\xBFacctBal;ACCT-ID;acct_name\r\n1.23;1;Ann\r\n\r\n-1E+2;2;\"Bo, \"\"B\"\"\"\r\n",
        br#"{"acctId":1,"acctName":"Ann","acctBal":1.230}
            {"account":{"acctBal":"-100","acctId":2},"acctName":"Bo, \"B\""}"#,
        &encoded(ACCOUNTS, "cp037"),
        &encoded("0001Ann     0012C\u{85}0002Bo, \"B\" 1000}\u{85}", "cp037"),
    ];
    for form in forms {
        files(ACCOUNT, ACCOUNTS, form).equal("");
        files(ACCOUNT, form, ACCOUNTS).equal("--any-order");
        files(ACCOUNT, ACCOUNTS.replace("12C", "12D"), form).says(
            "--key acct-id",
            1,
            "ACCT-BAL differs in 1 record: 0.01 low",
        );
    }
    files(ACCOUNT, ACCOUNTS, "1|Ann|1.23|\n2|Bo, \"B\"|-100|\n").equal("--delimiter |");
    files(ACCOUNT, ACCOUNTS, "0001Ann     001230002Bo, \"B\" 1000p".replace("123", "123   ") + "   ")
        .equal("--actual-numbers ascii-sign");
}

#[test]
fn packed_and_binary_numbers_keep_their_values() {
    let host = [&encoded("A1", "cp037"), &b"\x12\x34\x5D\x01\x02"[..], &encoded("ok", "cp037")].concat();
    files(PACKED, PACKED_RECORD, host).equal("--actual-encoding cp037");
    files(PACKED, PACKED_RECORD, "A11234N025Hok\n").equal("");
    files(PACKED, PACKED_RECORD, "A1-12345+0258ok\n").equal("--actual-numbers sign-leading");
    files(PACKED, PACKED_RECORD, "A112345-0258+ok").equal("--actual-numbers sign-trailing");
    files(PACKED, PACKED_RECORD, b"A1\x12\x3F\x5D\x02\x01ok").says("", 1, "expected -123.45, actual X'123F5D'");
    files(PACKED, PACKED_RECORD, "A112 4N025Hok\n").says("", 1, "actual '12 4N' (does not fit)");
    files("01 R. 05 RATE COMP-2.", (-118.625_f64).to_le_bytes(), b"\xC2\x76\xA0\0\0\0\0\0")
        .equal("--actual-encoding cp037");
}

#[test]
fn japanese_text_is_compared_as_characters() {
    let copybook = "01 R. 05 SHOP PIC X(8). 05 CITY PIC N(3). 05 AMOUNT PIC S9(2).";
    let host = [&encoded("ｱ日本 ", "cp930"), &encoded("東京\u{3000}", "cp930")[1..7], b"\xF1\xD2"].concat();
    let options = "--expected-encoding cp930 --actual-encoding";
    files(copybook, &host, encoded("ｱ日本   東京\u{3000}1K", "shift_jis")).equal(&format!("{options} shift_jis"));
    files(copybook, &host, "ｱ日本   東京\u{3000}1K\n").equal(&format!("{options} utf-8"));
    files(copybook, &host, "shop,city,amount\nｱ日本,東京,-12\n").equal(&format!("{options} utf-8"));
    files(copybook, &host, "shop,city,amount\nｱ日光,東京,-12\n").says(
        "--expected-encoding cp930",
        1,
        "'ｱ日本   ', actual 'ｱ日光   '",
    );
}

#[test]
fn a_conversion_hides_nothing() {
    for (row, wanted) in [
        (r#""acctId":1,"acctName":"Ann","acctBal":1.231"#, "expected 1.23, actual '1.231' (does not fit)"),
        (r#""acctId":10001,"acctName":"Ann","acctBal":1.23"#, "'10001' (does not fit)"),
        (r#""acctId":-1,"acctName":"Ann","acctBal":1.23"#, "'-1' (does not fit)"),
        (r#""acctId":1,"acctName":"Ann     x","acctBal":1.23"#, "'Ann     x' (does not fit)"),
        (r#""acctId":1,"acctName":"Ann","acctBal":"0012C""#, "'0012C' (does not fit)"),
        (r#""acctId":1,"acctName":"Ann","acctBal":null"#, "actual '     '"),
        (r#""acctId":1,"acctBal":1.23"#, "ACCT-NAME differs in 1 record: no column or key has this field"),
        (r#""acctId":1,"acctName":"Ann","acctBal":1.23,"fee":0"#, "fee = '0'"),
        (r#""acctId":1,"acctName":"Ann","acctBal":9,"acctBal":1.23"#, "acctBal = '1.23'"),
    ] {
        for options in ["", "--any-order"] {
            files(ACCOUNT, &ACCOUNTS[..20], format!("{{{row}}}\n")).says(
                options,
                1,
                if options.is_empty() { wanted } else { "1 extra" },
            );
        }
    }
    files(ACCOUNT, &ACCOUNTS[..20], "0001Ann     0012C   x\n").says("", 1, "(bytes in no field)");
}

#[test]
fn what_is_left_out_is_asked_for_and_listed() {
    let files = files(ACCOUNT, ACCOUNTS, "acct_id,balance,loaded\n1,1.2349,now\n2,-100,now\n")
        .with("names.toml", "ACCT-BAL = 'balance'");
    let options = "--mapping names.toml --ignore ACCT-NAME --ignore loaded";
    let result = files.json(&format!("{options} --tolerance ACCT-BAL=0.005"));
    assert_eq!((&result["status"], &result["tolerated"]), (&json!("EQUAL"), &json!(1)));
    assert_eq!(
        result["notes"].as_array().unwrap()[..3],
        ["ACCT-NAME is ignored.", "loaded is ignored.", "ACCT-BAL may differ by 0.005."]
    );
    assert_eq!(files.counts(&format!("{options} --tolerance ACCT-BAL=0.004")), [1, 0, 0]);
    files.says("--ignore ACCOUNT", 2, "No field is left to compare");
}

#[test]
fn record_types_and_tables_choose_their_fields() {
    let copybook = "01 R. 05 KIND PIC X. 05 HEAD. 10 TITLE-1 PIC X(5). 05 BODY REDEFINES HEAD. 10 N PIC 9. \
                    10 PART PIC 99 OCCURS 0 TO 2 DEPENDING ON N. 05 TAIL REDEFINES HEAD. 10 TOTAL PIC 9(5).";
    let (expected, types) =
        ("H12345\nD21020\nD130\nT00060\n", "--type-field KIND --type H=HEAD --type D=BODY --type T=TAIL");
    let result = files(copybook, expected, "H12346\nD21021\nD130\nT00061\n").json(types);
    let names: Vec<_> = result["fields"].as_array().unwrap().iter().map(|field| &field["name"]).collect();
    assert_eq!(names, ["TITLE-1", "TOTAL", "PART(2)"]);
    files(copybook, expected, "H,12345\nD,2,10,20\nD,1,30\nT,60\n").equal(&format!("{types} --actual-format csv"));
    let objects = r#"{"kind":"H","title1":"12345"}
        {"kind":"D","n":2,"part":[10,20]}
        {"kind":"D","n":1,"part":[30]}
        {"kind":"T","total":60}"#;
    files(copybook, expected, objects).equal(types);
    files(copybook, expected, objects.replace("[30]", "[30,40]")).says(types, 1, "PART(2) = 40, past the count");
}

#[test]
fn patterns_and_totals_describe_a_field() {
    for (actual, pattern, total) in [
        ("1233 4566", "always 0.01 low", "-0.02"),
        ("123M 456P", "sign only", "-116.02"),
        ("123D 456G", "the same value in other bytes", "0.00"),
        ("1233 4568", "at most 0.01 either way: rounding", "0.00"),
        ("0234 0567", "high digits lost", "-50.00"),
        ("1334 4667", "always 1.00 high", "2.00"),
    ] {
        let result = files("01 R. 05 AMOUNT PIC S99V99.", "12344567", actual.replace(' ', "")).json("");
        assert_eq!([&result["fields"][0]["pattern"], &result["fields"][0]["total_difference"]], [pattern, total]);
    }
    files("01 R. 05 T PIC X(4).", "ab  cd  ", "  abcd\0\0").says("", 1, "T differs in 2 records: padding only");
    files("01 R. 05 T PIC X(6).", encoded("[1234]", "cp1047"), "[1234]").says("", 1, "depend on the code page");
}

#[test]
fn bad_input_names_its_cause() {
    let many = ACCOUNTS.repeat(40);
    files(ACCOUNT, &many, &many[..many.len() - 3]).says(
        "",
        2,
        "truncated, or its record length is wrong: record 80 at byte 1580 has 17 of 20",
    );
    files(&ACCOUNT.replace("X(3)", "X(4)"), &many, &many).says("", 2, "seem to have 20 bytes, not 21");
    files(ACCOUNT, &many, &many).says("--actual-encoding cp037", 2, "actual is ASCII, not cp037");
    files(ACCOUNT, encoded(&many, "cp037"), &many).says(
        "--expected-encoding shift_jis",
        2,
        "expected is EBCDIC, not Shift_JIS",
    );
    files(ACCOUNT, &many, &many).says("--key ACT-ID", 2, "Did you mean ACCT-ID?");
    files(ACCOUNT, &many, &many).says("--actual-format rdw", 2, "no valid descriptor word for record 1");
    files(ACCOUNT, &many, "acctId,acctName\n1,\"Ann\n").says("", 2, "a quote is not closed");
    files(ACCOUNT, &many, &many).with("mine.csv", "a,b").says("--csv mine.csv", 2, "would be overwritten");
}

#[test]
fn outputs_keep_values_as_text_or_mask_them() {
    let files = files(ACCOUNT, "7771<b>=Ann 4242B   7772Secret  0000{   ", "7771=<i>Ann 9191A   ");
    let outputs = |options: &str| {
        let options = format!("--key ACCT-ID --csv r.csv --html r.html {options}");
        [files.run(&options).1, files.json(&options).to_string(), files.read("r.csv"), files.read("r.html")]
    };
    let plain = outputs("");
    assert!(plain[3].contains("&lt;b&gt;=Ann") && !plain[3].contains("<b>") && plain[2].contains("\" '=<i>Ann '\""));
    for (plain, masked) in plain.iter().zip(outputs("--mask")) {
        for value in ["7771", "Ann", "Secret", "424.22", "919.11", "494.89"] {
            assert!(plain.contains(value) && !masked.contains(value), "{value}: {masked}");
        }
        assert!(masked.contains("ACCT-BAL") && !masked.contains("416E6E"));
    }
}

#[test]
fn a_gap_in_long_files_is_counted_once() {
    let record = |id: u32| format!("{:04}{id:08}0012C   ", id % 10_000);
    let expected: String = (0..60_000).map(record).collect();
    let kept = (0..60_000).filter(|id| id % 5_000 != 7 && !(20_000..22_000).contains(id));
    let actual: String =
        kept.chain(70_000..70_003).map(|id| record(id).replace("5550012C", "5550012D") + "\n").collect();
    let files = files(ACCOUNT, expected, actual);
    assert_eq!(files.counts(""), [58, 2_011, 3]);
    assert_eq!(files.counts("--key ACCT-NAME"), [58, 2_011, 3]);
    assert_eq!(files.counts("--by-position"), [57_985, 2_008, 0]);
}

#[test]
fn shuffled_files_with_duplicate_keys_give_the_counts_of_a_simple_model() {
    let mut random = rand_pcg::Pcg32::seed_from_u64(7);
    let [expected, actual] = [0, 1].map(|_| {
        let mut records: Vec<(u32, u32)> =
            (0..30_000).map(|_| (random.random_range(0..9_000), random.random_range(0..4))).collect();
        records.shuffle(&mut random);
        records
    });
    let mut surplus = BTreeMap::<(u32, u32), i64>::new();
    expected.iter().for_each(|&record| *surplus.entry(record).or_default() += 1);
    actual.iter().for_each(|&record| *surplus.entry(record).or_default() -= 1);
    let mut by_key = BTreeMap::<u32, [u64; 2]>::new();
    surplus
        .iter()
        .for_each(|(&(key, _), &count)| by_key.entry(key).or_default()[usize::from(count < 0)] += count.unsigned_abs());
    let differing: u64 = by_key.values().map(|[lost, gained]| lost.min(gained)).sum();
    let unequal: u64 = by_key.values().map(|[lost, _]| lost).sum();

    let text = |records: &[(u32, u32)]| {
        records.iter().map(|(key, cents)| format!("{key:04}Ann     {cents:05}   ")).collect::<String>()
    };
    let files = files(ACCOUNT, text(&expected), text(&actual));
    assert_eq!(files.counts("--key ACCT-ID"), [differing, unequal - differing, unequal - differing]);
    assert_eq!(files.counts("--any-order"), [0, unequal, unequal]);
    assert_eq!(files.run_on("1", "--json --key ACCT-ID"), files.run_on("5", "--json --key ACCT-ID"));
}
