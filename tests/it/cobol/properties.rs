//! The model's verbs and functions give what GnuCOBOL's do. `docs/cobol.md` lists what is left out, and why.

use cobol_verify::config::Platform;
use rand::Rng;

use super::trial::Trial;

const WHOLE: &str = "9|9(5)|S9(3)|S9(15)|S9(4) LEADING|S9(4) LEADING SEPARATE|S9(3) TRAILING SEPARATE|9(3) COMP-3|\
    S9(5) COMP-3|S9(12) COMP-3|9(2) COMP|S9(4) COMP|S9(9) COMP|9(18) COMP|S9(4) COMP-5|S9(9) COMP-5";
const FRACTIONAL: &str = "9(3)V99|S9(5)V9(4)|SV999|S9(15)V99|S9(7)V99 COMP-3|9V9(5) COMP-3|S9(15)V999 COMP-3|\
    S9(3)V9 COMP|S9(7)V99 COMP|S9(11)V9(4) COMP";
const SCALED: &str = "S999PP|SVPP99";
const EDITED: &str = "ZZZ9|ZZ,ZZ9.99|ZZZ.ZZ|-ZZ,ZZ9.99|+ZZZ9|ZZZ9.99-|ZZ9+|---,--9.99|++++.++|----|$$$,$$9.99|$$$$.$$|\
    $ZZ,ZZ9.99CR|ZZ9.99DB|**,**9.99|***.**|$**9.99-|9999/99/99|99B99B99|990099|ZZBZZ9|+9(5).9(3)|-9(4)|\
    999.99 BLANK WHEN ZERO|9(4) BLANK WHEN ZERO|ZZ9V99|-(17)9.99|Z,ZZZ,ZZ9.9-|$$,$$$.99CR|.99|$(4)9-";
const TEXTS: &str = "X|X(3)|X(8)|X(20)|X(6) JUSTIFIED";
const EDITED_TEXTS: &str = "XXBXX|XX/XX/XX|X0XBX";
const NUMBERS: &str = "0|1|-1|7|100|0.5|-2.75|12345|999999999|-0.001|1234567890123|3.14159";
const WORDS: &str = "AB 1z,";
const DIGITS: &str = "0123456789";

fn pairs(trial: &mut Trial, sources: &[String], targets: &[String]) {
    for source in sources {
        for target in targets.iter().filter(|&target| target != source) {
            trial.case(format!("MOVE {source} TO {target}"), &[target]);
        }
    }
}

fn listed(choices: &str) -> Vec<String> {
    choices.split('|').map(Into::into).collect()
}

fn groups(fields: &[String]) -> Vec<String> {
    fields.iter().map(|field| field.replace('F', "G")).collect()
}

#[test]
fn moves_between_numbers() {
    let mut trial = Trial::new();
    let numbers = trial.fields(&[WHOLE, FRACTIONAL].join("|"), "");
    let zoned = trial.fields(&[SCALED, "S9(6)V9(4)"].join("|"), "");
    pairs(&mut trial, &zoned, &zoned);
    let digits = trial.fields("X(3)|X(12)", DIGITS);
    pairs(&mut trial, &[numbers.clone(), digits, listed(NUMBERS), listed("ZERO|'042'")].concat(), &numbers);
    trial.check();
}

#[test]
fn moves_of_text() {
    let mut trial = Trial::new();
    let (texts, edited) = (trial.fields(TEXTS, WORDS), trial.fields(EDITED_TEXTS, WORDS));
    let (whole, others) = (trial.fields(WHOLE, ""), trial.fields("S999PP|-ZZ9.99", ""));
    let constants = listed("SPACES|ZEROS|HIGH-VALUES|LOW-VALUES|QUOTES|'HELLO'|42|-42|007");
    let targets = [&texts[..], &edited, &groups(&texts[2..3])].concat();
    pairs(&mut trial, &[&targets[..], &whole, &others, &constants].concat(), &targets);
    pairs(&mut trial, &groups(&texts[1..3]), &[&whole[..], &others].concat());
    pairs(&mut trial, &listed("ALL 'AB'"), &texts);
    let loose = trial.fields("X(2)|X(5)|X(9)", "0123456789012345  -.,A");
    pairs(&mut trial, &loose, &[&whole[..2], &whole[7..8], &whole[11..12], &others[1..]].concat());
    trial.check();
}

