//! Writes inputs of any size: a program of pricing rules with its translation, and a wide copybook.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use rand::{Rng, SeedableRng};

const AMOUNTS: usize = 20;
const TOTALS: usize = 8;
const RULES_PER_PRODUCT: usize = 9;

const COBOL: &str = "\
       IDENTIFICATION DIVISION.
       PROGRAM-ID. LARGE.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT ORDERS ASSIGN TO ORDERS.
           SELECT PRICES ASSIGN TO PRICES.
       DATA DIVISION.
       FILE SECTION.
       FD  ORDERS.
       01  ORDER-RECORD.
           05 PRODUCT PIC 9(5).
{inputs}       FD  PRICES.
       01  PRICE-RECORD.
           05 LAST-RULE PIC 9(6).
{outputs}       WORKING-STORAGE SECTION.
       01  IS-DONE PIC X VALUE 'N'.
       PROCEDURE DIVISION.
           OPEN INPUT ORDERS OUTPUT PRICES
           READ ORDERS AT END MOVE 'Y' TO IS-DONE END-READ
           PERFORM UNTIL IS-DONE = 'Y'
               MOVE ALL '0' TO PRICE-RECORD
               EVALUATE PRODUCT
{choices}               END-EVALUATE
               WRITE PRICE-RECORD
               READ ORDERS AT END MOVE 'Y' TO IS-DONE END-READ
           END-PERFORM
           CLOSE ORDERS PRICES
           STOP RUN.
";

const JAVA: &str = r#"import java.nio.file.*;
public class Large {
    static String order;
    static long[] total;
    static int rule;
    static long amount(int at) { return Long.parseLong(order.substring(5 + at * 9, 12 + at * 9)); }
    static boolean has(int at, String code) { return order.startsWith(code, 12 + at * 9); }
    static void add(int at, long cents) { total[at] = (total[at] + cents) % 100_000_000_000L; }
    public static void main(String[] args) throws Exception {
        String all = new String(Files.readAllBytes(Path.of("ORDERS")), "ISO-8859-1");
        StringBuilder prices = new StringBuilder();
        for (int at = 0; at < all.length(); at += 185) {
            order = all.substring(at, at + 185);
            total = new long[8];
            rule = 0;
            switch (Integer.parseInt(order.substring(0, 5))) {
{choices}            }
            prices.append(Long.toString(1_000_000 + rule).substring(1));
            for (long each : total) prices.append(Long.toString(100_000_000_000L + each).substring(1));
        }
        try (var out = Files.newOutputStream(Path.of("PRICES"))) { out.write(prices.toString().getBytes()); }
    }
"#;

/// A pair with so many decisions, and ten lines for each.
pub fn write_pair(folder: &Path, decisions: usize) {
    let mut random = rand_pcg::Pcg32::seed_from_u64(decisions as u64);
    let lines = |count: usize, line: &dyn Fn(usize) -> String| (0..count).map(line).collect::<String>();
    let products = decisions / (RULES_PER_PRODUCT + 1);
    let inputs = |at| format!("           05 AMOUNT-{at} PIC 9(5)V99.\n           05 CODE-{at} PIC XX.\n");
    let mut cobol = format!("       {COBOL}")
        .replace("{inputs}", &lines(AMOUNTS, &inputs))
        .replace("{outputs}", &lines(TOTALS, &|at| format!("           05 TOTAL-{at} PIC 9(9)V99.\n")))
        .replace("{choices}", &lines(products, &|at| format!("               WHEN {at} PERFORM PRODUCT-{at}\n")));
    let mut java = JAVA.replace("{choices}", &lines(products, &|at| format!("case {at}: product{at}(); break;\n")));
    for product in 0..products {
        writeln!(cobol, "       PRODUCT-{product}.").unwrap();
        writeln!(java, "static void product{product}() {{").unwrap();
        for rule in (1..=RULES_PER_PRODUCT).map(|rule| product * 10 + rule) {
            let [tested, coded, priced] = [(); 3].map(|()| random.random_range(0..AMOUNTS));
            let (limit, rate, fee) = (random.random_range(0..9000), random.random_range(1..999), rule % 47 + 1);
            let code = format!("{}{}", char::from(random.random_range(b'A'..=b'Z')), rule % 10);
            let [total, other] = [(); 2].map(|()| random.random_range(0..TOTALS));
            writeln!(
                cobol,
                "      * Rule {rule}.
           IF AMOUNT-{tested} > {limit}
              AND CODE-{coded} = '{code}'
               COMPUTE TOTAL-{total} ROUNDED =
                   TOTAL-{total} + AMOUNT-{priced} * .{rate:03}
               ADD {fee} TO TOTAL-{other}
               MOVE {rule} TO LAST-RULE
           ELSE
               ADD AMOUNT-{priced} TO TOTAL-{total}
           END-IF
           ."
            )
            .unwrap();
            writeln!(
                java,
                "if (amount({tested}) > {limit}00L && has({coded}, \"{code}\")) {{
    add({total}, (amount({priced}) * {rate} + 500) / 1000); add({other}, {fee}00); rule = {rule};
}} else add({total}, amount({priced}));"
            )
            .unwrap();
        }
        java += "}\n";
    }
    let files = [("cobol/LARGE.cbl", cobol), ("java/Large.java", java.replace("> 000L", "> 0L") + "}\n")];
    for (name, text) in files.into_iter().chain([("case.json", r#"{"main": "cobol/LARGE.cbl"}"#.into())]) {
        fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }
    fs::create_dir(folder.join("copy")).unwrap();
}

/// Input for a pair of at least 100 decisions.
pub fn write_orders(path: &Path, records: usize) {
    let (mut random, mut orders) = (rand_pcg::Pcg32::seed_from_u64(0), String::new());
    for _ in 0..records {
        write!(orders, "{:05}", random.random_range(0..10)).unwrap();
        for _ in 0..AMOUNTS {
            let (letter, digit) = (random.random_range('A'..='Z'), random.random_range(0..10));
            write!(orders, "{:07}{letter}{digit}", random.random_range(0..10_000_000)).unwrap();
        }
    }
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, orders).unwrap();
}

/// A program whose one record has so many fields, and whose one EVALUATE has a WHEN for each.
pub fn write_flat(path: &Path, fields: usize) {
    let inputs: String = (0..fields).map(|at| format!("           05 AMOUNT-{at} PIC 9(5)V99.\n")).collect();
    let choice = |at| format!("               WHEN {at}\n                   MOVE AMOUNT-{at} TO LAST-RULE\n");
    let cobol = format!("       {COBOL}").replace("{inputs}", &inputs).replace("{outputs}", "");
    fs::write(path, cobol.replace("{choices}", &(0..fields).map(choice).collect::<String>())).unwrap();
}

pub fn write_copybook(path: &Path, fields: usize) {
    let field = |at| format!("           05 FIELD-{at} PIC S9({})V99 COMP-3.\n", at % 13 + 1);
    fs::write(path, format!("       01  WIDE.\n{}", (0..fields).map(field).collect::<String>())).unwrap();
}