#[test]
fn editing() {
    let mut trial = Trial::new();
    let sources = trial.fields("9(3)|S9(5)V9(4)|S9(7)V99 COMP-3|S9(9) COMP|SV999|S9(16)V99", "");
    let (digits, edited) = (trial.fields("X(4)", DIGITS), trial.fields(EDITED, ""));
    pairs(&mut trial, &[&sources[..], &digits, &listed("ZERO|-12.5")].concat(), &edited);
    let (small, signed_currency) = (trial.fields("S9V99", ""), trial.fields("-$$$9.99|+$9.99", ""));
    pairs(&mut trial, &small, &signed_currency);
    pairs(
        &mut trial,
        &[&edited[..13], &edited[14..19], &edited[20..]].concat(),
        &[&sources[1..3], &edited[3..4]].concat(),
    );
    trial.check();
}

#[test]
fn editing_with_a_decimal_comma_and_another_currency() {
    let mut trial = Trial::new();
    trial.special_names = "CONFIGURATION SECTION. SPECIAL-NAMES. CURRENCY SIGN IS 'W' DECIMAL-POINT IS COMMA.";
    let sources = trial.fields("S9(5)V9(4)|9(3)", "");
    let edited = trial.fields("ZZ.ZZ9,99|---.--9,9|WWW.WW9,99|***,**|W9999-", "");
    pairs(&mut trial, &[&sources[..], &listed("-1234,5")].concat(), &edited);
    pairs(&mut trial, &edited, &sources);
    trial.check();
}

fn operand(trial: &mut Trial, fields: &[String]) -> String {
    if trial.random.random_bool(0.25) { trial.one_of(NUMBERS) } else { trial.pick(fields) }
}

/// Only a guarded expression divides by something that can be zero.
fn expression(trial: &mut Trial, fields: &[String], depth: usize, guarded: bool) -> String {
    if depth == 0 {
        return trial.pick(fields);
    }
    let (left, operator) = (expression(trial, fields, depth - 1, guarded), trial.one_of("+|-|*|/|+|-|*|/|**"));
    let right = match operator.as_str() {
        "**" => trial.one_of("2|3"),
        "/" if !guarded => trial.one_of("3|-7|0.16|1200"),
        _ if trial.random.random_bool(0.3) => trial.one_of(NUMBERS),
        _ => {
            let depth = trial.random.random_range(0..depth);
            expression(trial, fields, depth, guarded)
        }
    };
    format!("({left} {operator} {right})")
}

#[test]
fn arithmetic() {
    let mut trial = Trial::new();
    let numbers = trial.fields(&[WHOLE, FRACTIONAL, SCALED].join("|"), "");
    trial.has_negative_zero = false;
    let results = [numbers.clone(), trial.fields("-ZZ,ZZ9.99|ZZ9|$$$9.99CR", "")].concat();
    for _ in 0..600 {
        let guarded = trial.random.random_bool(0.4);
        let (a, b) = (operand(&mut trial, &numbers), operand(&mut trial, &numbers));
        let (updated, result, other) =
            (trial.pick(&numbers[..numbers.len() - 2]), trial.pick(&results), trial.pick(&results));
        let divisor = if guarded { a.clone() } else { trial.one_of("3|-7|0.16") };
        let rounded = trial.one_of("|ROUNDED");
        let depth = trial.random.random_range(0..4);
        let statement = match trial.random.random_range(0..12) {
            0 => format!("ADD {a} TO {updated} {rounded}"),
            1 => format!("SUBTRACT {a} FROM {updated} {rounded}"),
            2 => format!("MULTIPLY {a} BY {updated} {rounded}"),
            3 => format!("DIVIDE {divisor} INTO {updated} {rounded}"),
            4 => format!("ADD {a} {b} TO {updated} {rounded}"),
            5 => format!("SUBTRACT {a} FROM {b} GIVING {result} {rounded} {other}"),
            6 => format!("MULTIPLY {a} BY {b} GIVING {result} {rounded}"),
            7 => format!("DIVIDE {b} BY {divisor} GIVING {result} {rounded} REMAINDER {other}"),
            _ => format!("COMPUTE {result} {rounded} = {}", expression(&mut trial, &numbers, depth, guarded)),
        };
        let phrases = if guarded { "\nON SIZE ERROR DISPLAY 'E' NOT ON SIZE ERROR DISPLAY 'N'" } else { "" };
        let shown: Vec<_> = [&updated, &result, &other].into_iter().filter(|name| statement.contains(*name)).collect();
        trial.case(format!("{statement} {phrases}"), &shown);
    }
    trial.check();
}

#[test]
fn precision_editing_and_order_on_zos() {
    let mut trial = Trial::new();
    trial.platform = Platform::Zos;
    let (numbers, edited) = (trial.fields(FRACTIONAL, ""), trial.fields(&[EDITED, "-$$$9.99|+$9.99"].join("|"), ""));
    let texts = trial.fields("X|X|X(3)|X(3)|X(5)", "aZ1 -");
    pairs(&mut trial, &numbers[..2], &edited);
    for _ in 0..60 {
        let (result, rounded) =
            (trial.pick(&[&numbers[..], &edited[..11], &edited[12..]].concat()), trial.one_of("|ROUNDED"));
        let (value, divisor) = (expression(&mut trial, &numbers, 2, true), trial.pick(&numbers));
        let (left, right) = (trial.pick(&texts), trial.pick(&texts));
        trial.case(
            format!("COMPUTE {result} {rounded} = {value} / {divisor} * 7 ON SIZE ERROR DISPLAY 'E'"),
            &[&result],
        );
        trial.case(format!("IF {divisor} / 3 * 3 < {divisor} OR {left} < {right} DISPLAY '<'"), &[]);
    }
    trial.check();
}

#[test]
fn comparisons_and_classes() {
    let mut trial = Trial::new();
    let (whole, fractional) = (trial.fields(WHOLE, ""), trial.fields(FRACTIONAL, ""));
    let texts = [trial.fields("X|X(2)|X(3)|XBX", "01 A"), trial.fields("X(5)|ZZ9", "01")].concat();
    let numbers = [&whole[..], &fractional].concat();
    let constants = listed("SPACES|ZEROS|HIGH-VALUES|LOW-VALUES|ALL '01'|'A'|'0 '|'00001'");
    for _ in 0..300 {
        let (left, right) = match trial.random.random_range(0..6) {
            0 => (trial.pick(&numbers), trial.pick(&numbers)),
            1 => (trial.pick(&numbers), trial.one_of("0|1|7|100|0.5|-0.001|12345|1234567890123")),
            2 => (expression(&mut trial, &numbers, 1, false), trial.pick(&numbers)),
            3 => {
                (trial.pick(&texts), trial.pick(&[&texts[..], &groups(&texts), &constants, &listed("1|010")].concat()))
            }
            4 => (trial.pick(&whole[..3]), trial.pick(&[&texts[..], &groups(&texts), &constants].concat())),
            _ => (trial.pick(&numbers), "ZERO".into()),
        };
        trial.case(format!("IF {left} < {right} DISPLAY '<' END-IF IF {left} = {right} DISPLAY '=' END-IF"), &[]);
    }
    let bytes = trial.fields("X(20)", "0123456789012345678901234567890123456789{A}R +-a\x0C\x1D/");
    for field in [&whole[..10], &texts, &trial.fields("X(2)", "aZ 1")].concat() {
        let class =
            if whole.contains(&field) { "NUMERIC".into() } else { trial.one_of("NUMERIC|ALPHABETIC|ALPHABETIC-UPPER") };
        let group = field.replace('F', "G");
        trial.case(format!("MOVE {} TO {group} IF {field} {class} DISPLAY 'Y' END-IF", bytes[0]), &[]);
    }
    trial.check();
}

#[test]
fn display_and_initialize() {
    let mut trial = Trial::new();
    let pictures = [WHOLE, FRACTIONAL, TEXTS, EDITED_TEXTS, "ZZ9.99-|S9(18) COMP-5|COMP-1|COMP-2"].join("|");
    let fields = trial.fields(&pictures, WORDS);
    for field in &fields {
        trial.case(format!("DISPLAY {field}"), &[]);
        trial.case(format!("INITIALIZE {}", field.replace('F', "G")), &[field]);
    }
    for constant in listed(NUMBERS).into_iter().chain(listed("+5|.5|007|ZERO|SPACE|QUOTE|LENGTH OF F3")) {
        trial.case(format!("DISPLAY {constant}"), &[]);
    }
    for rule in ["", "REPLACING NUMERIC BY 7", "REPLACING ALPHANUMERIC BY 'AB' NUMERIC-EDITED BY 1.5"] {
        trial.case(format!("INITIALIZE {} {rule}", groups(&fields).join("\n")), &fields.iter().collect::<Vec<_>>());
    }
    trial.check();
}

#[test]
fn floating_point() {
    let mut trial = Trial::new();
    let (floats, fixed) = (trial.fields("COMP-1|COMP-2", ""), trial.fields("S9(5)V99|S9(7)V9(4) COMP-3|-Z(6)9.99", ""));
    pairs(&mut trial, &[&floats[..], &fixed, &listed("0.1|-3")].concat(), &floats);
    pairs(&mut trial, &floats, &fixed);
    for _ in 0..40 {
        let target = trial.pick(&[&floats[..], &fixed].concat());
        let rounded = if floats.contains(&target) { String::new() } else { trial.one_of("|ROUNDED") };
        let (float, value) = (trial.pick(&floats), expression(&mut trial, &fixed[..2], 1, false));
        trial.case(format!("COMPUTE {target} {rounded} = {float} * {value}"), &[&target]);
    }
    trial.check();
}

#[test]
fn string_unstring_and_inspect() {
    let mut trial = Trial::new();
    let (texts, pair) = (trial.fields("X(3)|X(8)|X(12)|X(20)", "AAB ,,1"), trial.fields("X(2)", "AB,"));
    let receivers = trial.fields("X|X(4)|X(9)|X(25)|X(4) JUSTIFIED|9(3)|S9(2)V9", "#");
    let (counts, marks) = (trial.fields("9|S9(2) COMP|9(3)", ""), trial.fields("X|X(3)", "#"));
    let patterns = format!("'A'|','|SPACE|'AB'|',,'|{}", pair[0]);
    for _ in 0..60 {
        let (a, b, target) =
            (trial.pick(&texts), trial.pick(&[&texts[..], &counts[2..]].concat()), trial.pick(&receivers[..4]));
        let (first, second) = (trial.one_of(&patterns), trial.one_of(&format!("SIZE|{patterns}")));
        let pointer = trial.one_of(&format!("|POINTER {}", counts[1]));
        let statement = format!("STRING {a} DELIMITED {first} '-' {b} DELIMITED {second} INTO {target} {pointer}");
        trial.case(format!("{statement}\nON OVERFLOW DISPLAY 'O'"), &[&target, &counts[1]]);

        let delimiters = trial.one_of(&format!("|{first}|ALL {first}|{first} OR ALL SPACE|',' OR ',,' OR {first}"));
        let (x, y, mark) = (trial.pick(&receivers), trial.pick(&receivers), trial.pick(&marks));
        let (delimited, details) = match delimiters.as_str() {
            "" => Default::default(),
            _ => (format!("DELIMITED {delimiters}"), format!("DELIMITER {mark} COUNT {}", counts[0])),
        };
        let statement = format!("UNSTRING {a} {delimited} INTO {x} {details} {y} {pointer} TALLYING {}", counts[2]);
        trial.case(
            format!("{statement}\nON OVERFLOW DISPLAY 'O'"),
            &[&x, &y, &mark, &counts[0], &counts[1], &counts[2]],
        );
    }
    let inspected = [texts, trial.fields("S9(5)", "")].concat();
    for _ in 0..60 {
        let (target, pattern) = (trial.pick(&inspected), trial.one_of(&patterns));
        let limits = format!("||BEFORE {pattern}|AFTER {pattern}|AFTER 'A' BEFORE {pattern}");
        let mut rules =
            |choices: &str| [(); 2].map(|()| format!("{} {}", trial.one_of(choices), trial.one_of(&limits)));
        let [first, second] = rules("CHARACTERS|ALL 'A'|ALL 'AB'|LEADING 'A'|LEADING SPACE|ALL ',' '1'|LEADING ZERO");
        let replacing = rules("CHARACTERS BY '9'|ALL 'A' BY 'B'|FIRST 'AB' BY 'xy'|LEADING 'A' BY ZERO|ALL '1' BY '2'");
        let [converting, _] = rules("'AB1' TO 'BA2'|'A,' TO SPACES");
        let (x, y) = (&counts[0], &counts[2]);
        trial.case(format!("INSPECT {target} TALLYING {x} FOR {first} {y} FOR {second}"), &[x, y]);
        trial.case(format!("INSPECT {target} REPLACING {}", replacing.join(" ")), &[&target]);
        trial.case(format!("INSPECT {target} CONVERTING {converting}"), &[&target]);
    }
    trial.check();
}

#[test]
fn functions() {
    let mut trial = Trial::new();
    // The calls below name these by their order.
    trial.fields("S9(5)V99|S9(3)|9V9(4) COMP-3|9(6)|9(2) COMP|X(6)", "aB  1");
    trial.fields("X(12)", "012345");
    let results = trial.fields("S9(12)V9(6)|X(14)|-Z(5)9.99", "#");
    let whole = "MOD(F1, 7)|MOD(F3, -12)|INTEGER(F0)|INTEGER-PART(F0)|SIGN(F0)|ORD(F5(1:1))|ORD-MAX(F0 F1 F2)|\
        ORD-MIN(F5 F6)|LENGTH(F5)|LENGTH(FUNCTION TRIM(F5))|DATE-OF-INTEGER(F3 + 1)|DAY-OF-INTEGER(F3 + 1)|\
        INTEGER-OF-DATE(FUNCTION DATE-OF-INTEGER(F3 + 1))|INTEGER-OF-DAY(2024000 + F4 + 1)|TEST-NUMVAL(F6)|\
        TEST-NUMVAL-C(F6)|TEST-DATE-YYYYMMDD(20230200 + F4)|FACTORIAL(FUNCTION MOD(F4, 12))|ABS(F1)|MAX(F1, F4)|\
        YEAR-TO-YYYY(F4)|DATE-TO-YYYYMMDD(F3, 20)|DAY-TO-YYYYDDD(F4 * 1000 + 45)|TEST-DAY-YYYYDDD(2023300 + F4)|\
        BYTE-LENGTH(F2)";
    let fractional = "ABS(F0)|REM(F0, 0.7)|MAX(F0, F1, F2)|MIN(F0, (F1 + 1) / 2)|SUM(F0 F1 F2)|MEAN(F0 F1 F2)|\
        MEDIAN(F0 F1 F2 F4)|MIDRANGE(F0 F1)|RANGE(F0 F1 F2)|VARIANCE(F0 F1 F2)|STANDARD-DEVIATION(F0 F1 F2)|SQRT(F3)|\
        NUMVAL(F6)|NUMVAL-C(F6)|ANNUITY(F2, F4 + 1)|PRESENT-VALUE(F2, F0, F1)|LOG(F3 + 1)|LOG10(F3 + 1)|SIN(F2)|\
        COS(F2)|ATAN(F0)|EXP(F2)|EXP10(F2 / 4)";
    let textual = "UPPER-CASE(F5)|LOWER-CASE(F5)|REVERSE(F5)|TRIM(F5)|TRIM(F5 LEADING)|TRIM(F5 TRAILING)|\
        MAX(F5, F6)|CHAR(F4 + 1)|CURRENT-DATE|CURRENT-DATE(5:4)|UPPER-CASE(F5)(2:3)";
    for call in whole.split('|').chain(fractional.split('|')) {
        trial.case(format!("COMPUTE {} ROUNDED = FUNCTION {call}", results[0]), &[&results[0]]);
        trial.case(format!("MOVE FUNCTION {call} TO {}", results[2]), &[&results[2]]);
    }
    for call in textual.split('|').chain(whole.split('|')) {
        trial.case(format!("MOVE FUNCTION {call} TO {}", results[1]), &[&results[1]]);
        trial.case(format!("DISPLAY FUNCTION {call}"), &[]);
    }
    for text in "12| -1.5|+ 7.|.25-|3 CR|4DB|$1,234.50|- $5|1 2|1.2.3|AB|12A|-|$| |1,2|--1".split('|') {
        for function in ["NUMVAL", "NUMVAL-C", "TEST-NUMVAL", "TEST-NUMVAL-C"] {
            trial.case(format!("MOVE '{text}' TO F6 COMPUTE {} = FUNCTION {function}(F6)", results[0]), &[&results[0]]);
        }
    }
    trial.case(format!("COMPUTE {} ROUNDED = F2 ** 0.37 + (1 + F2) ** -12", results[0]), &[&results[0]]);
    trial.check();
}
